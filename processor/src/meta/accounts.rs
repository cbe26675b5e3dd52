//! What the Graph token can tell: its own scopes and expiry, and each account's subscription and numbers.

use bustia_rules::finding::Check::{Number, Quality, Token, Webhook};
use bustia_rules::finding::Finding;
use bustia_rules::finding::Outcome::{Fault, Skipped, Warning};
use bustia_rules::time::Time;

use super::{CONNECT, Report, is_same_url, shown};
use crate::graph::setup::{self, NumberHealth, SCOPES, TokenInfo};
use crate::graph::{Failure, Graph};

const NEW_TOKEN: &str = "In Business settings, make a system user's token for this app that never expires, with whatsapp_business_messaging and whatsapp_business_management.";
const SEE: &str = "See the number in WhatsApp Manager.";
const WARN_DAYS_AHEAD: i64 = 14;

pub(super) async fn check(graph: &Graph, report: &mut Report) -> anyhow::Result<()> {
    if graph.settings.token.optional()?.is_none() {
        report.add(Token.found(
            Skipped,
            "The accounts, their overrides and their numbers were not checked.",
            "Set WHATSAPP_GRAPH_TOKEN.",
        ));
        return Ok(());
    }
    let token = match graph.token_info().await {
        Ok(token) => token,
        Err(failure) => {
            report.failed(Token, "Meta did not accept the Graph token", &failure, NEW_TOKEN);
            return Ok(());
        }
    };
    report.add(of_token(&token, graph.settings.app_id.as_ref()));
    let accounts =
        if graph.settings.account_id.is_empty() { &token.accounts } else { &graph.settings.account_id };
    if accounts.is_empty() {
        report.add(Webhook.found(
            Skipped,
            "The token names no account, so none was checked.",
            "Set WHATSAPP_ACCOUNT_ID.",
        ));
    }
    let app = graph.settings.app_id.as_ref().or(token.app_id.as_ref());
    for account in accounts.iter().filter(|_| token.is_valid) {
        if let Err(failure) = check_account(graph, account, app, report).await {
            let remedy = "In Business settings, assign the account to the token's system user.";
            report.failed(Token, &format!("Account {account} could not be read"), &failure, remedy);
        }
    }
    Ok(())
}

fn of_token(token: &TokenInfo, app: Option<&String>) -> Finding {
    let missing = SCOPES.into_iter().find(|scope| !token.scopes.iter().any(|granted| granted == scope));
    let other_app = token.app_id.as_ref().filter(|its| app.is_some_and(|app| app != *its));
    let expiry = token
        .expires_at
        .map_or("never expires".into(), |at| at.utc().format("expires on %F at %R UTC").to_string());
    match (missing, other_app) {
        _ if !token.is_valid => Token.found(Fault, "The Graph token is no longer valid.", NEW_TOKEN),
        (Some(scope), _) => Token.found(Fault, format!("The Graph token lacks {scope}."), NEW_TOKEN),
        (_, Some(app)) => {
            Token.found(Fault, format!("The Graph token belongs to another app, {app}."), NEW_TOKEN)
        }
        _ if token.expires_at.is_some_and(|at| at < Time::now().plus_days(WARN_DAYS_AHEAD)) => {
            Token.found(Warning, format!("The Graph token {expiry}."), NEW_TOKEN)
        }
        _ => Token.ok(format!("The Graph token has both scopes, and {expiry}.")),
    }
}

async fn check_account(
    graph: &Graph,
    account: &str,
    app: Option<&String>,
    report: &mut Report,
) -> Result<(), Failure> {
    match graph.subscribed_apps(account).await?.into_iter().find(|subscribed| Some(&subscribed.id) == app) {
        None => report.add(Webhook.found(
            Fault,
            format!("Account {account} is not subscribed to the app, which so gets none of its webhooks."),
            CONNECT,
        )),
        Some(subscribed) => {
            report.add(Webhook.ok(format!("Account {account} is subscribed.")));
            report.findings.extend(
                subscribed.override_url.map(|url| of_override(graph, &format!("Account {account}"), &url)),
            );
        }
    }
    for number in graph.numbers(account).await? {
        let health = graph.number_health(&number.id).await?;
        report.findings.extend(
            health.override_url.as_ref().map(|url| of_override(graph, &format!("Number {}", number.id), url)),
        );
        report.add(of_number(&number, &health));
        report.findings.extend(of_rating(&number));
    }
    Ok(())
}

fn of_override(graph: &Graph, whose: &str, url: &str) -> Finding {
    let detail = format!("{whose} has an override, which sends its messages to {}.", shown(url));
    match &graph.settings.public_url {
        None => Webhook.found(Warning, detail, "Set BUSTIA_PUBLIC_URL to have it compared."),
        Some(ours) if is_same_url(url, ours) => Webhook.ok(detail),
        Some(_) => Webhook.found(
            Fault,
            detail,
            "If that tool is to be replaced, run `bustia-processor meta connect --remove-overrides`.",
        ),
    }
}

fn of_number(number: &setup::Number, health: &NumberHealth) -> Finding {
    let named = format!("Number {} ({})", number.id, number.display);
    let with_reasons =
        |state: &str| format!("{named} {state}. {}", health.reasons.join(" ")).trim_end().to_owned();
    let is = |word: &str| format!("is {}", word.to_lowercase());
    match (health.can_send.as_deref(), number.status.as_deref()) {
        (Some("BLOCKED"), _) if !health.blocks_only_paid_messages => {
            Number.found(Fault, with_reasons("cannot send"), SEE)
        }
        (_, Some(status @ ("BANNED" | "DELETED" | "DISCONNECTED"))) => {
            Number.found(Fault, with_reasons(&is(status)), SEE)
        }
        (_, Some(status)) if status != "CONNECTED" => Number.found(Warning, with_reasons(&is(status)), SEE),
        (Some("BLOCKED"), _) => Number.found(
            Warning,
            with_reasons("can reply, but cannot send paid messages"),
            "Mend the payment method in Meta's Billing Hub.",
        ),
        (Some("LIMITED"), _) => Number.found(Warning, with_reasons("is limited"), SEE),
        _ => Number.ok(format!("{named} can send.")),
    }
}

fn of_rating(number: &setup::Number) -> Option<Finding> {
    let rating =
        number.quality.as_deref().filter(|rating| matches!(*rating, "YELLOW" | "RED"))?.to_lowercase();
    Some(Quality.found(Warning, format!("Number {} ({}) is rated {rating}.", number.id, number.display), SEE))
}
