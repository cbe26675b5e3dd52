//! `meta`

use std::io::IsTerminal;

use anyhow::Context;
use bustia_rules::finding::{Finding, Outcome};
use bustia_shared::{bad_setting, secret_setting};
use serde_json::json;

use super::app;
use super::connect::{Plan, Wanted};
use crate::cli::output::{self, Output};
use crate::graph::Graph;
use crate::meta;
use crate::settings::Settings;

secret_setting!(
    VerifyToken,
    "verify-token",
    "WHATSAPP_VERIFY_TOKEN",
    "The gateways' token for the handshake"
);

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// Ask Meta whether webhooks will arrive here, and whether the token and the numbers are well
    Check,
    /// Point the app at BUSTIA_PUBLIC_URL, and subscribe its fields and accounts
    Connect(ConnectOptions),
}

#[derive(clap::Args, Debug)]
pub struct ConnectOptions {
    /// Added to those that are subscribed already
    #[arg(long, value_delimiter = ',')]
    #[arg(default_value = "messages,user_preferences,account_update,message_template_status_update,\
                         message_template_quality_update,template_category_update,phone_number_quality_update")]
    fields: Vec<String>,
    /// Also erase overrides that send an account's or a number's messages elsewhere
    #[arg(long)]
    remove_overrides: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    verify_token: VerifyToken,
}

pub async fn run(command: &Command, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let graph = Graph::new(&settings.graph)?;
    match command {
        Command::Check => check(&graph, settings, output).await,
        Command::Connect(options) => connect(&graph, options, output).await,
    }
}

async fn check(graph: &Graph, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let mut findings = meta::check_app(graph, settings.nats().ok().as_ref()).await?.findings;
    findings.extend(meta::check_accounts(graph).await?.findings);
    if findings.iter().all(|finding| finding.outcome == Outcome::Skipped) {
        bad_setting!("set WHATSAPP_APP_ID and WHATSAPP_APP_SECRET, or WHATSAPP_GRAPH_TOKEN, or all three");
    }
    let ok = !findings.iter().any(|finding| matches!(finding.outcome, Outcome::Fault | Outcome::Unanswered));
    output.show(&json!({"ok": ok, "findings": findings}), || findings.iter().map(describe).collect())?;
    Ok(ok)
}

fn describe(Finding { outcome, detail, remedy, .. }: &Finding) -> String {
    let remedy = if remedy.is_empty() { String::new() } else { format!("{:11}{remedy}\n", "") };
    format!("{:11}{detail}\n{remedy}", outcome.label())
}

async fn connect(graph: &Graph, options: &ConnectOptions, output: Output) -> anyhow::Result<bool> {
    let Some(id) = &graph.settings.app_id else { bad_setting!("WHATSAPP_APP_ID is not set") };
    let Some(url) = &graph.settings.public_url else { bad_setting!("BUSTIA_PUBLIC_URL is not set") };
    let (secrets, verify_token) = (graph.settings.app_secrets()?, options.verify_token.required()?);
    let (app, present) =
        app::sign_in(graph, id, secrets).await.context("Meta did not accept the app secret")?;
    let wanted = Wanted { url, fields: &options.fields, removes_overrides: options.remove_overrides };
    let Plan { steps, left } = Plan::make(graph, &app, present, &wanted).await?;
    let changes: Vec<_> = steps.iter().map(|step| step.description.as_str()).collect();
    let listed: String = changes.iter().map(|change| format!("  {change}\n")).collect();

    if !options.dry_run && !steps.is_empty() && !options.yes {
        anyhow::ensure!(
            std::io::stdin().is_terminal(),
            "nothing was changed; add --yes to do this:\n{listed}"
        );
        anyhow::ensure!(
            output::confirms(&format!("This will:\n{listed}"), "connect")?,
            "nothing was changed"
        );
    }
    for step in steps.iter().filter(|_| !options.dry_run) {
        step.take(graph, &app, &verify_token)
            .await
            .with_context(|| format!("this step failed, and any before it stand: {}", step.description))?;
    }
    output.show(&json!({"dry_run": options.dry_run, "changes": changes, "left": left}), || {
        let heading = match (steps.is_empty(), options.dry_run) {
            (true, _) => "Nothing to change.",
            (false, true) => "This would (dry run: nothing was changed):",
            (false, false) => "Done:",
        };
        format!("{heading}\n{listed}{}", left.join("\n"))
    })?;
    Ok(left.is_empty())
}
