//! An item that is dated in the future is kept, as of its receipt, and wins nothing.

use crate::item::{Item, Record};
use crate::message::Rank;
use crate::time::Time;

impl Item {
    pub fn distrust_future(&mut self, received_at: Time) {
        if !self.at.is_future(received_at) {
            return;
        }
        let error = std::mem::replace(&mut self.at, received_at).0 - received_at.0;
        if let Record::Message(message) = &mut self.record {
            message.occurred_at = received_at;
            message.delivery.times.iter_mut().flatten().for_each(|at| *at = received_at);
            message
                .content
                .iter_mut()
                .filter(|content| content.rank == Rank::Live)
                .for_each(|content| content.rank = Rank::Misdated);
        }
        for sighting in &mut self.sightings {
            sighting.at = received_at;
            sighting.profile.distrust_future(received_at);
            for link in &mut sighting.links {
                link.own.at.0 -= error;
                link.other.at.0 -= error;
                link.last_at = link.own.at;
            }
        }
    }
}
