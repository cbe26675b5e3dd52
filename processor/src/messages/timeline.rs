//! A lead's messages, a page at a time.

use actix_web::web;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bustia_rules::party::PersonId;
use bustia_rules::time::Time;
use chrono::DateTime;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::detail::{self, MessageDetail};
use crate::people::lookup::{self, Only, Position};
use crate::people::rows::Message;
use crate::web::State;
use crate::web::paging::{PageSize, foreign_cursor, storable};
use crate::web::problem::Problem;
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
    #[param(minimum = 1, maximum = 200, default = 50)]
    limit: Option<u8>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct MessagePage {
    /// Newest first.
    messages: Vec<MessageDetail>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

/// List a lead's messages, newest first
#[utoipa::path(get, path = "/v1/leads/{id}/messages", operation_id = "listMessages", tag = "messages", params(("id" = i64, Path), Paging),
    responses((status = 200, description = "One page", body = MessagePage)))]
pub async fn list(
    state: web::Data<State>,
    id: web::Path<PersonId>,
    paging: web::Query<Paging>,
) -> Result<web::Json<MessagePage>, Problem> {
    let size = PageSize::new(paging.limit)?;
    let conn = state.database.pooled().await?;
    let lead = lookup::living(&conn, *id).await?.ok_or(Problem::NotFound)?;
    let before = paging.cursor.as_deref().map(parse_cursor).transpose()?;
    let number = paging.phone_number_id.as_deref().map(without_nul);
    let only = Only {
        phone_number_id: number.as_deref(),
        hides_amendments: paging.amendments == Some(false),
        keeps_strays: false,
    };
    let mut messages =
        lookup::timeline(&conn, Some(lead.id), None, before.as_ref(), only, size.with_spare()).await?;
    let next_cursor = cursor_after(&mut messages, size.0);
    Ok(web::Json(MessagePage { messages: detail::with_media(&conn, messages).await?, next_cursor }))
}

/// Cuts `messages`, which were asked for with one to spare, down to a page.
pub fn cursor_after(messages: &mut Vec<Message>, page_size: usize) -> Option<String> {
    let last = PageSize(page_size).cut(messages)?;
    let (at, received_at) = (last.occurred_at.timestamp(), last.received_at.timestamp_micros());
    Some(BASE64_URL_SAFE_NO_PAD.encode(format!("{at}+{received_at} {}", last.wamid)))
}

pub fn parse_cursor(cursor: &str) -> Result<Position, Problem> {
    let read = || {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
        let (times, wamid) = text.split_once(' ')?;
        let mut times = times.split('+').map(str::parse);
        let at = Time(times.next()?.ok()?).clamp(Time::BEGINNING, Time::END);
        // A cursor that the last release gave has no time of receipt, like the messages that it stored.
        let received_at =
            times.next().map_or(Some(at.utc()), |micros| DateTime::from_timestamp_micros(micros.ok()?))?;
        Some(Position { at, received_at: storable(received_at), wamid: without_nul(wamid) })
    };
    read().ok_or_else(foreign_cursor)
}
