//! Alarms about getting webhooks from Meta into the stream.

use bustia_shared::roll_call::{WRONG_SECRET_REMEDY, WRONG_SECRET_THRESHOLD};
use chrono::TimeDelta;

use super::Severity::{Critical, Warning};
use super::{NATS_DOWN, Rule, sentence};
use crate::elapsed::span;

/// Meta's retry may have gone to another gateway, and left this one no webhook with which to prove itself.
const REFUSAL_SETTLES: TimeDelta = TimeDelta::seconds(30);

pub const RULES: &[Rule] = &[
    Rule {
        name: "wrong_secret",
        severity: Critical,
        title: "Meta's webhooks are being refused: the app secret is wrong",
        remedy: WRONG_SECRET_REMEDY,
        check: |now, _| {
            let count: usize =
                now.nats.up()?.gateways.iter().map(|gateway| gateway.unresolved_mismatches).sum();
            Some(
                (count >= WRONG_SECRET_THRESHOLD)
                    .then(|| format!("{count} signatures matched no app secret.")),
            )
        },
    },
    Rule {
        name: NATS_DOWN,
        severity: Critical,
        title: "NATS is unreachable",
        remedy: "Gateways answer 503 and Meta retries for 7 days. Start NATS with JetStream, or check NATS_URL and the network.",
        check: |now, _| Some(now.nats.error().map(sentence)),
    },
    Rule {
        name: "no_gateway",
        severity: Critical,
        title: "No gateway is running",
        remedy: "It has stopped or cannot reach NATS. Start bustia-gateway with the same NATS_URL and BUSTIA_NAMESPACE; Meta retries for 7 days.",
        check: |now, _| {
            Some(now.nats.up()?.gateways.is_empty().then(|| "No gateway answered the roll call.".into()))
        },
    },
    Rule {
        name: "gateway_refusing",
        severity: Critical,
        title: "Meta's webhooks are being turned away",
        remedy: "Mend what is named. Meta retries for 7 days, and this clears when a webhook is accepted.",
        check: |now, _| {
            let mut refusals = now
                .nats
                .up()?
                .gateways
                .iter()
                .filter_map(|gateway| Some((gateway, gateway.refusing.as_ref()?)));
            let standing = refusals.find(|(_, refusing)| {
                now.taken_at - refusing.last_at < REFUSAL_SETTLES
                    || now.last_accepted_at() < Some(refusing.last_at)
            });
            Some(standing.map(|(gateway, refusing)| {
                format!("Gateway {} refused {}: {}.", gateway.instance.name, refusing.count, refusing.cause)
            }))
        },
    },
    Rule {
        name: "silence",
        severity: Critical,
        title: "No webhooks are arriving",
        remedy: "Another tool may have taken over the callback URL, or the certificate has expired. Check the webhook and its fields in Meta's App Dashboard.",
        check: |now, limits| {
            let quiet = (now.taken_at - now.last_accepted_at().unwrap_or(now.stream()?.created_at))
                .to_std()
                .unwrap_or_default();
            Some(
                limits
                    .alarm_silence
                    .filter(|limit| quiet >= *limit)
                    .map(|_| format!("None was accepted for {}.", span(quiet.as_secs()))),
            )
        },
    },
    Rule {
        name: "forged_signatures",
        severity: Warning,
        title: "Some signatures match no app secret, while others do",
        remedy: "A stranger may be forging them, which does no harm. If another Meta app points here, add its secret to WHATSAPP_APP_SECRET.",
        check: |now, _| {
            let count: usize = now.nats.up()?.gateways.iter().map(|gateway| gateway.forgeries).sum();
            Some((count > 0).then(|| format!("{count} were refused in the last ten minutes.")))
        },
    },
];
