//! What the app's id and secret can tell: whether the secret is current, and where the app's webhooks go.

use bustia_rules::finding::Check::{Secret, Webhook};
use bustia_rules::finding::Finding;
use bustia_rules::finding::Outcome::{Fault, Skipped, Warning};
use bustia_shared::roll_call::{self, GatewayReport};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{CONNECT, Report, is_same_url, shown};
use crate::graph::setup::{App, Subscription};
use crate::graph::{Failure, Graph};

const COPY_THE_SECRET: &str =
    "Copy it from App settings > Basic into WHATSAPP_APP_SECRET (or its file), here and on every gateway.";

pub(super) async fn check(
    graph: &Graph,
    gateways: Option<&[GatewayReport]>,
    report: &mut Report,
) -> anyhow::Result<()> {
    let Some((id, _)) = graph.settings.app_id.as_deref().zip(graph.settings.app_secret.optional()?) else {
        report.add(Secret.found(
            Skipped,
            "The secret, the callback URL and the fields were not checked.",
            "Set WHATSAPP_APP_ID and WHATSAPP_APP_SECRET.",
        ));
        return Ok(());
    };
    match sign_in(graph, id, graph.settings.app_secrets()?).await {
        Err(failure) => {
            report.failed(Secret, "Meta did not accept the app secret", &failure, COPY_THE_SECRET)
        }
        Ok((app, subscription)) => {
            let fingerprint = roll_call::fingerprint(app.secret.expose_secret());
            report.add(Secret.ok(format!("Meta accepts the secret {fingerprint} for app {id}.")));
            report.add(on_gateways(&fingerprint, gateways));
            report.findings.extend(of_subscription(subscription, graph.settings.public_url.as_ref()));
        }
    }
    Ok(())
}

/// Finds which of the secrets Meta accepts.
pub async fn sign_in<'a>(
    graph: &Graph,
    id: &'a str,
    secrets: Vec<SecretString>,
) -> Result<(App<'a>, Option<Subscription>), Failure> {
    let mut refusal = Failure::Unreached("WHATSAPP_APP_SECRET holds no secret".into());
    for secret in secrets {
        let app = App { id, secret };
        match graph.subscription(&app).await {
            Ok(subscription) => return Ok((app, subscription)),
            Err(failure) if failure.is_passing() => return Err(failure),
            Err(failure) => refusal = failure,
        }
    }
    Err(refusal)
}

fn on_gateways(fingerprint: &str, gateways: Option<&[GatewayReport]>) -> Finding {
    let lacks_it =
        |gateway: &&GatewayReport| gateway.secrets.iter().all(|secret| secret.fingerprint != fingerprint);
    match gateways.map(|all| (all.len(), all.iter().find(lacks_it))) {
        None => Secret.found(
            Skipped,
            "The gateways were not asked whether they have it.",
            "Set NATS_URL, and start NATS.",
        ),
        Some((0, _)) => Secret.found(
            Warning,
            "No gateway answered, so none is known to have it.",
            "Start bustia-gateway.",
        ),
        Some((_, Some(gateway))) => Secret.found(
            Fault,
            format!("Gateway {} does not have that secret.", gateway.instance.name),
            COPY_THE_SECRET,
        ),
        Some((count, None)) => Secret.ok(format!("Every gateway has it ({count} answered).")),
    }
}

fn of_subscription(subscription: Option<Subscription>, ours: Option<&Url>) -> Vec<Finding> {
    let Some(Subscription { callback_url, fields, .. }) =
        subscription.filter(|subscription| subscription.is_active)
    else {
        return vec![Webhook.found(Fault, "The app has no active callback URL for WhatsApp.", CONNECT)];
    };
    let is_at = format!("The app's callback URL is {}", shown(&callback_url));
    let url = match ours {
        None => Webhook.found(Skipped, format!("{is_at}."), "Set BUSTIA_PUBLIC_URL to have it compared."),
        Some(ours) if is_same_url(&callback_url, ours) => Webhook.ok(format!("{is_at}.")),
        Some(_) => Webhook.found(
            Fault,
            format!("{is_at}, and not BUSTIA_PUBLIC_URL."),
            format!("Another tool may have taken it. {CONNECT}"),
        ),
    };
    let fields = match fields.iter().any(|field| field == "messages") {
        true => Webhook.ok(format!("The subscribed fields are {}.", fields.join(", "))),
        false => Webhook.found(Fault, "The field messages is not subscribed.", CONNECT),
    };
    vec![url, fields]
}
