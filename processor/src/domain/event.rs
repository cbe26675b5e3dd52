//! Outgoing events.

use serde_json::Value;

use super::party::Key;
use super::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    LeadCreated,
    LeadMerged,
    LeadOptOutChanged,
    LeadErased,
    MessageReceived,
    MessageUpdated,
    MessageSent,
    MessageStatusChanged,
}

impl EventType {
    pub const ALL: [Self; 8] = [
        Self::LeadCreated,
        Self::LeadMerged,
        Self::LeadOptOutChanged,
        Self::LeadErased,
        Self::MessageReceived,
        Self::MessageUpdated,
        Self::MessageSent,
        Self::MessageStatusChanged,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::LeadCreated => "lead.created",
            Self::LeadMerged => "lead.merged",
            Self::LeadOptOutChanged => "lead.opt_out_changed",
            Self::LeadErased => "lead.erased",
            Self::MessageReceived => "message.received",
            Self::MessageUpdated => "message.updated",
            Self::MessageSent => "message.sent",
            Self::MessageStatusChanged => "message.status_changed",
        }
    }
}

/// What happened and to whom. The outbox adds the lead and the message as they then stand.
pub struct Event<'a> {
    pub kind: EventType,
    pub at: Time,
    pub lead_id: Option<i64>,
    pub wamid: Option<&'a str>,
    /// The wamid is an edit, a revoke or a reaction, and the event is about its target.
    pub is_amendment: bool,
    pub party: Option<&'a Key>,
    /// More members for `data`.
    pub extra: Option<Value>,
}

impl Event<'_> {
    pub fn new(kind: EventType, at: Time) -> Self {
        Self { kind, at, lead_id: None, wamid: None, is_amendment: false, party: None, extra: None }
    }
}
