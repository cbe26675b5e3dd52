//! Alarms about sending.

use chrono::{DateTime, Utc};

use crate::health::alarms::Severity::Critical;
use crate::health::alarms::{Rule, sentence};

pub const RULES: &[Rule] = &[Rule {
    name: "sending_paused",
    severity: Critical,
    title: "Messages are not being sent",
    remedy: "Mend what is named; `bustia-processor meta check` may say more. Sends stay queued, and resume by themselves.",
    check: |now, limits| {
        let sending = now.records()?.sending.as_ref()?;
        let is_long_ago = |time: DateTime<Utc>| {
            (now.taken_at - time).to_std().is_ok_and(|age| age >= limits.alarm_backlog_age)
        };
        let paused =
            sending.paused.0.iter().find(|paused| paused.needs_operator || is_long_ago(paused.since));
        let paused = paused.map(|paused| {
            sentence(&format!("number {} is paused: {}", paused.phone_number_id, paused.reason))
        });
        let is_unattended = sending.oldest.is_some_and(|oldest| is_long_ago(oldest.max(sending.looked_at)));
        let unattended = || {
            format!(
                "{} are queued, and no processor is taking them. Each needs WHATSAPP_GRAPH_TOKEN.",
                sending.waiting
            )
        };
        Some(paused.or(is_unattended.then(unattended)))
    },
}];
