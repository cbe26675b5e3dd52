//! The other side of a conversation, as one item names them.

use diesel::deserialize::FromSqlRow;
use diesel::expression::AsExpression;
use serde::{Deserialize, Serialize};

use crate::phone::Phone;
use crate::renumbering;

/// One identity. `user:` sorts after `phone:`, so the greatest key is the one least likely to change hands.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, AsExpression, FromSqlRow,
)]
#[diesel(sql_type = diesel::sql_types::Text)]
pub struct Key(pub String);

/// Shared by the identities of one person. Once they have a lead, it is the lead's id.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    AsExpression,
    FromSqlRow,
)]
#[diesel(sql_type = diesel::sql_types::BigInt)]
pub struct PersonId(pub i64);

impl std::fmt::Display for PersonId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Key {
    pub fn phone(phone: &Phone) -> Self {
        Self(["phone:", &phone.key_digits()].concat())
    }

    pub fn user(id: &str) -> Self {
        Self(["user:", id].concat())
    }

    pub fn is_phone(&self) -> bool {
        self.0.starts_with("phone:")
    }

    pub fn as_phone(&self) -> Option<Phone> {
        Phone::parse(self.0.strip_prefix("phone:")?)
    }

    /// Itself, and the key that its other spelling had before the two were one. Erasures that were recorded
    /// then hold only a hash of that, which no migration can rewrite.
    pub fn past_and_present(&self) -> impl Iterator<Item = Self> {
        let past = self.0.strip_prefix("phone:").and_then(renumbering::new_form);
        [self.clone()].into_iter().chain(past.map(|digits| Self(["phone:", &digits].concat())))
    }

    pub fn user_id(&self) -> Option<&str> {
        self.0.strip_prefix("user:")
    }
}

/// Whether text has the shape of a business-scoped user id, such as `ES.1234` or `ES.ENT.1234`.
pub fn is_user_id(text: &str) -> bool {
    let Some((country, rest)) = text.split_once('.') else { return false };
    let rest = rest.strip_prefix("ENT.").unwrap_or(rest);
    country.len() == 2
        && country.bytes().all(|byte| byte.is_ascii_uppercase())
        && (1..=128).contains(&rest.len())
        && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Party {
    pub phone: Option<Phone>,
    pub user: Option<Key>,
    pub parent: Option<Key>,
}

impl From<Key> for Party {
    fn from(key: Key) -> Self {
        Self { phone: key.as_phone(), user: (!key.is_phone()).then_some(key), parent: None }
    }
}

impl Party {
    /// Strongest first.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.user.iter().chain(&self.parent).cloned().chain(self.phone.iter().map(Key::phone))
    }

    pub fn key(&self) -> Option<Key> {
        self.keys().next()
    }

    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    /// Fills what is missing from another description of the same person.
    pub fn or(self, other: &Self) -> Self {
        Self {
            phone: self.phone.or_else(|| other.phone.clone()),
            user: self.user.or_else(|| other.user.clone()),
            parent: self.parent.or_else(|| other.parent.clone()),
        }
    }

    pub fn contradicts(&self, other: &Self) -> bool {
        let phones = self.phone.as_ref().zip(other.phone.as_ref());
        let users = self.user.as_ref().zip(other.user.as_ref());
        phones.is_some_and(|(a, b)| a != b && a.key_digits() != b.key_digits())
            || users.is_some_and(|(a, b)| a != b)
    }
}

pub fn parse_user_id(text: &str) -> Result<Key, &'static str> {
    is_user_id(text).then(|| Key::user(text)).ok_or("a user id looks like ES.1234567890")
}
