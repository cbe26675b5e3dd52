//! `destinations list`

use serde::Serialize;

use super::format_of;
use crate::cli::output::{Output, table};
use crate::events::destinations::{self, Queued};
use crate::postgres::Conn;

const HIDDEN: &str = "***";

#[derive(Serialize)]
struct Listed {
    name: String,
    url: String,
    format: &'static str,
    types: Vec<String>,
    max_in_flight: i32,
    quiet_for_ms: i32,
    state: &'static str,
    #[serde(flatten)]
    queued: Queued,
}

pub async fn run(conn: &Conn, output: Output) -> anyhow::Result<()> {
    let mut all = Vec::new();
    for (destination, health, queued) in destinations::with_queues(conn).await? {
        all.push(Listed {
            url: without_credentials(destination.url.parse()?),
            format: format_of(&destination),
            state: health.state(chrono::Utc::now()),
            max_in_flight: destination.max_in_flight,
            quiet_for_ms: destination.quiet_for_ms,
            name: destination.name,
            types: destination.types,
            queued,
        });
    }
    let row = |one: &Listed| {
        let Queued { waiting, exhausted } = one.queued;
        [
            one.name.clone(),
            one.url.clone(),
            one.state.into(),
            waiting.to_string(),
            exhausted.to_string(),
            one.types.join("\n"),
        ]
    };
    output.show(&all, || match all.as_slice() {
        [] => "No destinations, so no events are written.".into(),
        _ => table(["NAME", "URL", "STATE", "WAITING", "EXHAUSTED", "TYPES"], all.iter().map(row)),
    })
}

/// Only the host is safe to show: in many services' URLs the path is the secret.
fn without_credentials(mut url: url::Url) -> String {
    if !url.username().is_empty() || url.password().is_some() {
        url.set_username(HIDDEN).and(url.set_password(None)).ok();
    }
    if url.path() != "/" {
        url.set_path(HIDDEN);
    }
    url.set_fragment(None);
    url.set_query(url.query().map(|_| HIDDEN));
    url.into()
}
