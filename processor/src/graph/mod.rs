//! The only way to Meta's Graph API. Ingest never comes through here.

mod failure;
pub mod media;
pub mod messages;
mod proof;
pub mod settings;
pub mod setup;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bustia_whatsapp::json::Lenient;
use reqwest::{RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

pub use self::failure::Failure;
use self::proof::ProvingSecret;
use self::settings::GraphSettings;

pub const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 4 * 1024 * 1024;
/// An account has at most 6,000 templates.
const MAX_PAGES: usize = 100;

#[derive(Clone)]
pub struct Graph {
    pub settings: GraphSettings,
    client: reqwest::Client,
    proving_secret: ProvingSecret,
}

impl Graph {
    pub fn new(settings: &GraphSettings) -> anyhow::Result<Self> {
        Ok(Self {
            settings: settings.clone(),
            client: crate::http::client(TIMEOUT)?,
            proving_secret: ProvingSecret::default(),
        })
    }

    /// None if no token is set.
    pub fn with_token(settings: &GraphSettings) -> anyhow::Result<Option<Self>> {
        settings.token.optional()?.map(|_| Self::new(settings)).transpose()
    }

    /// Read each time, so that a new token in the file needs no restart.
    fn token(&self) -> Result<SecretString, Failure> {
        self.settings.token.required().map_err(Failure::no_token)
    }

    /// Each part is escaped, so no id can name another path.
    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.settings.graph_url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value, Failure> {
        self.call_proving(|| self.client.get(self.url(path)).query(query)).await
    }

    async fn post(&self, path: &[&str], body: &Value) -> Result<Value, Failure> {
        self.call_proving(|| self.client.post(self.url(path)).json(body)).await
    }

    /// Follows the cursor and not Meta's `next` URL, so the token goes nowhere else.
    async fn list(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Vec<Value>, Failure> {
        let (mut all, mut after) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let cursor = after.as_deref().map(|after| ("after", after));
            let page = self.get(path, &[query, cursor.as_slice()].concat()).await?;
            all.extend_from_slice(page.list("data"));
            after = page.at("paging").text("next").and(page.at("paging").at("cursors").text("after"));
            if after.is_none() {
                return Ok(all);
            }
        }
        Err(Failure::NoAnswer(format!("the list has over {MAX_PAGES} pages")))
    }
}

async fn call(request: RequestBuilder, token: &SecretString) -> Result<Value, Failure> {
    let response = request.bearer_auth(token.expose_secret()).send().await?;
    match (response.status(), read_json(response).await?) {
        (status, answer) if status.is_success() && answer.is_object() => Ok(answer),
        (status, _) if status.is_success() => Err(Failure::NoAnswer("it is not JSON".into())),
        (status, answer) => Err(Failure::refusal(status, &answer, token.expose_secret())),
    }
}

/// Null if it is not JSON. Text is repaired as in a webhook, so that PostgreSQL can hold it.
async fn read_json(mut response: Response) -> Result<Value, Failure> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await?.filter(|_| bytes.len() < MAX_ANSWER_BYTES) {
        bytes.extend_from_slice(&chunk);
    }
    Ok(serde_json::from_str(&bustia_whatsapp::repair(&bytes)).unwrap_or_default())
}
