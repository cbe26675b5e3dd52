//! A link is one piece of evidence about who is who. Nothing else joins two identities.

use diesel::deserialize::FromSqlRow;

use crate::party::Key;
use crate::time::Time;

/// A number that was given up, or is no longer used, still means its last holder for this long.
pub const GRACE_DAYS: i64 = 30;

/// Strongest first. The names are stored.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, FromSqlRow, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum Evidence {
    /// A person said that these are one.
    Merged,
    /// A person gave a lead this phone.
    Corrected,
    /// Seen together before links were rows, so on an account that is not known.
    Inherited,
    /// Meta said that the holder of this phone now has this user id.
    ChangedId,
    /// One item named both.
    SeenTogether,
    /// Meta said that the holder of one now has the other.
    NumberChange,
    /// A person said that these are two. It vetoes whatever would join them.
    Split,
    /// Meta said that the holder left this phone. Both ends are the phone.
    GivenUp,
    /// The phone stopped being its holder's at exactly this time. Both ends are the phone.
    HandedOver,
}

/// Whoever held `key` at the time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct End {
    pub key: Key,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub evidence: Evidence,
    /// The lesser end, so a phone if there is one. A split has a link from each end.
    pub own: End,
    pub other: End,
    /// The WhatsApp Business Account that told it. Empty if none did, or it is not known.
    pub account: String,
    /// When it was last seen to hold, or was decided.
    pub last_at: Time,
}

impl Evidence {
    pub fn joins(self) -> bool {
        self < Self::Split
    }

    pub fn is_decided(self) -> bool {
        matches!(self, Self::Merged | Self::Corrected | Self::Split)
    }
}

impl Key {
    pub fn at(&self, at: Time) -> End {
        End { key: self.clone(), at }
    }
}

impl Link {
    pub fn new(evidence: Evidence, a: End, b: End) -> Self {
        let (own, other) = if a <= b { (a, b) } else { (b, a) };
        Self { evidence, last_at: own.at, own, other, account: String::new() }
    }

    pub fn about(evidence: Evidence, phone: End) -> Self {
        Self::new(evidence, phone.clone(), phone)
    }

    /// `last_at` can be the earlier, since a status gives only its day.
    pub fn last_use(&self) -> Time {
        self.own.at.max(self.last_at)
    }

    /// Whether both are stored as one row.
    pub fn is_same_row(&self, other: &Self) -> bool {
        self.is_same_claim(other) && (self.own.at, self.other.at) == (other.own.at, other.other.at)
    }

    /// Sightings of a pair make one spell until there is a gap that could be longer than the grace. So the
    /// rows do not grow with every message, and still show every such gap.
    pub fn is_same_spell(&self, other: &Self) -> bool {
        let gap = (self.own.at.day() - other.last_at.day()).max(other.own.at.day() - self.last_at.day());
        self.evidence == Evidence::SeenTogether && self.is_same_claim(other) && gap < GRACE_DAYS
    }

    fn is_same_claim(&self, other: &Self) -> bool {
        (self.evidence, &self.own.key, &self.other.key, &self.account)
            == (other.evidence, &other.own.key, &other.other.key, &other.account)
    }
}
