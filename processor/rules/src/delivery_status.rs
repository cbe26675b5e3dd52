//! The one table of which status may follow which.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DeliveryStatus {
    Sent,
    Delivered,
    Read,
    Played,
    Failed,
}

use DeliveryStatus::{Delivered, Failed, Played, Read, Sent};

impl DeliveryStatus {
    pub const ALL: [Self; 5] = [Sent, Delivered, Read, Played, Failed];

    /// The statuses that this one replaces. Any status also applies to a message that has none.
    pub fn allowed_previous(self) -> &'static [Self] {
        match self {
            Sent => &[],
            Delivered => &[Sent],
            Read => &[Sent, Delivered],
            Played => &[Sent, Delivered, Read],
            Failed => &[Sent, Delivered, Read, Played],
        }
    }

    /// The status left when both arrive, in either order.
    pub fn then(self, next: Self) -> Self {
        if next.allowed_previous().contains(&self) { next } else { self }
    }

    pub fn name(self) -> &'static str {
        match self {
            Sent => "sent",
            Delivered => "delivered",
            Read => "read",
            Played => "played",
            Failed => "failed",
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.name().eq_ignore_ascii_case(name))
    }
}
