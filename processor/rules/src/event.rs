//! Outgoing events.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};
use utoipa::ToSchema;

use crate::conversation::Conversation;
use crate::digest::Digest;
use crate::item::Item;
use crate::party::{Key, PersonId};
use crate::send::SendInfo;
use crate::time::Time;

/// The one type of a destination that gets Meta's own webhooks.
pub const FORWARDED: &str = "meta.webhook";

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
pub enum EventType {
    #[strum(serialize = "lead.created")]
    LeadCreated,
    #[strum(serialize = "lead.updated")]
    LeadUpdated,
    #[strum(serialize = "lead.merged")]
    LeadMerged,
    #[strum(serialize = "lead.split")]
    LeadSplit,
    #[strum(serialize = "lead.opt_out_changed")]
    LeadOptOutChanged,
    #[strum(serialize = "lead.erased")]
    LeadErased,
    #[strum(serialize = "message.received")]
    MessageReceived,
    #[strum(serialize = "message.updated")]
    MessageUpdated,
    #[strum(serialize = "message.sent")]
    MessageSent,
    #[strum(serialize = "message.status_changed")]
    MessageStatusChanged,
    #[strum(serialize = "media.stored")]
    MediaStored,
    #[strum(serialize = "media.failed")]
    MediaFailed,
    #[strum(serialize = "notice.received")]
    NoticeReceived,
    #[strum(serialize = "send.failed")]
    SendFailed,
    #[strum(serialize = "send.unknown")]
    SendUnknown,
    #[strum(serialize = "conversation.updated")]
    ConversationUpdated,
    #[strum(serialize = "turn.ready")]
    TurnReady,
}

impl EventType {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What a destination gets if it names none. A turn repeats what other events have told, so it must be asked for.
    pub fn usual() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|kind| *kind != Self::TurnReady)
    }

    pub fn shows_a_message(self) -> bool {
        self.name().starts_with("message.") || self.name().starts_with("media.")
    }

    pub fn is_among(self, names: &[String]) -> bool {
        names.iter().any(|name| name == self.name())
    }
}

/// What happened and to whom. The lead and the message are added as they stand at the commit.
pub struct Event<'a> {
    pub kind: EventType,
    pub at: Time,
    /// The item that it comes from, whose arrival gives it its place among its person's events.
    pub cause: Option<&'a Item>,
    pub lead_id: Option<PersonId>,
    pub wamid: Option<&'a str>,
    /// The wamid is an edit, a revoke or a reaction, and the event is about its target.
    pub is_amendment: bool,
    pub party: Option<&'a Key>,
    /// Tells apart the events of one type about one message: its status, or the rank of its content.
    pub version: i16,
    pub particulars: Option<Particulars<'a>>,
}

/// What only one type of event has in its `data`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Particulars<'a> {
    Update {
        changed: BTreeSet<String>,
    },
    Merge(Merge<'a>),
    Split(Split<'a>),
    OptOut(OptOut<'a>),
    GroupStatus {
        member: Member<'a>,
    },
    Media {
        media: MediaInfo,
    },
    Notice {
        notice: ReceivedNotice<'a>,
    },
    Send {
        send: Box<SendInfo>,
    },
    Conversation {
        conversation: Conversation,
    },
    /// The lists hold messages as the API shows them.
    Turn {
        conversation: Conversation,
        messages: Value,
        history: Value,
    },
    /// Its `lead` takes the place of the whole row.
    Erasure(Farewell),
}

#[derive(Serialize, ToSchema)]
pub struct Merge<'a> {
    #[schema(value_type = i64)]
    pub merged_id: PersonId,
    pub merged_external_id: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
pub struct Split<'a> {
    #[schema(value_type = i64)]
    pub split_id: PersonId,
    pub split_external_id: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
pub struct OptOut<'a> {
    pub marketing_opt_out: bool,
    pub phone: Option<&'a str>,
    pub user_id: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
pub struct Member<'a> {
    #[schema(value_type = String)]
    pub key: &'a Key,
    pub status: &'static str,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct MediaInfo {
    /// Its place among the message's files, from 0. Only a reply to a flow has several.
    pub position: i16,
    /// `pending`, `stored` or `failed`. A stored file is at `/v1/messages/{wamid}/media`.
    pub state: String,
    pub mime_type: Option<String>,
    pub filename: Option<String>,
    pub size: Option<i64>,
    pub sha256: Option<String>,
    pub last_error: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ReceivedNotice<'a> {
    pub id: i64,
    pub field: &'a str,
    pub kind: Option<&'a str>,
    pub account_id: Option<&'a str>,
    pub phone_number_id: Option<&'a str>,
    pub occurred_at: DateTime<Utc>,
    pub payload: Value,
}

#[derive(Serialize, ToSchema)]
pub struct Farewell {
    pub lead: ErasedLead,
    #[schema(value_type = Vec<i64>)]
    pub merged_ids: Vec<PersonId>,
}

#[derive(Serialize, ToSchema)]
pub struct ErasedLead {
    #[schema(value_type = i64)]
    pub id: PersonId,
    pub external_id: Option<String>,
}

impl Event<'_> {
    pub fn new(kind: EventType, at: Time) -> Self {
        Self {
            kind,
            at,
            cause: None,
            lead_id: None,
            wamid: None,
            is_amendment: false,
            party: None,
            version: 0,
            particulars: None,
        }
    }

    /// What a webhook gives has the same id however often, and in whatever batch, it is stored. The rest is kept in
    /// the journal with its id.
    pub fn id(&self) -> serde_json::Result<String> {
        let name = self.kind.name();
        match (self.cause, &self.particulars) {
            (Some(item), Some(Particulars::Notice { .. })) => id_of(&(name, item.own_name())),
            (Some(item), Some(Particulars::OptOut(choice))) => {
                id_of(&(name, item.keys.first(), item.at, choice.marketing_opt_out))
            }
            (Some(_), _) if self.wamid.is_some() => {
                id_of(&(name, self.wamid, self.version, &self.particulars))
            }
            _ => Ok(new_id()),
        }
    }

    /// For an event that an operator has told again. It differs from the first, and is the same in every replay.
    pub fn replayed_id(&self) -> serde_json::Result<String> {
        id_of(&(self.kind.name(), self.at, self.lead_id, self.wamid, &self.particulars))
    }
}

fn id_of(told: &impl Serialize) -> serde_json::Result<String> {
    Ok(format!("evt_{}", hex::encode(Digest::of(&[&serde_json::to_vec(told)?]).0.split_at(16).0)))
}

pub fn new_id() -> String {
    format!("evt_{}", hex::encode(rand::random::<[u8; 16]>()))
}
