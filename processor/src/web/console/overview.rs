//! `/`: is it working?

use actix_web::{HttpResponse, web};
use chrono::TimeDelta;
use maud::{Markup, html};

use super::layout::{self, relative};
use super::{chart, delivery, stages};
use crate::domain::item::AccountNotice;
use crate::monitor::alarms::{self, Alarm, Severity};
use crate::monitor::snapshot::{Reached, Snapshot, Sources};
use crate::store::overview;
use crate::store::traffic;
use crate::web::State;

const NOTICES_SHOWN: i64 = 8;
const NOTICE_CHARS: usize = 240;

pub async fn page(state: web::Data<State>) -> HttpResponse {
    let sources = Sources { database: state.database.clone(), nats: state.nats.clone() };
    let expected = state.instances.borrow().clone();
    let (snapshot, figures) = tokio::join!(Snapshot::take(&sources, &expected), Reached::by(figures(&state)));
    let alarms = alarms::raised(&snapshot, &state.thresholds);
    let has_had_webhooks = snapshot.stream().is_some_and(|stream| stream.last_seq > 0);
    let is_new =
        !has_had_webhooks && snapshot.database.up().is_some_and(|database| !database.troubles.has_messages);
    let content = html! {
        p #stale .card.outage hidden role="alert" { "The console cannot be reached, so what follows is out of date." }
        div #live {
            (verdict(&alarms, &snapshot, is_new))
            @if is_new { (first_steps()) }
            (stages::path(&snapshot, &alarms))
            (stages::secrets(&snapshot))
            @if !is_new { (layout::or_outage(figures)) }
            p.muted { "As of " (layout::absolute(snapshot.taken_at)) ". This page refreshes by itself." }
        }
    };
    let title = alarms
        .first()
        .filter(|alarm| alarm.severity == Severity::Critical)
        .map_or_else(|| "Overview".into(), |alarm| format!("⚠ {}", alarm.title));
    layout::page(&title, "/", &content)
}

fn verdict(alarms: &[Alarm], snapshot: &Snapshot, is_new: bool) -> Markup {
    let (critical, warnings) =
        alarms.split_at(alarms.partition_point(|alarm| alarm.severity == Severity::Critical));
    html! {
        @match critical.split_first() {
            Some((first, others)) => {
                section #verdict .verdict.alarmed role="alert" { h1 { (first.title) } (explanation(first)) }
                @for alarm in others { section.card.alarm { h2 { (alarm.title) } (explanation(alarm)) } }
            }
            None if is_new => section #verdict .verdict.waiting { h1 { "Ready, and waiting for the first webhook" } p { "Every stage is running." } },
            None => section #verdict .verdict.well {
                h1 { "Everything is working" }
                p { "The last webhook was accepted " (relative(snapshot.last_accepted_at())) "." }
            },
        }
        @for alarm in warnings { section.card.warning { h2 { span.tag { "warning" } " " (alarm.title) } (explanation(alarm)) } }
    }
}

fn explanation(alarm: &Alarm) -> Markup {
    let with_code = |text: &str| {
        html! {
            @for (index, piece) in text.split('`').enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } }
        }
    };
    html! { p { (with_code(&alarm.detail)) } p { strong { "What to do: " } (with_code(alarm.remedy)) } }
}

fn first_steps() -> Markup {
    html! {
        section.card {
            h2 { "Connect Meta" }
            ol.steps {
                li { "Put the gateway's " code { "/webhook" } " behind HTTPS, with a publicly trusted certificate." }
                li { "In Meta's App Dashboard, copy the app secret from App settings › Basic into " code { "WHATSAPP_APP_SECRET" } "." }
                li { "Under WhatsApp › Configuration, enter the callback URL and your " code { "WHATSAPP_VERIFY_TOKEN" } ", then verify and save." }
                li { "Subscribe to the " code { "messages" } " field, and switch the app to live mode." }
                li { "Send a message to your number. It shows here within seconds." }
            }
        }
    }
}

async fn figures(state: &State) -> anyhow::Result<Markup> {
    let conn = state.database.pooled().await?;
    let (hour, day, funnel, notices) = futures_util::try_join!(
        traffic::recent(&conn, TimeDelta::minutes(1), 60),
        traffic::recent(&conn, TimeDelta::hours(1), 24),
        overview::funnel(&conn),
        overview::account_notices(&conn, None, NOTICES_SHOWN),
    )?;
    Ok(html! {
        div.pair { (chart::traffic("Last hour", "1 h ago", &hour)) (chart::traffic("Last day", "24 h ago", &day)) }
        div.pair { (delivery::funnel(&funnel)) (delivery::failures(&funnel)) }
        section.card {
            h2 { "Account and template notices" }
            @if notices.is_empty() { p.muted { "None yet. Subscribe to the account and template fields to see them here." } }
            ul.rows { @for notice in &notices { (notice_row(notice)) } }
        }
    })
}

fn notice_row(notice: &AccountNotice) -> Markup {
    let members = notice.payload.as_object().into_iter().flatten().filter(|(name, _)| *name != "event");
    let facts = members.map(|(name, value)| {
        format!(
            "{}: {}",
            name.replace('_', " "),
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        )
    });
    let summary: String = facts.collect::<Vec<_>>().join(" · ").chars().take(NOTICE_CHARS).collect();
    html! {
        li {
            div { strong { (notice.field.replace('_', " ")) } " " @if let Some(kind) = &notice.kind { span.tag { (kind) } } p.muted { (summary) } }
            span.muted { (relative(Some(notice.last_seen_at))) }
        }
    }
}
