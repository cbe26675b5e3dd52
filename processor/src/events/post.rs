//! One request to a destination, and what its answer means by Standard Webhooks.

use std::time::Duration;

use bustia_rules::destination_health::Sign;
use bustia_shared::stream::SIGNATURE_HEADER;
use chrono::{DateTime, Utc};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Response, StatusCode};

use super::destinations::Destination;
use super::signing;
use crate::http;

pub const TIMEOUT: Duration = Duration::from_secs(15);
/// For a 429 that names no time.
const USUAL_PAUSE: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub struct Refusal {
    pub sign: Sign,
    pub error: String,
}

/// `payload` is a JSON object. It was written before its sequence was known, so that is put in here.
pub async fn event(
    client: &Client,
    to: &Destination,
    id: &str,
    sequence: i64,
    payload: &str,
) -> Result<(), Refusal> {
    let body = payload.replacen('{', &format!("{{\"sequence\":{sequence},"), 1);
    let now = Utc::now();
    let previous = to.previous_secret.as_ref().filter(|_| to.previous_secret_until > Some(now));
    let signatures = [&to.secret]
        .into_iter()
        .chain(previous)
        .map(|secret| signing::sign(secret, id, now.timestamp(), &body));
    let signatures =
        signatures.collect::<Result<Vec<_>, _>>().map_err(|error| Refusal { sign: Sign::Failed, error })?;
    let request = (client.post(&to.url))
        .header("webhook-id", id)
        .header("webhook-timestamp", now.timestamp())
        .header("webhook-signature", signatures.join(" "));
    send(request.body(body)).await
}

/// As Meta sent it.
pub async fn webhook(
    client: &Client,
    to: &Destination,
    body: Vec<u8>,
    signature: Option<&str>,
) -> Result<(), Refusal> {
    send(client.post(&to.url).header(SIGNATURE_HEADER, signature.unwrap_or_default()).body(body)).await
}

async fn send(request: RequestBuilder) -> Result<(), Refusal> {
    let response =
        request.header(CONTENT_TYPE, "application/json").send().await.map_err(|error| Refusal {
            sign: if error.is_connect() { Sign::Unreachable } else { Sign::Failed },
            error: http::describe(error),
        })?;
    let status = response.status();
    let sign = match (status, retry_after(&response)) {
        _ if status.is_success() => return Ok(()),
        (StatusCode::GONE, _) => Sign::Gone,
        (_, Some(pause)) => Sign::AsksToWait(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)),
        (StatusCode::TOO_MANY_REQUESTS, None) => Sign::AsksToWait(USUAL_PAUSE),
        (_, None) => Sign::Failed,
    };
    Err(Refusal { sign, error: format!("answered {status}") })
}

/// The header holds seconds, or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until_date = || {
        Some((DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().unwrap_or_default())
    };
    text.parse().map(Duration::from_secs).ok().or_else(until_date)
}
