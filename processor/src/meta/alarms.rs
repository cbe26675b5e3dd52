//! Alarms from the repeated check of the set-up at Meta, and from Meta's notices about the account.

use bustia_rules::finding::{Check, Finding, Outcome};
use bustia_whatsapp::concerns::{Concern, Topic};

use super::meta_check::MetaCheck;
use crate::alarms::Raised::{ByConcerns, While};
use crate::alarms::Rule;
use crate::alarms::Severity::{Critical, Warning};

const SHOWN: usize = 3;
const SEE_ALL: &str = "`bustia-processor meta check` shows every finding. This clears at the next check, within a few minutes of the cause.";

/// Each finding brings its own remedy.
pub const SETUP: &[Rule<Option<MetaCheck>>] = &[
    Rule {
        name: "meta_secret",
        severity: Critical,
        title: "The app secret is not the one that Meta signs with",
        remedy: SEE_ALL,
        raised: While(|latest, _| faults(latest.as_ref()?, Check::Secret)),
    },
    Rule {
        name: "meta_webhook",
        severity: Critical,
        title: "Meta is not sending all its webhooks here",
        remedy: SEE_ALL,
        raised: While(|latest, _| faults(latest.as_ref()?, Check::Webhook)),
    },
    Rule {
        name: "meta_token",
        severity: Critical,
        title: "The Graph token does not work",
        remedy: SEE_ALL,
        raised: While(|latest, _| faults(latest.as_ref()?, Check::Token)),
    },
    Rule {
        name: "meta_number",
        severity: Critical,
        title: "A business number cannot send",
        remedy: SEE_ALL,
        raised: While(|latest, _| faults(latest.as_ref()?, Check::Number)),
    },
    Rule {
        name: "meta_warning",
        severity: Warning,
        title: "The set-up at Meta needs a look",
        remedy: SEE_ALL,
        raised: While(|latest, _| doubts(latest.as_ref()?)),
    },
];

pub const ACCOUNT: &[Rule<()>] = &[
    Rule {
        name: "account_disconnected",
        severity: Critical,
        title: "The account is disconnected, so no more webhooks will come",
        remedy: "Connect the number to your app again, in WhatsApp Manager or from the Business app; that clears this. If you meant to disconnect it, run `bustia-processor alarms ack account_disconnected`.",
        raised: ByConcerns(&[Topic::Disconnection]),
    },
    Rule {
        name: "account_restricted",
        severity: Critical,
        title: "Meta has restricted or banned the account",
        remedy: "See Business Support Home at Meta, where you can ask for a review. To stop hearing of it, run `bustia-processor alarms ack account_restricted`.",
        raised: ByConcerns(&[Topic::Restriction, Topic::Ban]),
    },
    Rule {
        name: "policy_violation",
        severity: Warning,
        title: "Meta has warned the account",
        remedy: "More violations lead to a restriction. See Business Support Home at Meta.",
        raised: ByConcerns(&[Topic::Violation]),
    },
    Rule {
        name: "template_paused",
        severity: Warning,
        title: "Meta has paused or flagged a template",
        remedy: "Sends of a paused template fail. See it in WhatsApp Manager.",
        raised: ByConcerns(&[Topic::Template]),
    },
    Rule {
        name: "quality_drop",
        severity: Warning,
        title: "Meta's quality rating has dropped",
        remedy: "Customers are blocking or reporting your messages. See the rating in WhatsApp Manager.",
        raised: ByConcerns(&[Topic::Quality]),
    },
];

/// No webhook tells a number's rating, so it comes from the check. An acknowledgement lasts to the end of the week.
pub fn low_ratings(latest: &MetaCheck) -> impl Iterator<Item = Concern> {
    let week = latest.checked_at.format("%G-%V").to_string();
    let ratings = latest.findings.0.iter().filter(|finding| finding.check == Check::Quality);
    ratings.map(move |finding| Concern {
        topic: Topic::Quality,
        text: finding.detail.clone(),
        cause: format!("{week} {}", finding.detail),
    })
}

fn faults(latest: &MetaCheck, check: Check) -> Option<String> {
    among(latest, |finding| finding.check == check && finding.outcome == Outcome::Fault)
}

fn doubts(latest: &MetaCheck) -> Option<String> {
    // A rating has an alarm of its own.
    among(latest, |finding| {
        finding.check != Check::Quality && matches!(finding.outcome, Outcome::Warning | Outcome::Unanswered)
    })
}

fn among(latest: &MetaCheck, is_wanted: impl Fn(&&Finding) -> bool) -> Option<String> {
    let findings = latest.findings.0.iter().filter(is_wanted);
    let shown: Vec<_> =
        findings.take(SHOWN).map(|finding| format!("{} {}", finding.detail, finding.remedy)).collect();
    (!shown.is_empty()).then(|| shown.join(" "))
}
