//! Most webhooks are statuses of a stored message, about a lead of whom they tell nothing new. Those skip the stage
//! that decides who is who, and lock nobody unless a destination wants to hear of statuses.
//!
//! What is known is read with no lock. A decision that changes it meanwhile simply counts as later than the status.

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::holders::Holders;
use bustia_rules::item::{Item, Record};
use bustia_rules::link_set::LinkSet;
use bustia_rules::party::Key;
use diesel::QueryResult;

use crate::people::{identities, links};
use crate::postgres::{Conn, in_order};

/// What is stored about the recipients of some statuses.
pub struct Recipients(Holders);

impl Recipients {
    pub async fn read(conn: &Conn, items: &[&Item]) -> QueryResult<Self> {
        let statuses = || items.iter().filter_map(|item| Some((item, recipient(item)?)));
        let links = statuses().flat_map(|(item, _)| &item.sightings).flat_map(|sighting| &sighting.links);
        let (identities, links) = in_order!(
            identities::of_keys(conn, statuses().map(|(_, key)| key).collect()),
            links::under(conn, links.map(|link| &link.own.key).collect())
        )?;
        Ok(Self(Holders::new(identities, LinkSet::new(links))))
    }

    pub fn learn_nothing_from(&self, item: &Item) -> bool {
        let identity = recipient(item).and_then(|key| self.0.identity_at(&key.at(item.at)));
        // What is seen under a phone alone is logged even if it is known, in case the phone changes hands.
        identity.is_some_and(|identity| identity.is_lead)
            && item.sightings.iter().all(|sighting| !sighting.key.is_phone() && self.0.knows(sighting))
    }
}

/// None for anything but a status, and for `sent`, which most often makes its message's row.
fn recipient(item: &Item) -> Option<&Key> {
    let Record::Message(message) = &item.record else { return None };
    let is_later_status = message.content.is_none() && message.delivery.status > Some(DeliveryStatus::Sent);
    message.party.as_ref().filter(|_| is_later_status)
}
