//! What the API's handlers share: a route, and a body of JSON.

use actix_web::error::PayloadError;
use actix_web::{Resource, web};
use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::problem::Problem;
use super::query::GivenTime;

/// A route that answers any other method with 405.
pub fn only(method: &'static str, path: &str) -> Resource {
    web::resource(path)
        .default_service(web::to(move || async move { Err::<String, _>(Problem::WrongMethod(method)) }))
}

/// The name of the token that a request was let in with.
#[derive(Clone)]
pub struct TokenName(pub String);

pub type Body = Result<web::Bytes, actix_web::Error>;

/// Text is repaired as in a webhook, so that PostgreSQL can hold it.
pub fn json<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    let body = body.map_err(|error| match error.as_error() {
        Some(PayloadError::Incomplete(_)) => Problem::TooSlow,
        _ => Problem::TooLarge("the body is over 256 KiB".into()),
    })?;
    // Through a map, since serde would also take an array for a struct.
    let object = serde_json::from_str::<serde_json::Map<_, _>>(&bustia_whatsapp::repair(&body));
    let object = serde_json::Value::from(
        object.map_err(|error| Problem::Malformed(format!("the body is not a JSON object: {error}")))?,
    );
    serde_path_to_error::deserialize(object).map_err(|error| Problem::Malformed(error.to_string()))
}

/// PostgreSQL cannot hold NUL, so ingest stores U+FFFD, and a search must ask for the same.
pub fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// For `deserialize_with`, since chrono's own errors do not say what a time looks like.
pub fn optional_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<DateTime<Utc>>, D::Error> {
    Ok(Option::<GivenTime>::deserialize(deserializer)?.map(|GivenTime(time)| time))
}
