//! Asks Meta whether webhooks will arrive and sends will go, before a customer finds out.

mod accounts;
pub mod alarms;
mod app;
pub mod command;
mod connect;
pub mod job;
pub mod meta_check;
pub mod notices;
#[cfg(test)]
mod tests;

use bustia_rules::finding::{Check, Finding, Outcome};
use bustia_rules::meta_error::Cause;
use bustia_shared::roll_call::{self, Answer, GatewayReport};
use url::Url;

use crate::graph::{Failure, Graph};
use crate::nats::{self, Nats};

const CONNECT: &str = "Run `bustia-processor meta connect`.";

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub was_throttled: bool,
}

/// These two check what they can with the settings that they have. Without NATS the gateways cannot be asked.
pub async fn check_app(graph: &Graph, nats: Option<&Nats>) -> anyhow::Result<Report> {
    let mut report = Report::default();
    app::check(graph, gateways(nats).await.as_deref(), &mut report).await?;
    Ok(report)
}

pub async fn check_accounts(graph: &Graph) -> anyhow::Result<Report> {
    let mut report = Report::default();
    accounts::check(graph, &mut report).await?;
    Ok(report)
}

async fn gateways(nats: Option<&Nats>) -> Option<Vec<GatewayReport>> {
    let nats = nats?;
    let calling = async {
        let broker = nats.broker().await?;
        roll_call::call(&broker.client, &broker.namespace).await
    };
    let gateway = |answer| if let Answer::Gateway(report) = answer { Some(report) } else { None };
    Some(nats::in_time(calling).await.ok()?.into_iter().filter_map(gateway).collect())
}

impl Report {
    fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    /// A call that failed is a fault only if Meta refused it for good.
    fn failed(&mut self, check: Check, what: &str, failure: &Failure, remedy: &str) {
        self.was_throttled |= failure.effect().cause == Cause::TooFast;
        let detail = format!("{what}: {}.", failure.to_string().trim_end_matches('.'));
        self.add(match failure.is_passing() {
            true => check.found(
                Outcome::Unanswered,
                detail,
                "Try again later, and check that this host can reach WHATSAPP_GRAPH_URL.",
            ),
            false => check.found(Outcome::Fault, detail, remedy),
        });
    }
}

fn is_same_url(theirs: &str, ours: &Url) -> bool {
    let plain = |url: &Url| url.as_str().trim_end_matches('/').to_owned();
    theirs.parse().is_ok_and(|theirs| plain(&theirs) == plain(ours))
}

/// Another tool's URL may have a secret in its credentials or its query, and alarms are posted to a channel.
fn shown(url: &str) -> String {
    url.parse::<Url>()
        .map_or_else(|_| "an unreadable URL".into(), |url| url.origin().ascii_serialization() + url.path())
}
