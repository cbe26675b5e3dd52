//! A lead's messages, a page at a time.

use actix_web::web;
use bustia_rules::party::PersonId;
use bustia_rules::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::media::queries::with_files;
use crate::people::lookup::{self, MessagePosition, Only};
use crate::people::rows::MessageDetail;
use crate::web::State;
use crate::web::paging::{Cursor, PageSize, Position, storable};
use crate::web::problem::Problem;
use crate::web::query::Query;
use crate::web::request::without_nul;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// Only those with this business number.
    phone_number_id: Option<String>,
    /// With false, leaves out edits, revokes and reactions. Their targets show them anyway.
    #[param(default = true)]
    amendments: Option<bool>,
    #[param(value_type = Option<u8>, minimum = 1, maximum = 200, default = 50)]
    limit: Option<PageSize>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Cursor<MessagePosition>>,
}

#[derive(Serialize, ToSchema)]
pub struct MessagePage {
    /// Newest first.
    messages: Vec<MessageDetail>,
    /// Null on the last page.
    #[schema(value_type = Option<String>)]
    next_cursor: Option<Cursor<MessagePosition>>,
}

/// List a lead's messages, newest first
#[utoipa::path(get, path = "/v1/leads/{id}/messages", operation_id = "listMessages", tag = "messages", params(("id" = i64, Path), Paging),
    responses((status = 200, description = "One page", body = MessagePage)))]
pub async fn list(
    state: web::Data<State>,
    id: web::Path<PersonId>,
    paging: Query<Paging>,
) -> Result<web::Json<MessagePage>, Problem> {
    let size = paging.limit.unwrap_or_default();
    let conn = state.database.pooled().await?;
    let lead = lookup::living(&conn, *id).await?.ok_or(Problem::NO_LEAD)?;
    let before = paging.cursor.as_ref().map(|cursor| &cursor.0);
    let number = paging.phone_number_id.as_deref().map(without_nul);
    let only = Only {
        phone_number_id: number.as_deref(),
        hides_amendments: paging.amendments == Some(false),
        keeps_strays: false,
    };
    let mut messages = lookup::timeline(&conn, Some(lead.id), None, before, only, size.with_spare()).await?;
    let next_cursor = size.cut(&mut messages, MessagePosition::of);
    Ok(web::Json(MessagePage { messages: with_files(&conn, messages).await?, next_cursor }))
}

impl Position for MessagePosition {
    fn storable(self) -> Self {
        Self {
            at: self.at.clamp(Time::BEGINNING, Time::END),
            received_at: storable(self.received_at),
            wamid: without_nul(&self.wamid),
        }
    }
}
