//! `/`: is it working?

use actix_web::{HttpResponse, web};
use chrono::{DurationRound, TimeDelta, Utc};
use maud::{Markup, html};

use super::layout::{self, relative, with_code};
use super::{Context, chart, delivery, last_day, notices, outgoing, stages};
use crate::alarms::Severity;
use crate::health::snapshot::{Reached, Snapshot, Sources};
use crate::health::table::{self, Alarm};
use crate::postgres::in_order;
use crate::web::State;

pub async fn page(state: web::Data<State>, context: web::Data<Context>) -> HttpResponse {
    let sources = Sources { database: state.database.clone(), nats: state.nats.clone() };
    let expected = context.instances.borrow().clone();
    let (snapshot, figures) = tokio::join!(Snapshot::take(&sources, &expected), Reached::by(figures(&state)));
    let mut alarms = table::raised(&snapshot, &context.thresholds);
    alarms.extend(outgoing::warning(&snapshot, &alarms));
    let has_had_webhooks = snapshot.stream().is_some_and(|stream| stream.last_seq > 0);
    let is_new = !has_had_webhooks && snapshot.database.up().is_some_and(|database| !database.has_messages);
    let has_sends = snapshot
        .records()
        .and_then(|records| records.sending.as_ref())
        .is_some_and(|sending| sending.has_any);
    let content = html! {
        p #stale .card.outage hidden role="alert" { "The console cannot be reached, so what follows is out of date." }
        div #live {
            (verdict(&alarms, &snapshot, is_new))
            @if is_new { (first_steps()) }
            (stages::path(&snapshot, &alarms))
            @if !is_new || has_sends { (layout::or_outage(figures)) }
            @if let Some(records) = snapshot.records() { (outgoing::checks(records)) }
            (stages::secrets(&snapshot))
            p #as-of .muted { "As of " (layout::absolute(snapshot.taken_at)) ". This page refreshes by itself." }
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
                // Only the title is an alert, since the detail changes at every refresh.
                section #verdict .verdict.alarmed { div role="alert" { h1 { (first.title) } } (explanation(first)) }
                @for alarm in others { section.card.alarm id=(alarm.name) { h2 { span.tag { "critical" } " " (alarm.title) } (explanation(alarm)) } }
            }
            None if is_new => section #verdict .verdict.waiting { h1 { "Ready, and waiting for the first webhook" } p { "Every stage is running." } },
            None if !warnings.is_empty() => section #verdict .verdict.warning {
                h1 { "Webhooks are being stored, but something needs a look" }
            },
            None => section #verdict .verdict.well {
                h1 { "Everything is working" }
                p { "The last webhook was accepted " (relative(snapshot.last_accepted_at())) "." }
            },
        }
        @for alarm in warnings { section.card.warning id=(alarm.name) { h2 { span.tag { "warning" } " " (alarm.title) } (explanation(alarm)) } }
    }
}

fn explanation(alarm: &Alarm) -> Markup {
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
                li { "Subscribe to the " code { "messages" } " field, and subscribe the account to the app. " code { "bustia-processor meta connect" } " does this step and the one before." }
                li { "Switch the app to live mode, and run " code { "bustia-processor meta check" } "." }
                li { "Send a message to your number. It shows here within seconds." }
            }
        }
    }
}

async fn figures(state: &State) -> anyhow::Result<Markup> {
    let (conn, now) = (state.database.pooled().await?, Utc::now());
    let since = (now - TimeDelta::days(1)).duration_trunc(TimeDelta::minutes(1))?;
    let (messages, refused, leads) = in_order!(
        last_day::messages(&conn, since),
        last_day::refused_sends(&conn, since),
        last_day::leads(&conn, since)
    )?;
    Ok(html! {
    div.pair #charts { (chart::HOUR.chart(now, &messages, &leads)) (chart::DAY.chart(now, &messages, &leads)) }
            div.pair #delivery { (delivery::funnel(&messages)) (delivery::failures(&messages, &refused)) }
            (notices::summary(&conn).await?)
            (outgoing::queues(&conn).await?)
        })
}
