//! The client for calls to other services.

use std::error::Error;
use std::time::Duration;

/// For every TLS client in the process, PostgreSQL's included.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but NATS's client already uses it")]
pub fn install_tls_provider() {
    rustls::crypto::ring::default_provider().install_default().ok();
}

/// It follows no redirect, since a request carries a token or a customer's words.
pub fn client(timeout: Duration) -> reqwest::Result<reqwest::Client> {
    let builder = || {
        reqwest::Client::builder()
            .user_agent(concat!("bustia/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5))
            .timeout(timeout)
    };
    // A host with no CA certificates then trusts nobody, which matters only once it calls an https:// URL.
    builder().build().or_else(|_| builder().tls_certs_only([]).build())
}

/// The cause of a failure without its URL, which may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
    root.map_or_else(String::new, ToString::to_string)
}

/// Succeeds only on a 2xx answer.
pub async fn expect_success(request: reqwest::RequestBuilder) -> Result<(), String> {
    let status = request.send().await.map_err(describe)?.status();
    if status.is_success() { Ok(()) } else { Err(format!("answered {status}")) }
}

pub fn parse_url(text: &str) -> Result<url::Url, &'static str> {
    url::Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("not an http:// or https:// URL")
}
