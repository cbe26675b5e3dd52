use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;

use super::{redelivered, seeded, word};
use crate::delivery_status::DeliveryStatus;
use crate::item::Arrival;
use crate::message::{Content, Delivery, Direction, Errors, Merged, MessageItem, Rank};
use crate::party::Key;
use crate::time::Time;

prop_compose! {
    fn content()(rank in select(&[Rank::LivePlaceholder, Rank::History, Rank::Live][..]), digest in 0..3i64) -> Content {
        Content {
            is_standby: false,
            rank,
            digest,
            direction: Direction::Outbound,
            kind: "text".into(),
            body: Some(digest.to_string()),
            reply_to: None,
            media: Vec::new(),
            payload: digest.to_string(),
        }
    }
}

prop_compose! {
    fn item()(
        content in of(content()),
        status in of(select(&DeliveryStatus::ALL[..])),
        at in (1..4i64).prop_map(Time),
        [party, number, pricing, errors, callback_data] in [(); 5].map(|()| of(word())),
    ) -> MessageItem {
        let delivery = Delivery {
            pricing,
            callback_data,
            errors: errors.map(|json| Errors { json, first_code: None, first_reason: String::new() }),
            ..status.map(|status| Delivery::reached(status, at)).unwrap_or_default()
        };
        let party = party.as_deref().map(Key::user);
        MessageItem { wamid: "w".into(), party, phone_number_id: number, group_id: None, occurred_at: at, content, delivery }
    }
}

/// What would be stored.
fn row(items: &[MessageItem]) -> String {
    let arrival = Arrival { stream_seq: None, received_at: Time(9).utc() };
    let mut merged = Merged::new(&items[0], arrival);
    items.iter().for_each(|item| merged.merge(Merged::new(item, arrival)));
    let Merged {
        best, party, phone_number_id, is_live, status, times, pricing, errors, callback_data, ..
    } = merged;
    let content = (&best.content, best.occurred_at);
    format!("{:?}", (content, party, phone_number_id, is_live, status, times, pricing, errors, callback_data))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn copies_of_a_message_merge_to_one_row((sent, heard) in redelivered(prop::collection::vec(item(), 1..6))) {
        prop_assert_eq!(row(&sent), row(&heard));
    }

    #[test]
    fn the_guard_leaves_the_furthest_status(statuses in prop::collection::vec(select(&DeliveryStatus::ALL[..]), 1..6)) {
        prop_assert_eq!(statuses.iter().copied().reduce(DeliveryStatus::then), statuses.into_iter().max());
    }
}
