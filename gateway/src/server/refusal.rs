//! Every reason for not answering 200. Meta retries them all.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("X-Hub-Signature-256 is missing or malformed")]
    Unsigned(Sender),
    #[error("the signature matches no app secret")]
    WrongSignature,
    #[error("the body is over 3.5 MiB")]
    TooLarge,
    #[error("the body did not arrive whole and in time")]
    Incomplete(Sender),
    /// The cause is for the log, not for the caller.
    #[error("not stored; send it again")]
    Unavailable(String),
}

/// A guess at who sent a body that is not verified. It only decides what raises an alarm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sender {
    LikeMeta,
    Stranger,
}

impl Sender {
    /// Every webhook names its object at one end of the body. A scanner's requests do not.
    pub fn of(body: &[u8]) -> Self {
        const OBJECT: &[u8] = b"whatsapp_business_account";
        const END_BYTES: usize = 256;
        let mut ends = body.chunks(END_BYTES).take(1).chain(body.rchunks(END_BYTES).take(1));
        let names_it = |end: &[u8]| end.windows(OBJECT.len()).any(|window| window == OBJECT);
        if ends.any(names_it) { Self::LikeMeta } else { Self::Stranger }
    }
}

impl Refusal {
    pub fn response(&self) -> HttpResponse {
        let status = match self {
            Self::Unsigned(_) | Self::WrongSignature => StatusCode::UNAUTHORIZED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Incomplete(_) => StatusCode::REQUEST_TIMEOUT,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        HttpResponse::build(status).content_type("text/plain").body(format!("{self}\n"))
    }
}
