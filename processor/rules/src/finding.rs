//! One thing that a check of the set-up at Meta has found.

use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize)]
pub struct Finding {
    pub check: Check,
    pub outcome: Outcome,
    pub detail: String,
    /// Empty if all is well.
    pub remedy: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Secret,
    /// Whether webhooks come here: the callback URL, the subscriptions and the overrides.
    Webhook,
    Token,
    Number,
    /// A number's rating, where it is low.
    Quality,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    Warning,
    Fault,
    /// A setting that it needs was not given.
    Skipped,
    /// Meta did not say.
    Unanswered,
}

impl Check {
    pub fn ok(self, detail: impl Into<String>) -> Finding {
        self.found(Outcome::Ok, detail, "")
    }

    pub fn found(self, outcome: Outcome, detail: impl Into<String>, remedy: impl Into<String>) -> Finding {
        Finding { check: self, outcome, detail: detail.into(), remedy: remedy.into() }
    }
}

impl Outcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Fault => "fault",
            Self::Skipped => "skipped",
            Self::Unanswered => "no answer",
        }
    }
}
