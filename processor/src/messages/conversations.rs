//! The inbox: conversations, the latest first.

use actix_web::web;
use bustia_rules::party::PersonId;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::people::conversations::{self, Conversation, ConversationPosition};
use crate::people::lookup;
use crate::people::rows::{LeadRow, Message};
use crate::postgres::in_order;
use crate::web::State;
use crate::web::paging::{Cursor, PageSize, Position, storable};
use crate::web::problem::Problem;
use crate::web::query::Query;
use crate::web::request::without_nul;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Only those with this business number.
    phone_number_id: Option<String>,
    #[param(value_type = Option<u8>, minimum = 1, maximum = 200, default = 50)]
    limit: Option<PageSize>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Cursor<ConversationPosition>>,
}

#[derive(Serialize, ToSchema)]
pub struct ConversationPage {
    conversations: Vec<ListedConversation>,
    /// Null on the last page.
    #[schema(value_type = Option<String>)]
    next_cursor: Option<Cursor<ConversationPosition>>,
}

#[derive(Serialize, ToSchema)]
pub struct ListedConversation {
    #[schema(value_type = i64)]
    lead_id: PersonId,
    #[serde(flatten)]
    conversation: Conversation,
    lead: LeadRow,
    last_message: Message,
}

/// List the conversations that have a message, the latest first
#[utoipa::path(get, path = "/v1/conversations", operation_id = "listConversations", tag = "messages", params(Filter),
    responses((status = 200, description = "One page", body = ConversationPage)))]
pub async fn list(
    state: web::Data<State>,
    query: Query<Filter>,
) -> Result<web::Json<ConversationPage>, Problem> {
    let size = query.limit.unwrap_or_default();
    let after = query.cursor.as_ref().map(|cursor| &cursor.0);
    let number = query.phone_number_id.as_deref().map(without_nul);

    let conn = state.database.pooled().await?;
    let mut rows = conversations::latest(&conn, number.as_deref(), after, size.with_spare()).await?;
    let next_cursor = size.cut(&mut rows, |(place, _)| place.clone());
    let (leads, mut messages) = in_order!(
        lookup::leads(&conn, rows.iter().map(|(place, _)| place.lead_id).collect()),
        lookup::messages(&conn, rows.iter().filter_map(|(_, row)| row.last_wamid.as_deref()).collect()),
    )?;
    // One that was erased between the two reads is left out.
    let whole =
        |(ConversationPosition { lead_id, .. }, conversation): (ConversationPosition, Conversation)| {
            let last_message = messages.remove(conversation.last_wamid.as_ref()?)?;
            Some(ListedConversation {
                lead_id,
                conversation,
                lead: leads.get(&lead_id)?.clone(),
                last_message,
            })
        };
    Ok(web::Json(ConversationPage {
        conversations: rows.into_iter().filter_map(whole).collect(),
        next_cursor,
    }))
}

impl Position for ConversationPosition {
    fn storable(self) -> Self {
        Self { at: storable(self.at), phone_number_id: without_nul(&self.phone_number_id), ..self }
    }
}
