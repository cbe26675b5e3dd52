//! Alarms about getting webhooks from Meta into the stream.

use std::time::Duration;

use bustia_shared::roll_call::{WRONG_SECRET_REMEDY, WRONG_SECRET_THRESHOLD};

use super::snapshot::{NatsState, Snapshot};
use crate::alarms::Raised::While;
use crate::alarms::Severity::{Critical, Warning};
use crate::alarms::first_few;
use crate::alarms::{Now, Rule, sentence};
use crate::elapsed::span;
use bustia_shared::roll_call::GatewayReport;
use itertools::{Itertools, MinMaxResult};

/// Meta's retry may have gone to another gateway, and left this one no webhook with which to prove itself.
const REFUSAL_SETTLES: Duration = Duration::from_secs(30);

pub const WRONG_SECRET: Rule<NatsState> = Rule {
    name: "wrong_secret",
    severity: Critical,
    title: "Meta's webhooks are being refused: the app secret is wrong",
    remedy: WRONG_SECRET_REMEDY,
    raised: While(wrong_secret),
};

fn wrong_secret(nats: &NatsState, _: &Now) -> Option<String> {
    let count: usize = nats.gateways.iter().map(|gateway| gateway.unresolved_mismatches).sum();
    let on_record = nats.refusals.as_ref().filter(|record| !record.is_explained_by(&nats.gateways));
    let count = count.max(on_record.map_or(0, |record| record.refusals.count));
    let refusing = nats.gateways.iter().filter(|gateway| gateway.unresolved_mismatches > 0);
    let each: String = refusing.map(refusals_of).collect();
    (count >= WRONG_SECRET_THRESHOLD).then(|| format!("{count} signatures matched no app secret.{each}"))
}

/// With several secrets, the trouble may be only that an old one was left in the list.
fn refusals_of(gateway: &GatewayReport) -> String {
    let mut text = format!(" Gateway {} refused {}.", gateway.instance.name, gateway.unresolved_mismatches);
    let matched = gateway.secrets.iter().filter(|secret| secret.last_match_at.is_some());
    if let MinMaxResult::MinMax(silent, _) = matched.minmax_by_key(|secret| secret.last_match_at) {
        text += &format!(
            " Of its secrets, {} has been silent the longest. If that is an old one and the others match, remove it from WHATSAPP_APP_SECRET.",
            silent.fingerprint
        );
    }
    text
}

pub const NATS_DOWN: Rule<Snapshot> = Rule {
    name: "nats_down",
    severity: Critical,
    title: "NATS is unreachable",
    remedy: "Gateways answer 503 and Meta retries for 7 days. Start NATS with JetStream, or check NATS_URL and the network.",
    raised: While(|snapshot, _| snapshot.nats.error().map(sentence)),
};

pub const NO_GATEWAY: Rule<NatsState> = Rule {
    name: "no_gateway",
    severity: Critical,
    title: "No gateway is running",
    remedy: "It has stopped or cannot reach NATS. Start bustia-gateway with the same NATS_URL and BUSTIA_NAMESPACE; Meta retries for 7 days.",
    raised: While(|nats, _| nats.gateways.is_empty().then(|| "No gateway answered the roll call.".into())),
};

pub const GATEWAY_REFUSING: Rule<NatsState> = Rule {
    name: "gateway_refusing",
    severity: Critical,
    title: "Meta's webhooks are being turned away",
    remedy: "Mend what is named. Meta retries for 7 days, and this clears when a webhook is accepted.",
    raised: While(gateway_refusing),
};

fn gateway_refusing(nats: &NatsState, now: &Now) -> Option<String> {
    let each = nats.gateways.iter().filter_map(|gateway| {
        let refusing = gateway.refusing.as_ref()?;
        let stands =
            now.since(refusing.last_at) < REFUSAL_SETTLES || nats.last_accepted_at() < Some(refusing.last_at);
        stands.then(|| {
            format!("Gateway {} refused {}: {}.", gateway.instance.name, refusing.count, refusing.cause)
        })
    });
    first_few(each.collect())
}

pub const SILENCE: Rule<NatsState> = Rule {
    name: "silence",
    severity: Critical,
    title: "No webhooks are arriving",
    remedy: "Another tool may have taken over the callback URL, or the certificate has expired. Check the webhook and its fields in Meta's App Dashboard.",
    raised: While(silence),
};

fn silence(nats: &NatsState, now: &Now) -> Option<String> {
    let quiet = now.since(nats.last_accepted_at().unwrap_or(nats.stream.as_ref()?.created_at));
    (quiet >= now.thresholds.alarm_silence?)
        .then(|| format!("None was accepted for {}.", span(quiet.as_secs())))
}

pub const FORGED_SIGNATURES: Rule<NatsState> = Rule {
    name: "forged_signatures",
    severity: Warning,
    title: "Some signatures match no app secret, while others do",
    remedy: "A stranger may be forging them, which does no harm. If another Meta app points here, add its secret to WHATSAPP_APP_SECRET.",
    raised: While(forged_signatures),
};

fn forged_signatures(nats: &NatsState, _: &Now) -> Option<String> {
    let describe = |gateway: &GatewayReport| {
        format!(
            "{} were refused in the last ten minutes, by gateway {}.",
            gateway.forgeries, gateway.instance.name
        )
    };
    first_few(nats.gateways.iter().filter(|gateway| gateway.forgeries > 0).map(describe).collect())
}
