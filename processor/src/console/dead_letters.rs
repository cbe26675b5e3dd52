//! `/dead-letters`

use actix_web::{HttpResponse, web};
use maud::{Markup, html};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::layout;
use crate::dead_letters::queries::{self, Parked};
use crate::health::snapshot::Reached;
use crate::postgres::Conn;
use crate::web::State;

const PAGE_SIZE: usize = 20;
const BYTES_SHOWN: i32 = 16 * 1024;

#[derive(Deserialize)]
pub struct Which {
    /// Only this one.
    id: Option<i64>,
    /// The page that starts here.
    from: Option<i64>,
}

pub async fn page(state: web::Data<State>, which: web::Query<Which>) -> HttpResponse {
    let letters = match which.id {
        Some(id) => Reached::by(one(&state, id)).await,
        None => Reached::by(several(&state, which.from.unwrap_or(i64::MAX))).await,
    };
    layout::page(
        "Dead letters",
        "/dead-letters",
        &html! { h1 { "Dead letters" } (layout::or_outage(letters)) },
    )
}

async fn one(state: &State, id: i64) -> anyhow::Result<Markup> {
    let conn = state.database.pooled().await?;
    Ok(html! {
        @if let Some(letter) = queries::find(&conn, id).await? { (card(&conn, &letter).await?) }
        @else { section.card { h2 { "Dead letter " (id) " is gone" } p.muted { "It was stored by a retry, or discarded, or erased." } } }
        p { a href="/dead-letters" { "All dead letters" } }
    })
}

async fn several(state: &State, from: i64) -> anyhow::Result<Markup> {
    let conn = state.database.pooled().await?;
    let letters = queries::list(&conn, from, PAGE_SIZE as i64 + 1).await?;
    let (total, newer) = queries::counts(&conn, from).await?;
    let back = queries::start_of_newer(&conn, from, PAGE_SIZE as i64).await?;
    let link = |id: i64| format!("/dead-letters?from={id}");
    Ok(html! {
        @if total == 0 { section.card { h2 { "None" } p.muted { "An item that cannot be read, or that PostgreSQL refuses, would wait here." } } }
        @else if letters.is_empty() { p.muted { (total) " in all, and none this old." } }
        @else { p.muted { (newer + 1) " to " (newer + letters.len().min(PAGE_SIZE) as i64) " of " (total) ", newest first." } }
        @for letter in letters.iter().take(PAGE_SIZE) { (card(&conn, letter).await?) }
        (layout::pager(back.map(link), letters.get(PAGE_SIZE).map(|next| link(next.id))))
    })
}

async fn card(conn: &Conn, letter: &Parked) -> anyhow::Result<Markup> {
    let (bytes, is_cut) = (queries::bytes(conn, letter.id, BYTES_SHOWN).await?, letter.bytes > BYTES_SHOWN);
    // A text that ends early is a fault only if it was not cut here.
    let is_json = serde_json::from_str::<IgnoredAny>(&bustia_whatsapp::repair(&bytes))
        .map_or_else(|error| is_cut && error.is_eof(), |_| true);
    Ok(html! {
        section.card {
            h2.reason { (letter.reason) }
            p.muted {
                a href={ "/dead-letters?id=" (letter.id) } { "Number " (letter.id) } ", parked " (layout::absolute(letter.parked_at))
                @if let Some(sequence) = letter.stream_seq { ", stream sequence " (sequence) }
            }
            (layout::code_block(&bytes))
            @if is_cut { p.muted { "Cut short. For all of it: " code { "bustia-processor dead-letters show " (letter.id) } } }
            @if is_json { p { "Once the cause is mended: " code.command { "bustia-processor dead-letters retry " (letter.id) } } }
            @else { p { "It is not JSON, so no retry can store it." } }
            p { "To drop it for good: " code.command { "bustia-processor dead-letters discard " (letter.id) } }
        }
    })
}
