//! The two Graph API calls that fetch a file. The token goes only to Meta, or to the configured URL.

use std::time::Duration;

use reqwest::{Response, StatusCode};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::GraphToken;
use super::copy::Failure;
use crate::http;

pub const TIMEOUT: Duration = Duration::from_secs(240);
const META_DOMAINS: [&str; 4] = ["facebook.com", "fbsbx.com", "fbcdn.net", "whatsapp.net"];
const MAX_REDIRECTS: usize = 3;
const MAX_ANSWER_BYTES: usize = 64 * 1024;
const EXPIRED_TOKEN: i64 = 190;

pub struct Graph {
    base: Url,
    token: GraphToken,
    client: reqwest::Client,
}

pub struct Located {
    pub url: Url,
    pub sha256: Option<String>,
    pub size: Option<u64>,
}

impl Graph {
    pub fn new(base: Url, token: GraphToken) -> anyhow::Result<Self> {
        Ok(Self { base, token, client: http::client(TIMEOUT)? })
    }

    pub async fn locate(&self, media_id: &str) -> Result<Located, Failure> {
        if !media_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(Failure::GiveUp("the media id is malformed".into()));
        }
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{media_id}", self.base.path().trim_end_matches('/')));
        let response = self.get(url).await?;
        let status = response.status();
        let answer = read_json(response).await?;
        if status == StatusCode::UNAUTHORIZED
            || answer.pointer("/error/code").and_then(Value::as_i64) == Some(EXPIRED_TOKEN)
        {
            return Err(Failure::TokenRefused);
        }
        let text = |name| answer.get(name).and_then(Value::as_str);
        Ok(Located {
            url: text("url")
                .and_then(|url| url.parse().ok())
                .ok_or(Failure::Retry(format!("the Graph API answered {status} with no URL")))?,
            sha256: text("sha256").map(str::to_owned),
            size: answer.get("file_size").and_then(Value::as_u64).or_else(|| text("file_size")?.parse().ok()),
        })
    }

    pub async fn download(&self, mut url: Url) -> Result<Response, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get(url.clone()).await?;
            let location = response.headers().get("location").and_then(|to| url.join(to.to_str().ok()?).ok());
            match (response.status(), location) {
                (StatusCode::OK, _) => return Ok(response),
                (status, Some(next)) if status.is_redirection() => url = next,
                (
                    StatusCode::NOT_FOUND
                    | StatusCode::FORBIDDEN
                    | StatusCode::UNAUTHORIZED
                    | StatusCode::GONE,
                    _,
                ) => return Err(Failure::StaleUrl),
                (status, _) => return Err(Failure::Retry(format!("the download answered {status}"))),
            }
        }
        Err(Failure::Retry("the download redirects too often".into()))
    }

    async fn get(&self, url: Url) -> Result<Response, Failure> {
        if !may_see_token(&url, &self.base) {
            return Err(Failure::GiveUp("the file's URL is not on one of Meta's hosts".into()));
        }
        // Read each time, so that a new token in the file needs no restart.
        let token = self.token.required().map_err(|_| Failure::TokenRefused)?;
        self.client.get(url).bearer_auth(token.expose_secret()).send().await.map_err(Failure::from)
    }
}

fn may_see_token(url: &Url, base: &Url) -> bool {
    let is_within = |host: &str, domain| {
        host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let is_meta =
        url.domain().is_some_and(|host| META_DOMAINS.into_iter().any(|domain| is_within(host, domain)));
    url.origin() == base.origin() || (url.scheme() == "https" && is_meta)
}

async fn read_json(mut response: Response) -> Result<Value, Failure> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await?.filter(|_| bytes.len() < MAX_ANSWER_BYTES) {
        bytes.extend_from_slice(&chunk);
    }
    Ok(serde_json::from_slice(&bytes).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_is_for_meta_over_https_and_for_the_configured_origin() {
        let base = "http://127.0.0.1:9000/v23.0".parse().unwrap();
        for (url, is_allowed) in [
            ("https://lookaside.fbsbx.com/file", true),
            ("http://127.0.0.1:9000/file", true),
            ("http://lookaside.fbsbx.com/file", false),
            ("http://127.0.0.1:9001/file", false),
            ("https://notfbsbx.com/file", false),
            ("https://fbsbx.com.example/file", false),
            ("https://fbsbx.com@files.example/file", false),
        ] {
            assert_eq!(may_see_token(&url.parse().unwrap(), &base), is_allowed, "{url}");
        }
    }
}
