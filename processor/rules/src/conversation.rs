//! A lead's conversation with one business number, as the API and the events show it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

/// From a person's first message until their turn is told, however long they go on.
pub const LONGEST_TURN: Duration = Duration::from_secs(30);

pub const BOT: &str = "bot";
pub const HUMAN: &str = "human";

#[derive(Clone, Default, diesel::Queryable, Serialize, ToSchema)]
pub struct Conversation {
    /// The business number.
    pub phone_number_id: String,
    pub last_message_at: Option<DateTime<Utc>>,
    pub last_wamid: Option<String>,
    pub last_inbound_at: Option<DateTime<Utc>>,
    /// When the 24-hour window for free-form replies from this number closes, or closed.
    pub window_closes_at: Option<DateTime<Utc>>,
    /// `bot` or `human`. While it is `human` there are no turns.
    pub handled_by: String,
}
