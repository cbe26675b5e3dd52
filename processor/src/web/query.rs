//! A query string, whose errors name the parameter and what it takes.

use std::future::{Ready, ready};
use std::ops::Deref;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use chrono::{DateTime, Utc};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use super::paging::storable;
use super::problem::Problem;

pub struct Query<T>(T);

impl<T: DeserializeOwned> FromRequest for Query<T> {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let pairs = serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(
            request.query_string().as_bytes(),
        ));
        ready(
            serde_path_to_error::deserialize(pairs)
                .map(Self)
                .map_err(|error| Problem::Malformed(error.to_string())),
        )
    }
}

impl<T> Deref for Query<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// A time as the API or an event prints it.
#[derive(Clone, Copy)]
pub struct GivenTime(pub DateTime<Utc>);

impl<'de> Deserialize<'de> for GivenTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The `+` of an offset that was not escaped has become a space.
        let text = String::deserialize(deserializer)?;
        let time = text.parse().or_else(|error| match text.rsplit_once(' ') {
            Some((time, offset)) => format!("{time}+{offset}").parse(),
            None => Err(error),
        });
        time.map(|time| Self(storable(time)))
            .map_err(|_| D::Error::custom("it takes a time such as 2026-06-01T09:30:00Z"))
    }
}
