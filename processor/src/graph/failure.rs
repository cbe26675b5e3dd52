//! How a call to Meta fails. The text never holds a token or a URL.

use bustia_rules::meta_error::{self, Cause, Effect, Scope};
use bustia_whatsapp::error::MetaError;
use serde_json::Value;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// No connection was made, so Meta surely has not seen the request.
    #[error("cannot reach Meta: {0}")]
    Unreached(String),
    #[error("no usable answer from Meta: {0}")]
    NoAnswer(String),
    #[error("{0}; put the app's current secret in WHATSAPP_APP_SECRET, wherever WHATSAPP_GRAPH_TOKEN is set")]
    NoProof(String),
    #[error("{}", error.reason)]
    Refused { http_status: u16, error: MetaError },
}

impl Failure {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Unreached(_) => Effect { scope: Scope::Number, cause: Cause::Passing },
            Self::NoProof(_) => Effect { scope: Scope::Token, cause: Cause::NeedsOperator },
            Self::NoAnswer(_) => Effect { scope: Scope::Send, cause: Cause::Unclear },
            Self::Refused { http_status, error } => {
                meta_error::of_answer(*http_status, error.code, error.subcode)
            }
        }
    }

    pub fn code(&self) -> Option<i32> {
        if let Self::Refused { error, .. } = self { error.code } else { None }
    }

    /// Whether asking again might get another answer, with nothing mended.
    pub fn is_passing(&self) -> bool {
        !matches!(self.effect().cause, Cause::NeedsOperator | Cause::Final)
    }

    /// Meta quotes a token that it cannot parse, so that is taken out.
    pub(super) fn refusal(status: reqwest::StatusCode, answer: &Value, token: &str) -> Self {
        let mut error = MetaError::read(answer.get("error").unwrap_or(&Value::Null));
        error.reason = match error.reason.as_str() {
            "" => format!("Meta answered {status}"),
            reason => token
                .split('|')
                .filter(|part| is_worth_hiding(part))
                .fold(reason.to_owned(), |text, part| text.replace(part, "…")),
        };
        Self::Refused { http_status: status.as_u16(), error }
    }

    pub(super) fn no_token(reason: impl ToString) -> Self {
        let error =
            MetaError { code: Some(meta_error::BAD_TOKEN), subcode: None, reason: reason.to_string() };
        Self::Refused { http_status: 401, error }
    }
}

/// A real token is far longer. A placeholder such as `token` would be cut out of ordinary words.
fn is_worth_hiding(secret: &str) -> bool {
    secret.len() >= 12
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let is_unreached = error.is_connect() || error.is_builder();
        let cause = crate::http::describe(error);
        if is_unreached { Self::Unreached(cause) } else { Self::NoAnswer(cause) }
    }
}
