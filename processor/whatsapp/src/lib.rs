//! Bytes in, items out, with no I/O. Nothing here fails: what cannot be read becomes a dead letter.

mod call;
pub mod concerns;
mod contacts;
pub mod content;
pub mod cut;
mod envelope;
pub mod error;
mod flow;
#[cfg(test)]
mod golden_digests;
pub mod json;
pub mod login_code;
mod mentions;
mod message;
mod notice;
mod number_change;
mod part;
mod preference;
pub mod recorded;
mod redaction;
pub mod repair;
mod status;
pub mod template;
#[cfg(test)]
mod tests;
mod webhook;

use std::collections::BTreeSet;

use bustia_rules::digest::Digest;
use bustia_rules::item::{DeadLetter, Item, Record};
use bustia_rules::phone::Phone;
use bustia_rules::time::Time;

use crate::part::{List, Part};
pub use crate::repair::repair;
pub use crate::webhook::Webhook;

/// `received_at` stands in for an item that carries no time of its own.
pub fn parse(body: &[u8], received_at: Time) -> Vec<Item> {
    let (mut items, mut place) = (Vec::new(), 0);
    let walked = envelope::walk(&repair::repair(body), received_at, &mut |part| {
        let before = items.len();
        if let Err(reason) = read(&part, &mut items) {
            items.push(part.dead_letter(&reason));
        }
        for item in items.iter_mut().skip(before) {
            item.place = place;
            part.change.sign(item);
            item.distrust_future(received_at);
        }
        place += 1;
    });
    walked.map_or_else(|reason| vec![whole_body(body, received_at, &reason)], |()| items)
}

/// The dead letter that would stand for each [`Item::place`] of a body. Its `raw` is a webhook that holds
/// only that item, so that it can be retried alone.
pub fn take_apart(body: &[u8], received_at: Time) -> Vec<Item> {
    let mut letters = Vec::new();
    let walked = envelope::walk(&repair::repair(body), received_at, &mut |part| {
        let mut letter = part.dead_letter("");
        letter.distrust_future(received_at);
        letters.push(letter);
    });
    walked.map_or_else(|reason| vec![whole_body(body, received_at, &reason)], |()| letters)
}

/// What the envelope says of an item.
pub struct Origin {
    pub field: String,
    pub phone_number_id: Option<String>,
}

/// One for each [`Item::place`] of a body.
pub fn origins(body: &[u8]) -> Vec<Origin> {
    let mut origins = Vec::new();
    let walked = envelope::walk(&repair::repair(body), Time::BEGINNING, &mut |Part { change, .. }| {
        origins.push(Origin { field: change.field.clone(), phone_number_id: change.phone_number_id() });
    });
    walked.map(|()| origins).unwrap_or_default()
}

fn read(part: &Part, items: &mut Vec<Item>) -> Result<(), String> {
    let json = part.json().map_err(|error| format!("unreadable item: {error}"))?;
    match part.list {
        List::Messages | List::Echoes | List::Thread(_) => items.push(message::read(part, &json)?),
        List::Statuses => status::read(part, &json, items)?,
        List::Preferences => items.push(preference::marketing(part, &json)?),
        List::AddressBook => items.push(preference::address_book(part, &json)),
        List::WholeValue if part.change.field == "calls" => items.push(call::read(part, &json)),
        List::Other(_) | List::WholeValue => items.push(notice::read(part, &json)),
        List::Misshapen(reason) => return Err(reason.into()),
    }
    Ok(())
}

fn whole_body(body: &[u8], received_at: Time, reason: &str) -> Item {
    let letter = DeadLetter { digest: Digest::of(&[body]), reason: reason.into(), raw: body.to_vec() };
    Item {
        keys: mentions::find(&String::from_utf8_lossy(body)),
        ..Item::new(received_at, Record::DeadLetter(letter))
    }
}

/// The business's own numbers that a body names.
pub fn business_numbers(body: &[u8]) -> Vec<Phone> {
    let mut phones = BTreeSet::new();
    envelope::walk(&repair::repair(body), Time::BEGINNING, &mut |part| {
        phones.extend(part.change.business_phone())
    })
    .ok();
    phones.into_iter().collect()
}
