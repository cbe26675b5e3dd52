//! What the benchmark sends. Every webhook names the person by phone and by user id, as Meta's now do.

use bytes::Bytes;

use crate::meta::item::{packed, webhook};
use crate::meta::person::{Person, now};

/// A message's statuses come this many contacts apart: a second or so at Meta's top rate. That is too
/// far for one batch to hold two, which would be cheaper and rare in life.
const STATUS_LAG: u32 = 1000;

pub fn contact(number: u32) -> Person {
    // Scattered, so that index writes land all over, as real numbers' do.
    let digits = u64::from(number) * 7_368_787 % 100_000_000;
    Person::phone(&format!("346{digits:08}"))
        .with_user_id(&format!("ES.1{digits:019}"))
        .named(&format!("Customer {number}"))
}

/// For each contact, one inbound message and three statuses of an outbound one. Rounds share no wamid.
pub fn usual(round: u32, contacts: u32) -> Vec<Bytes> {
    let (start, mut webhooks) = (now() - 3600, Vec::new());
    for step in 0..contacts + 2 * STATUS_LAG {
        let at = start + i64::from(step / STATUS_LAG);
        if step < contacts {
            webhooks.push(webhook([&contact(step).text(
                &format!("in {round} {step}"),
                at,
                "Hello, is my order ready to collect?",
            )]));
        }
        for (lag, status) in (0..).zip(["sent", "delivered", "read"]) {
            if let Some(number) = step.checked_sub(lag * STATUS_LAG).filter(|number| *number < contacts) {
                webhooks.push(webhook([&contact(number).status(
                    &format!("out {round} {number}"),
                    at,
                    status,
                )]));
            }
        }
    }
    webhooks
}

/// One body of 1,000 messages, each from another contact.
pub fn thousand(serial: u32, contacts: u32, text: &str) -> Bytes {
    let at = now() - 86_400 + i64::from(serial);
    let message = |number: u32| contact(number % contacts).text(&format!("bulk {number}"), at, text);
    packed(&(serial * 1000..(serial + 1) * 1000).map(message).collect::<Vec<_>>())
}

/// One body of about 3 MB, as a history sync sends: 15,000 short messages in 150 threads.
pub fn history(serial: u32) -> Bytes {
    let start = now() - 86_400;
    let thread = |number: u32| {
        let person = contact(number);
        let message = |index| person.text(&format!("past {index}"), start + index, "See you tomorrow");
        person.history(&(0..100).map(message).collect::<Vec<_>>())
    };
    packed(&(serial * 150..(serial + 1) * 150).map(thread).collect::<Vec<_>>())
}
