//! The path from Meta to the database, and the secrets in force.

use bytesize::ByteSize;
use maud::{Markup, html};

use super::layout::{count, relative};
use crate::elapsed::span;
use crate::health::snapshot::Snapshot;
use crate::health::table::Alarm;

pub fn path(snapshot: &Snapshot, alarms: &[Alarm]) -> Markup {
    // `facts` is None for a stage that cannot be seen, because NATS or the database is down.
    let stage = |name: &str, troubles: &[(&str, &str)], fine: &str, facts: Option<Markup>| {
        let trouble = troubles.iter().find(|(alarm, _)| alarms.iter().any(|raised| raised.name == *alarm));
        let (class, state) = match (trouble, &facts) {
            (Some((_, state)), _) => ("bad", *state),
            (None, Some(_)) => ("good", fine),
            (None, None) => ("unknown", "Unknown"),
        };
        html! { li.card { h3 { (name) } p class={ "state " (class) } { (state) } @if let Some(facts) = facts { div.muted { (facts) } } } }
    };
    let (nats, stream) = (snapshot.nats.up(), snapshot.stream());
    let meta = nats.map(|_| html! { p { "Last accepted" } p { (relative(snapshot.last_accepted_at())) } });
    let gateways = nats.map(|nats| {
        let accepted = nats.gateways.iter().map(|gateway| gateway.accepted).sum();
        let refused = nats
            .gateways
            .iter()
            .map(|gateway| {
                gateway.unsigned + gateway.wrong_signature + gateway.too_large + gateway.unavailable
            })
            .sum();
        html! { p { (count(accepted)) " accepted" } p { (count(refused)) " refused" } }
    });
    let held = stream.map(|stream| html! {
        p { "Backlog " (count(stream.backlog)) @if stream.backlog > 0 { ", oldest " (span(stream.backlog_age_seconds)) } }
        p { (ByteSize(stream.bytes)) @if let Some(limit) = stream.max_bytes { " of " (ByteSize(limit)) } }
    });
    let processors = nats.map(|nats| html! { p { (count(nats.processors.iter().map(|processor| processor.webhooks).sum())) " committed" } });
    let database = snapshot.database.up().map(|database| html! { p { a href="/dead-letters" { "Dead letters" } ": " (database.parked.dead_letters) } });
    let running = |number: Option<usize>| format!("{} running", number.unwrap_or_default());
    html! {
        h2.hidden #path-title { "The path of a webhook" }
        ol.path #path {
            (stage("Meta", &[("account_disconnected", "Disconnected"), ("meta_webhook", "Sending elsewhere"), ("silence", "Silent"), ("wrong_secret", "Being refused"), ("gateway_refusing", "Being refused"), ("account_restricted", "Restricted")], if snapshot.last_accepted_at().is_some() { "Sending" } else { "Nothing yet" }, meta))
            (stage("Gateways", &[("no_gateway", "None running"), ("wrong_secret", "Wrong secret"), ("gateway_refusing", "Refusing")], &running(nats.map(|nats| nats.gateways.len())), gateways))
            (stage("Stream", &[("nats_down", "Down"), ("data_lost", "Lost webhooks"), ("stream_limits", "Near its limits")], "Up", held))
            (stage("Processors", &[("no_processor", "None running"), ("processor_failing", "Failing"), ("backlog", "Behind")], &running(nats.map(|nats| nats.working_processors().count())), processors))
            (stage("Database", &[("database_down", "Down"), ("second_database", "Not the only one")], "Up", database))
        }
    }
}

pub fn secrets(snapshot: &Snapshot) -> Markup {
    html! {
        @if let Some(nats) = snapshot.nats.up().filter(|nats| !nats.gateways.is_empty()) {
            section.card #secrets {
                h2 { "App secrets" }
                table {
                    thead { tr { th { "Fingerprint" } th { "Gateway" } th { "Last match" } } }
                    tbody {
                        @for gateway in &nats.gateways { @for secret in &gateway.secrets {
                            tr { td { code { (secret.fingerprint) } } td { (gateway.instance.name) } td { (relative(secret.last_match_at)) } }
                        } }
                    }
                }
            }
        }
    }
}
