//! The rules of sending: a send's id, how it rides in the callback data, and what is checked before a call.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::digest::Digest;
use crate::meta_error::{OPTED_OUT, WINDOW_CLOSED};
use crate::party::{Key, Party, PersonId, is_user_id};
use crate::phone::Phone;

pub const CALLBACK_MEMBER: &str = "biz_opaque_callback_data";
pub const MAX_CALLBACK_CHARS: usize = 512;
const ID_PREFIX: &str = "snd_";
const ID_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Queued,
    Accepted,
    Unknown,
    Failed,
    Cancelled,
}

impl State {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A send as the API and the events show it.
#[derive(Clone, Default, diesel::Queryable, Serialize, ToSchema)]
#[schema(as = Send)]
pub struct SendInfo {
    pub id: String,
    /// `queued`, `accepted`, `unknown`, `failed` or `cancelled`.
    pub state: String,
    #[schema(value_type = Option<i64>)]
    pub lead_id: Option<PersonId>,
    pub recipient: Option<String>,
    pub phone_number_id: Option<String>,
    /// Null for a send that a restore forgot.
    pub content: Option<Value>,
    pub wamid: Option<String>,
    pub error_code: Option<i32>,
    /// Why it failed, is unknown, was put back in the queue, or is held by Meta.
    pub reason: Option<String>,
    pub created_at: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
    pub called_at: Option<DateTime<Utc>>,
    /// Who asked for it.
    pub author: Option<String>,
}

/// It follows from the key alone, so a database that has forgotten a send still knows it by its key.
pub fn id_for(idempotency_key: &[u8]) -> String {
    [ID_PREFIX, &hex::encode(Digest::of(&[idempotency_key]).0.split_at(ID_BYTES).0)].concat()
}

/// One call of one send. Meta can report a refusal twice, in its answer and as a status, and by then the next call
/// may have been made.
#[derive(Clone, Debug, PartialEq)]
pub struct Tag {
    pub send_id: String,
    /// Counted from 1.
    pub call: i32,
}

/// The callback data that goes to Meta. The caller's own follows the tag if both fit; the message has it either way.
pub fn tagged(Tag { send_id, call }: &Tag, own: Option<&str>) -> String {
    let tag = if *call > 1 { format!("{send_id}.{call}") } else { send_id.clone() };
    let both =
        own.map(|own| format!("{tag}:{own}")).filter(|both| both.chars().count() <= MAX_CALLBACK_CHARS);
    both.unwrap_or(tag)
}

/// The tag, if the send was one of ours, and the caller's own data.
pub fn untagged(data: &str) -> (Option<Tag>, Option<&str>) {
    let (tag, own) = data.split_once(':').map_or((data, None), |(tag, own)| (tag, Some(own)));
    let (id, call) = tag.split_once('.').unwrap_or((tag, "1"));
    let is_id =
        |digits: &str| digits.len() == 2 * ID_BYTES && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    match call.parse() {
        Ok(call) if id.strip_prefix(ID_PREFIX).is_some_and(is_id) => {
            (Some(Tag { send_id: id.to_owned(), call }), own.filter(|own| !own.is_empty()))
        }
        _ => (None, Some(data)),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Phone(Phone),
    User(String),
    Group(String),
}

impl Address {
    /// The reverse of [`Self::text`]. A group's id can look like anything, so only the content tells that it is one.
    pub fn parse(text: &str, content: &Value) -> Option<Self> {
        if is_for_group(content) {
            return Some(Self::Group(text.into()));
        }
        if is_user_id(text) { Some(Self::User(text.into())) } else { Phone::parse(text).map(Self::Phone) }
    }

    /// A lead's phone while it is still theirs, else their user id. `held` has the latest user id first.
    pub fn of_lead(phone: Option<&str>, held: &[Key]) -> Option<Self> {
        let phone = phone.and_then(Phone::parse).filter(|phone| held.contains(&Key::phone(phone)));
        phone.map(Self::Phone).or_else(|| held.iter().find_map(Key::user_id).map(|id| Self::User(id.into())))
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Phone(phone) => phone.digits(),
            Self::User(id) | Self::Group(id) => id,
        }
    }

    pub fn key(&self) -> Key {
        match self {
            Self::Phone(phone) => Key::phone(phone),
            Self::User(id) => Key::user(id),
            // No identity has it. It only gives the group an order and a pace of its own.
            Self::Group(id) => Key(format!("group:{id}")),
        }
    }

    pub fn party(&self) -> Party {
        match self {
            Self::Phone(phone) => Party { phone: Some(phone.clone()), ..Party::default() },
            Self::User(_) => self.key().into(),
            Self::Group(_) => Party::default(),
        }
    }

    /// The member of Meta's request, and its value. Without the `+`, Meta adds the business's own country code.
    pub fn for_meta(&self) -> (&'static str, String) {
        match self {
            Self::Phone(phone) => ("to", format!("+{}", phone.digits())),
            Self::User(id) => ("recipient", id.clone()),
            Self::Group(id) => ("to", id.clone()),
        }
    }
}

pub fn is_for_group(content: &Value) -> bool {
    content.get("recipient_type").is_some_and(|kind| kind == "group")
}

/// What is true of a recipient just before the call.
pub struct Standing {
    pub address: Option<Address>,
    pub is_erased: bool,
    pub is_window_open: bool,
    pub is_opted_out: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    FreeForm,
    Marketing,
    OtherTemplate,
    /// Meta makes a template of it, so it needs no window.
    Direct {
        is_marketing: bool,
    },
    /// Meta does not list it, or would not say.
    UnlistedTemplate,
}

/// Why a send must not go. Where Meta has a code for the same thing, it has that code.
#[derive(Debug, PartialEq)]
pub struct Objection {
    pub code: Option<i32>,
    pub reason: &'static str,
}

impl Standing {
    pub fn allows(&self, kind: Kind) -> Result<&Address, Objection> {
        let object = |code, reason| Err(Objection { code, reason });
        match (&self.address, kind) {
            _ if self.is_erased => object(None, "the person was erased"),
            (None, _) => object(None, "the lead has no phone and no user id"),
            // Only Meta knows whether a group's window is open.
            (Some(group @ Address::Group(_)), _) => Ok(group),
            (_, Kind::FreeForm) if !self.is_window_open => object(
                Some(WINDOW_CLOSED),
                "the 24-hour window is closed for this business number; send a template",
            ),
            (_, Kind::Marketing | Kind::Direct { is_marketing: true }) if self.is_opted_out => {
                object(Some(OPTED_OUT), "the person has opted out of marketing")
            }
            (_, Kind::UnlistedTemplate) if self.is_opted_out => object(
                Some(OPTED_OUT),
                "the person has opted out of marketing, and the template's category could not be read",
            ),
            (Some(address), _) => Ok(address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_callers_data_reads_back_whatever_it_looks_like() {
        let id = id_for(b"key");
        let tag = |call| Tag { send_id: id.clone(), call };
        for own in ["spring", "a:b", &id, &format!("{id}:x")] {
            for tag in [tag(1), tag(12)] {
                assert_eq!(untagged(&tagged(&tag, Some(own))), (Some(tag), Some(own)));
            }
        }
        assert_eq!(tagged(&tag(1), Some(&"é".repeat(MAX_CALLBACK_CHARS))), id);
        assert_eq!(untagged("snd_1:other tool"), (None, Some("snd_1:other tool")));
    }

    #[test]
    fn a_lead_who_gave_up_their_phone_is_reached_by_user_id() {
        let user = Key::user("ES.7");
        let both = [user.clone(), Key("phone:34600000001".into())];
        assert_eq!(
            Address::of_lead(Some("34600000001"), &both).unwrap().for_meta(),
            ("to", "+34600000001".into())
        );
        assert_eq!(
            Address::of_lead(Some("34600000001"), &[user]).unwrap().for_meta(),
            ("recipient", "ES.7".into())
        );
        assert_eq!(Address::of_lead(Some("34600000001"), &[]), None);
    }
}
