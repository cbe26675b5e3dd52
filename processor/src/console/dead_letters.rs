//! `/dead-letters`

use actix_web::{HttpResponse, web};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use crate::dead_letters;
use crate::health::snapshot::Reached;
use crate::web::State;

const PAGE_SIZE: usize = 20;
const BYTES_SHOWN: i32 = 16 * 1024;

#[derive(Deserialize)]
pub struct Paging {
    from: Option<i64>,
}

pub async fn page(state: web::Data<State>, paging: web::Query<Paging>) -> HttpResponse {
    let letters = Reached::by(letters(&state, paging.from.unwrap_or(i64::MAX))).await;
    layout::page(
        "Dead letters",
        "/dead-letters",
        &html! { h1 { "Dead letters" } (layout::or_outage(letters)) },
    )
}

async fn letters(state: &State, from: i64) -> anyhow::Result<Markup> {
    let conn = state.database.pooled().await?;
    let letters = dead_letters::queries::list(&conn, from, PAGE_SIZE as i64 + 1).await?;
    let (total, newer) = dead_letters::queries::counts(&conn, from).await?;
    let back = dead_letters::queries::start_of_newer(&conn, from, PAGE_SIZE as i64).await?;
    let link = |id: i64| format!("/dead-letters?from={id}");
    Ok(html! {
        @if total == 0 { section.card { h2 { "None" } p.muted { "An item that cannot be read, or that PostgreSQL refuses, would wait here." } } }
        @else if letters.is_empty() { p.muted { (total) " in all, and none this old." } }
        @else { p.muted { (newer + 1) " to " (newer + letters.len().min(PAGE_SIZE) as i64) " of " (total) ", newest first." } }
        @for letter in letters.iter().take(PAGE_SIZE) {
            section.card {
                h2.reason { (letter.reason) }
                p.muted { "Number " (letter.id) ", parked " (layout::absolute(letter.parked_at)) @if let Some(sequence) = letter.stream_seq { ", stream sequence " (sequence) } }
                (layout::code_block(&dead_letters::queries::bytes(&conn, letter.id, BYTES_SHOWN).await?))
                @if letter.bytes > BYTES_SHOWN { p.muted { "Cut short. For all of it: " code { "bustia-processor dead-letters show " (letter.id) } } }
                p { "Once the cause is mended: " code.command { "bustia-processor dead-letters retry " (letter.id) } }
                p { "To drop it for good: " code.command { "bustia-processor dead-letters discard " (letter.id) } }
            }
        }
        (layout::pager(back.map(link), letters.get(PAGE_SIZE).map(|next| link(next.id))))
    })
}
