//! Errors, as `application/problem+json` (RFC 9457).

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use serde::Serialize;
use utoipa::ToSchema;

use super::scope::Scope;
use crate::journal::Unshipped;
use crate::postgres::fault::Fault;
use crate::refusal::Refused;

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Malformed(String),
    #[error("send BUSTIA_API_TOKEN, or one from `tokens add`, as a bearer token")]
    Unauthorized,
    #[error("this token lacks the scope {0}")]
    Forbidden(Scope),
    #[error("{0}")]
    Gone(String),
    #[error("{0}")]
    NotFound(&'static str),
    #[error("this path takes only {0}")]
    WrongMethod(&'static str),
    #[error("{0}")]
    Conflict(&'static str),
    #[error("{0}")]
    TooLarge(String),
    #[error("the body did not arrive in time")]
    TooSlow,
    #[error("{0}")]
    Unusable(String),
    #[error("the database, NATS or the media store is unavailable; try again")]
    Unavailable,
    #[error("{0}")]
    NotCurrent(String),
    #[error("another transaction has the lead locked; try again")]
    Locked,
    #[error("{0}")]
    Meta(String),
}

#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemBody {
    title: &'static str,
    status: u16,
    detail: String,
}

impl Problem {
    pub const NO_ROUTE: Self = Self::NotFound("there is no such route; /openapi.json lists them");
    pub const NO_LEAD: Self = Self::NotFound("there is no such lead");
    pub const NO_MESSAGE: Self = Self::NotFound("there is no message with that wamid");
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::Gone(_) => StatusCode::GONE,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::WrongMethod(_) => StatusCode::METHOD_NOT_ALLOWED,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unusable(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Meta(_) => StatusCode::BAD_GATEWAY,
            Self::Unavailable | Self::NotCurrent(_) | Self::Locked => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn error_response(&self) -> HttpResponse {
        let status = self.status_code();
        let mut response = HttpResponse::build(status);
        match self {
            Self::Unauthorized => response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            Self::WrongMethod(allowed) => response.insert_header((header::ALLOW, *allowed)),
            _ => &mut response,
        };
        let body = ProblemBody {
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: self.to_string(),
        };
        response.content_type("application/problem+json").json(body)
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(Refused::NoSuchLead(_)) => return Self::NO_LEAD,
            Some(Refused::NoSuchMessage) => return Self::NO_MESSAGE,
            Some(cause @ Refused::NoSuchOther(_)) => return Self::Unusable(cause.to_string()),
            Some(Refused::Conflict(cause)) => return Self::Conflict(cause),
            Some(Refused::Unusable(cause)) => return Self::Unusable((*cause).into()),
            None => {}
        }
        match Fault::of(&error) {
            Some(fault) if fault.blames_data() => return Self::Unusable(fault.to_string()),
            Some(fault) if fault.is_lock_wait() => return Self::Locked,
            _ => {}
        }
        tracing::warn!("answering 503: {error:#}");
        Self::Unavailable
    }
}

impl From<Unshipped> for Problem {
    fn from(error: Unshipped) -> Self {
        match error {
            Unshipped::TurnedAway(_) => {
                Self::Conflict("the stream serves another database; see `bustia-processor take-over`")
            }
            Unshipped::Behind => Self::NotCurrent(error.to_string()),
            Unshipped::NatsDown(_) | Unshipped::Failed(_) => anyhow::Error::from(error).into(),
        }
    }
}

impl From<diesel::result::Error> for Problem {
    fn from(error: diesel::result::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}
