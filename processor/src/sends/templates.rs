//! Each number's templates, for their category and their text.

use std::time::Duration;

use bustia_whatsapp::login_code;
use bustia_whatsapp::template::{Recategorised, Template};
use chrono::{DateTime, TimeDelta, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde_json::Value;

use super::cache::{Cache, Entry, SHORTEST_REST};
use crate::graph::{Failure, Graph};
use crate::postgres::Conn;
use crate::postgres::schema::notices;

/// A change of category is obeyed at once where its webhook is subscribed, and otherwise within this time.
const KEPT_FOR: Duration = Duration::from_secs(300);
/// The list may lag behind the webhook.
const LIST_LAGS_BY: TimeDelta = TimeDelta::minutes(10);
/// How long sends wait for a list that does not yet have their template. Then they go without it.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// A send that has waited this long goes back to the queue, so that its checks are not stale when it is called.
const WAIT_IN_ONE_CLAIM: Duration = Duration::from_secs(5);
const CHANGES_READ: i64 = 200;

#[derive(Default)]
pub struct Templates(Cache<Vec<Template>>);

pub enum Category {
    Marketing,
    Other,
    /// Meta does not list the template, or will not say.
    Unlisted,
    /// The list is on its way.
    Awaited,
    /// Meta may yet say, but it has failed or is very slow.
    Unanswered(String),
}

/// The last change of category that Meta's webhooks have told of, for one template.
#[derive(Clone, Copy)]
pub struct Change {
    is_marketing: bool,
    at: DateTime<Utc>,
}

impl Templates {
    pub async fn category(
        &self,
        graph: &Graph,
        number: &str,
        content: &Value,
        change: Option<Change>,
    ) -> Category {
        let mut entry = self.0.watch(number);
        let is_listed = |entry: &Entry<_>| find(entry, content).is_some();
        let kept_for = if is_listed(&entry.borrow()) { KEPT_FOR } else { SHORTEST_REST };
        self.0.refresh(number, kept_for, || read_and_report(graph.clone(), number.to_owned()));
        let is_worth_waiting = |entry: &Entry<_>| {
            !is_listed(entry) && entry.reading_since.is_some_and(|since| since.elapsed() < LONGEST_WAIT)
        };
        tokio::time::timeout(WAIT_IN_ONE_CLAIM, entry.wait_for(|entry| !is_worth_waiting(entry))).await.ok();

        let entry = entry.borrow();
        let listed_at = entry.read.as_ref().map(|(_, at)| *at);
        let change = change.filter(|change| listed_at.is_none_or(|at| change.at + LIST_LAGS_BY > at));
        let listed = find(&entry, content).map(|template| template.is_marketing);
        match (change.map(|change| change.is_marketing).or(listed), &entry.failure) {
            _ if is_worth_waiting(&entry) => Category::Awaited,
            (Some(true), _) => Category::Marketing,
            (Some(false), _) => Category::Other,
            (None, _) if entry.reading_since.is_some() => {
                Category::Unanswered("Meta is slow to list them".into())
            }
            (None, Some(failure)) if failure.is_passing() => Category::Unanswered(failure.to_string()),
            (None, _) => Category::Unlisted,
        }
    }

    /// By its category if that is known, and otherwise by its shape. It calls nobody.
    pub fn holds_login_code(&self, number: &str, content: &Value) -> bool {
        let listed = find(&self.0.watch(number).borrow(), content).map(|template| template.is_authentication);
        listed.unwrap_or_else(|| login_code::seems_to_be_in(content))
    }

    /// Calls nobody, so it can be used inside a transaction.
    pub fn text_of(&self, number: &str, content: &Value) -> Option<String> {
        find(&self.0.watch(number).borrow(), content)?.text_for(content)
    }
}

fn find<'a>(entry: &'a Entry<Vec<Template>>, content: &Value) -> Option<&'a Template> {
    entry.read.as_ref()?.0.iter().find(|template| template.is_named_by(content))
}

/// The latest changes of category, newest first.
pub struct Changes(Vec<(DateTime<Utc>, Value)>);

impl Changes {
    pub async fn read(mut conn: &Conn) -> QueryResult<Self> {
        use notices::{about_account, field, id, last_seen_at, payload, table};
        let changes = table.filter(about_account).filter(field.eq("template_category_update"));
        let latest = changes.order((last_seen_at.desc(), id.desc())).limit(CHANGES_READ);
        latest.select((last_seen_at, payload)).load(&mut conn).await.map(Self)
    }

    pub fn of(&self, content: &Value) -> Option<Change> {
        self.0.iter().find_map(|(at, notice)| {
            let change = Recategorised::read(notice).filter(|change| change.is_about(content))?;
            Some(Change { is_marketing: change.is_marketing, at: *at })
        })
    }
}

async fn read_and_report(graph: Graph, number: String) -> Result<Vec<Template>, Failure> {
    read(&graph, &number)
        .await
        .inspect_err(|failure| tracing::warn!(number, "cannot read the templates: {failure}"))
}

async fn read(graph: &Graph, number: &str) -> Result<Vec<Template>, Failure> {
    if let Some(account) = graph.number_health(number).await.ok().and_then(|health| health.account) {
        return graph.templates(&account).await;
    }
    for account in graph.accounts().await? {
        if graph.numbers(&account).await?.iter().any(|own| own.id == number) {
            return graph.templates(&account).await;
        }
    }
    tracing::warn!(number, "cannot read the templates: set WHATSAPP_ACCOUNT_ID to this number's account");
    Ok(Vec::new())
}
