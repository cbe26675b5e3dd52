//! Alarms from the repeated check of the set-up at Meta. Each finding brings its own remedy.

use bustia_rules::finding::{Check, Finding, Outcome};

use crate::health::alarms::Rule;
use crate::health::alarms::Severity::{Critical, Warning};
use crate::health::snapshot::Snapshot;

const SHOWN: usize = 3;
const SEE_ALL: &str =
    "`bustia-processor meta check` shows every finding. This clears within a minute of the cause.";

pub const RULES: &[Rule] = &[
    Rule {
        name: "meta_secret",
        severity: Critical,
        title: "The app secret is not the one that Meta signs with",
        remedy: SEE_ALL,
        check: |now, _| faults(now, Check::Secret),
    },
    Rule {
        name: "meta_webhook",
        severity: Critical,
        title: "Meta is not sending all its webhooks here",
        remedy: SEE_ALL,
        check: |now, _| faults(now, Check::Webhook),
    },
    Rule {
        name: "meta_token",
        severity: Critical,
        title: "The Graph token does not work",
        remedy: SEE_ALL,
        check: |now, _| faults(now, Check::Token),
    },
    Rule {
        name: "meta_number",
        severity: Critical,
        title: "A business number cannot send",
        remedy: SEE_ALL,
        check: |now, _| faults(now, Check::Number),
    },
    Rule {
        name: "meta_warning",
        severity: Warning,
        title: "The set-up at Meta needs a look",
        remedy: SEE_ALL,
        check: |now, _| {
            among(now, |finding| matches!(finding.outcome, Outcome::Warning | Outcome::Unanswered))
        },
    },
];

fn faults(now: &Snapshot, check: Check) -> Option<Option<String>> {
    among(now, |finding| finding.check == check && finding.outcome == Outcome::Fault)
}

fn among(now: &Snapshot, is_wanted: impl Fn(&&Finding) -> bool) -> Option<Option<String>> {
    let findings = now.records()?.meta_check.iter().flat_map(|check| &check.findings.0).filter(is_wanted);
    let shown: Vec<_> =
        findings.take(SHOWN).map(|finding| format!("{} {}", finding.detail, finding.remedy)).collect();
    Some((!shown.is_empty()).then(|| shown.join(" ")))
}
