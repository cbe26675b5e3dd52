//! `GET /v1/messages`

use actix_web::web;
use bustia_rules::words::Words;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::search::{Search, SearchPosition};
use crate::media::queries::with_files;
use crate::people::rows::MessageDetail;
use crate::web::State;
use crate::web::paging::{Cursor, PageSize, Position, storable};
use crate::web::problem::Problem;
use crate::web::query::{GivenTime, Query};
use crate::web::request::without_nul;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Only those from this time on.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<GivenTime>,
    /// Only those with this business number.
    phone_number_id: Option<String>,
    /// Only those that hold all these words, in any letter case.
    #[param(max_length = 200)]
    q: Option<String>,
    #[param(value_type = Option<u8>, minimum = 1, maximum = 200, default = 50)]
    limit: Option<PageSize>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Cursor<SearchPosition>>,
}

#[derive(Serialize, ToSchema)]
pub struct FoundMessages {
    /// Newest first.
    messages: Vec<MessageDetail>,
    /// Null once everything has been searched. A page before that can be short, or empty.
    #[schema(value_type = Option<String>)]
    next_cursor: Option<Cursor<SearchPosition>>,
}

/// List or search all messages, newest first
#[utoipa::path(get, path = "/v1/messages", operation_id = "findMessages", tag = "messages", params(Filter),
    responses((status = 200, description = "One page", body = FoundMessages)))]
pub async fn list(
    state: web::Data<State>,
    filter: Query<Filter>,
) -> Result<web::Json<FoundMessages>, Problem> {
    let words = Words::parse(filter.q.as_deref().unwrap_or_default())
        .map_err(|cause| Problem::Malformed(format!("q: {cause}")))?;
    let number = filter.phone_number_id.as_deref().map(without_nul);
    let search =
        Search { since: filter.since.map(|since| since.0), phone_number_id: number.as_deref(), words };
    let (conn, from) =
        (state.database.pooled().await?, filter.cursor.as_ref().map(|cursor| cursor.0.clone()));
    let found = search.run(&conn, from, filter.limit.unwrap_or_default().0).await?;
    Ok(web::Json(FoundMessages {
        messages: with_files(&conn, found.messages).await?,
        next_cursor: found.next.map(Cursor),
    }))
}

impl Position for SearchPosition {
    fn storable(self) -> Self {
        Self { occurred_at: storable(self.occurred_at), wamid: without_nul(&self.wamid) }
    }
}
