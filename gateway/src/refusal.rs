//! Every reason for not answering 200. Meta retries them all.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("X-Hub-Signature-256 is missing or malformed")]
    Unsigned,
    #[error("the signature matches no app secret")]
    WrongSignature,
    #[error("the body is over 3.5 MiB")]
    TooLarge,
    #[error("the body did not arrive whole and in time")]
    Incomplete,
    /// The cause is for the log, not for the caller.
    #[error("not stored; send it again")]
    Unavailable(String),
}

impl Refusal {
    pub fn response(&self) -> HttpResponse {
        let status = match self {
            Self::Unsigned | Self::WrongSignature => StatusCode::UNAUTHORIZED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Incomplete => StatusCode::REQUEST_TIMEOUT,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        HttpResponse::build(status).content_type("text/plain").body(format!("{self}\n"))
    }
}
