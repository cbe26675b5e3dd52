//! The changes at Meta that would bring the app's webhooks here.

use secrecy::SecretString;
use url::Url;

use super::{is_same_url, shown};
use crate::graph::setup::{App, Subscription};
use crate::graph::{Failure, Graph};

pub struct Wanted<'a> {
    pub url: &'a Url,
    pub fields: &'a [String],
    pub removes_overrides: bool,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// What it will not mend.
    pub left: Vec<String>,
}

pub struct Step {
    pub description: String,
    change: Change,
}

enum Change {
    SubscribeApp(Subscription),
    SubscribeAccount(String),
    RemoveNumbersOverride(String),
}

impl Plan {
    /// Changes nothing.
    pub async fn make(
        graph: &Graph,
        app: &App<'_>,
        present: Option<Subscription>,
        wanted: &Wanted<'_>,
    ) -> anyhow::Result<Self> {
        let mut plan = Self { steps: Vec::from_iter(app_step(present, wanted)), left: Vec::new() };
        if graph.settings.token.optional()?.is_none() {
            plan.left.push("No account was subscribed, since WHATSAPP_GRAPH_TOKEN is not set.".into());
            return Ok(plan);
        }
        // An account is subscribed to the token's app, whichever that is.
        let tokens_app = graph.token_info().await?.app_id;
        anyhow::ensure!(
            tokens_app.is_none_or(|id| id == app.id),
            "WHATSAPP_GRAPH_TOKEN belongs to another app than WHATSAPP_APP_ID"
        );
        let accounts = graph.accounts().await?;
        if accounts.is_empty() {
            plan.left.push(
                "No account was subscribed, since the token names none. Set WHATSAPP_ACCOUNT_ID.".into(),
            );
        }
        for account in accounts {
            plan.add_account(graph, app, &account, wanted).await?;
        }
        Ok(plan)
    }

    async fn add_account(
        &mut self,
        graph: &Graph,
        app: &App<'_>,
        account: &str,
        wanted: &Wanted<'_>,
    ) -> Result<(), Failure> {
        let subscribe = Change::SubscribeAccount(account.into());
        match graph.subscribed_apps(account).await?.into_iter().find(|subscribed| subscribed.id == app.id) {
            None => self.steps.push(Step {
                description: format!("Subscribe account {account} to the app."),
                change: subscribe,
            }),
            Some(subscribed) => {
                self.add_override(&format!("account {account}"), subscribed.override_url, subscribe, wanted)
            }
        }
        for number in graph.numbers(account).await? {
            let url = graph.number_health(&number.id).await?.override_url;
            self.add_override(
                &format!("number {}", number.id),
                url,
                Change::RemoveNumbersOverride(number.id),
                wanted,
            );
        }
        Ok(())
    }

    fn add_override(&mut self, whose: &str, url: Option<String>, change: Change, wanted: &Wanted<'_>) {
        let Some(url) = url.filter(|url| !is_same_url(url, wanted.url)).as_deref().map(shown) else { return };
        if wanted.removes_overrides {
            self.steps.push(Step {
                description: format!("Erase the override of {whose}. {url} will get no more."),
                change,
            });
        } else {
            self.left.push(format!(
                "An override sends the messages of {whose} to {url}. To erase it, add --remove-overrides."
            ));
        }
    }
}

/// Fields that are subscribed already are named again, since Meta may replace the list.
fn app_step(present: Option<Subscription>, wanted: &Wanted<'_>) -> Option<Step> {
    let (old_url, mut fields, is_active) =
        present.map(|old| (Some(old.callback_url), old.fields, old.is_active)).unwrap_or_default();
    let added: Vec<_> = wanted.fields.iter().filter(|field| !fields.contains(field)).cloned().collect();
    let url = shown(wanted.url.as_str());
    let mut sentences = Vec::from_iter(match old_url {
        Some(old) if !is_same_url(&old, wanted.url) => {
            Some(format!("Replace the callback URL with {url}. {} will get no more.", shown(&old)))
        }
        Some(_) if is_active => None,
        _ => Some(format!("Set the callback URL to {url}.")),
    });
    sentences.extend((!added.is_empty()).then(|| format!("Subscribe to {}.", added.join(", "))));
    fields.extend(added);
    let change =
        Change::SubscribeApp(Subscription { callback_url: wanted.url.to_string(), is_active: true, fields });
    (!sentences.is_empty()).then(|| Step { description: sentences.join(" "), change })
}

impl Step {
    pub async fn take(
        &self,
        graph: &Graph,
        app: &App<'_>,
        verify_token: &SecretString,
    ) -> Result<(), Failure> {
        match &self.change {
            Change::SubscribeApp(subscription) => graph.subscribe(app, subscription, verify_token).await,
            Change::SubscribeAccount(account) => graph.subscribe_account(account).await,
            Change::RemoveNumbersOverride(number) => graph.remove_override(number).await,
        }
    }
}
