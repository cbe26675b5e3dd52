//! Why a request or a command is not carried out, when the fault is the caller's.

use bustia_rules::party::PersonId;

#[derive(Debug, thiserror::Error)]
pub enum Refused {
    #[error("there is no lead {0}")]
    NoSuchLead(PersonId),
    #[error("there is no lead {0} to merge")]
    NoSuchOther(PersonId),
    #[error("no message with content has that wamid")]
    NoSuchMessage,
    /// A value in it cannot be used.
    #[error("{0}")]
    Unusable(&'static str),
    /// It contradicts what is stored.
    #[error("{0}")]
    Conflict(&'static str),
}
