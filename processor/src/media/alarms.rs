//! Alarms about files that are not being copied.

use bustia_whatsapp::concerns::{Concern, Topic};
use chrono::{TimeDelta, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use super::queries::TOO_LARGE;
use super::uncopied::COPYING_IS_OFF;
use crate::alarms::Raised::{ByConcerns, While};
use crate::alarms::Severity::Critical;
use crate::alarms::{Rule, sentence};
use crate::postgres::Conn;
use crate::postgres::schema::media;

/// A file that has failed this often has waited through the short retries.
const ATTEMPTS_TO_WORRY: i32 = 3;
const LATEST_READ: i64 = 200;

pub const RULES: &[Rule<Status>] = &[
    Rule {
        name: "graph_token",
        severity: Critical,
        title: "Media is not being copied: Meta refuses the Graph token",
        remedy: "Put a system user's token with whatsapp_business_messaging in WHATSAPP_GRAPH_TOKEN (or its file) within 7 days, after which Meta deletes the files. Then run `bustia-processor media retry --all`.",
        raised: While(|status, _| status.graph_token_refusal.as_deref().map(sentence)),
    },
    Rule {
        name: "media_failing",
        severity: Critical,
        title: "Media is not being copied",
        remedy: "Mend what is named within 7 days, after which Meta deletes the files, and run `bustia-processor media retry --all`. To stop hearing of these files, run `bustia-processor alarms ack media_failing`.",
        raised: ByConcerns(&[Topic::Media]),
    },
];

#[derive(Default, Serialize)]
pub struct Status {
    graph_token_refused: bool,
    /// Why, in Meta's words.
    graph_token_refusal: Option<String>,
}

pub async fn status(mut conn: &Conn) -> QueryResult<Status> {
    let refused = media::table.filter(media::token_refused).select(media::last_error);
    let graph_token_refusal: Option<String> = refused.first(&mut conn).await.optional()?.flatten();
    Ok(Status { graph_token_refused: graph_token_refusal.is_some(), graph_token_refusal })
}

/// Some files whose copy keeps failing, or was given up while Meta may still have them.
pub async fn concerns(mut conn: &Conn) -> QueryResult<Vec<Concern>> {
    use media::{
        attempts, claim, last_error, next_attempt_at, occurred_at, path, state, table, token_refused,
    };
    let waits_long = claim.is_null().and(next_attempt_at.gt(Utc::now() + TimeDelta::minutes(30)));
    let pending =
        table.filter(state.eq("pending")).filter(last_error.is_not_null()).filter(token_refused.eq(false));
    let pending = pending.filter(attempts.ge(ATTEMPTS_TO_WORRY).or(waits_long));
    let failed = table.filter(state.eq("failed")).filter(occurred_at.gt(Utc::now() - TimeDelta::days(7)));
    let failed = failed.filter(last_error.ne_all([TOO_LARGE, COPYING_IS_OFF]));
    let (shown, latest) = ((path, last_error.assume_not_null()), occurred_at.desc());
    let both = pending
        .order(latest)
        .limit(LATEST_READ)
        .select(shown)
        .union_all(failed.order(latest).limit(LATEST_READ).select(shown));
    let failing: Vec<(String, String)> = both.load(&mut conn).await?;
    let concern = |(file, error)| Concern {
        topic: Topic::Media,
        text: format!("A copy has failed: {error}."),
        cause: format!("file {file}"),
    };
    Ok(failing.into_iter().map(concern).collect())
}
