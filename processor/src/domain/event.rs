//! Outgoing events.

use serde::Serialize;

use super::party::{Key, PersonId};
use super::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    LeadCreated,
    LeadMerged,
    LeadSplit,
    LeadOptOutChanged,
    LeadErased,
    MessageReceived,
    MessageUpdated,
    MessageSent,
    MessageStatusChanged,
}

impl EventType {
    pub const ALL: [Self; 9] = [
        Self::LeadCreated,
        Self::LeadMerged,
        Self::LeadSplit,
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
            Self::LeadSplit => "lead.split",
            Self::LeadOptOutChanged => "lead.opt_out_changed",
            Self::LeadErased => "lead.erased",
            Self::MessageReceived => "message.received",
            Self::MessageUpdated => "message.updated",
            Self::MessageSent => "message.sent",
            Self::MessageStatusChanged => "message.status_changed",
        }
    }
}

/// What happened and to whom. The lead and the message are added as they stand at the commit.
pub struct Event<'a> {
    pub kind: EventType,
    pub at: Time,
    pub lead_id: Option<PersonId>,
    pub wamid: Option<&'a str>,
    /// The wamid is an edit, a revoke or a reaction, and the event is about its target.
    pub is_amendment: bool,
    pub party: Option<&'a Key>,
    pub particulars: Option<Particulars<'a>>,
}

/// What only one type of event has in its `data`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Particulars<'a> {
    Merge {
        merged_id: PersonId,
        merged_external_id: Option<&'a str>,
    },
    Split {
        split_id: PersonId,
        split_external_id: Option<&'a str>,
    },
    OptOut {
        marketing_opt_out: bool,
        phone: Option<&'a str>,
        user_id: Option<&'a str>,
    },
    GroupStatus {
        member: Member<'a>,
    },
    /// Its `lead` takes the place of the whole row.
    Erasure {
        lead: ErasedLead,
        merged_ids: Vec<PersonId>,
    },
}

#[derive(Serialize)]
pub struct Member<'a> {
    pub key: &'a Key,
    pub status: &'static str,
}

#[derive(Serialize)]
pub struct ErasedLead {
    pub id: PersonId,
    pub external_id: Option<String>,
}

impl Event<'_> {
    pub fn new(kind: EventType, at: Time) -> Self {
        Self { kind, at, lead_id: None, wamid: None, is_amendment: false, party: None, particulars: None }
    }
}
