//! Alarms about sends that do not leave, or that fail.

use super::senders::Failing;
use super::senders::Paused;
use super::senders::SendingState;
use crate::alarms::Raised::While;
use crate::alarms::Severity::Critical;
use crate::alarms::Severity::Warning;
use crate::alarms::first_few;
use crate::alarms::{Now, Rule, sentence};

pub const RULES: &[Rule<SendingState>] = &[
    Rule {
        name: "sending_paused",
        severity: Critical,
        title: "Messages are not being sent",
        remedy: "Mend what is named; `bustia-processor meta check` may say more. Sends stay queued, and resume by themselves.",
        raised: While(|sending, now| paused(sending, now).or_else(|| unattended(sending, now))),
    },
    Rule {
        name: "sends_failing",
        severity: Warning,
        title: "Most recent sends have failed",
        remedy: "See `bustia-processor sends list --state failed`. To stop a campaign, run `sends cancel`.",
        raised: While(failing),
    },
];

fn failing(sending: &SendingState, _: &Now) -> Option<String> {
    let describe = |Failing { phone_number_id, ended, failed, reason }: &Failing| {
        let reason = reason.as_deref().unwrap_or("Meta gave no reason");
        sentence(&format!(
            "number {phone_number_id}: {failed} of its latest {ended} failed, mostly with: {reason}"
        ))
    };
    first_few(sending.failing.0.iter().map(describe).collect())
}

fn paused(sending: &SendingState, now: &Now) -> Option<String> {
    let describe = |Paused { phone_number_id: number, reason, only_paid, .. }: &Paused| {
        sentence(&match only_paid {
            true => format!("number {number} holds its paid messages, while replies still go: {reason}"),
            false => format!("number {number} is paused: {reason}"),
        })
    };
    let lasting =
        sending.paused.0.iter().filter(|paused| paused.needs_operator || now.is_overdue(paused.since));
    first_few(lasting.map(describe).collect())
}

fn unattended(sending: &SendingState, now: &Now) -> Option<String> {
    let detail = || {
        format!(
            "{} are queued, and no processor is taking them. Each needs WHATSAPP_GRAPH_TOKEN.",
            sending.waiting
        )
    };
    now.is_overdue(sending.oldest?.max(sending.looked_at)).then(detail)
}
