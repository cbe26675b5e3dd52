//! The two Graph API calls that fetch a file. The token goes only to Meta, or to the configured URL.

use std::time::Duration;

use bustia_whatsapp::json::Lenient;
use reqwest::{Response, StatusCode};
use secrecy::ExposeSecret;
use url::Url;

use super::{Failure, Graph};
use reqwest::multipart::{Form, Part};

pub const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(240);
const META_DOMAINS: [&str; 4] = ["facebook.com", "fbsbx.com", "fbcdn.net", "whatsapp.net"];
const MAX_REDIRECTS: usize = 3;

pub struct Located {
    pub url: Url,
    pub sha256: Option<String>,
    pub size: Option<u64>,
}

pub enum Download {
    Begun(Response),
    /// A URL lasts five minutes.
    StaleUrl,
    NotOnMetasHosts,
}

impl Graph {
    pub async fn locate(&self, media_id: &str) -> Result<Located, Failure> {
        let answer = self.get(&[media_id], &[]).await?;
        let url = answer.text("url").and_then(|url| url.parse().ok());
        Ok(Located {
            url: url.ok_or(Failure::NoAnswer("it has no URL".into()))?,
            sha256: answer.text("sha256"),
            size: answer.text("file_size").and_then(|size| size.parse().ok()),
        })
    }

    pub async fn download(&self, mut url: Url) -> Result<Download, Failure> {
        const STALE: [u16; 4] = [401, 403, 404, 410];
        for _ in 0..=MAX_REDIRECTS {
            if !may_see_token(&url, &self.settings.graph_url) {
                return Ok(Download::NotOnMetasHosts);
            }
            let request = self.client.get(url.clone()).timeout(DOWNLOAD_TIMEOUT);
            let response = request.bearer_auth(self.token()?.expose_secret()).send().await?;
            let location = response.headers().get("location").and_then(|to| url.join(to.to_str().ok()?).ok());
            match (response.status(), location) {
                (StatusCode::OK, _) => return Ok(Download::Begun(response)),
                (status, Some(next)) if status.is_redirection() => url = next,
                (status, _) if STALE.contains(&status.as_u16()) => return Ok(Download::StaleUrl),
                (status, _) => return Err(Failure::NoAnswer(format!("the download answered {status}"))),
            }
        }
        Err(Failure::NoAnswer("the download redirects too often".into()))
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

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Upload<'a> {
    pub body: reqwest::Body,
    pub length: Option<u64>,
    pub name: String,
    pub mime_type: &'a str,
}

impl Graph {
    /// Returns the id to send it by.
    pub async fn upload(&self, number: &str, file: Upload<'_>) -> Result<String, Failure> {
        let part = match file.length {
            Some(length) => Part::stream_with_length(file.body, length),
            None => Part::stream(file.body),
        };
        let form = Form::new()
            .text("messaging_product", "whatsapp")
            .text("type", file.mime_type.to_owned())
            .part("file", part.file_name(file.name).mime_str(file.mime_type)?);
        let request = self.client.post(self.url(&[number, "media"])).timeout(UPLOAD_TIMEOUT).multipart(form);
        let answer = self.call_once(request, number).await?;
        answer.text("id").ok_or(Failure::NoAnswer("it has no id".into()))
    }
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
