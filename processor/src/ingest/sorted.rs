//! Sorts items by table and by key, with each key once, as the upserts need them.

use bustia_rules::item::{DeadLetter, Item, MemberStatus, Record};
use bustia_rules::message::{Merged, MessageItem};
use bustia_rules::time::{Period, Time};

use super::tables::media_offers::Offered;
use super::tables::notices::Seen;

#[derive(Default)]
pub struct SortedItems<'a> {
    pub messages: Vec<Merged<'a>>,
    pub media: Vec<Offered<'a>>,
    /// A status for each call of Bustia's own sends that has one here: a failure if there is one.
    pub of_sends: Vec<&'a MessageItem>,
    pub member_statuses: Vec<(Time, &'a MemberStatus)>,
    pub notices: Vec<Seen<'a>>,
    pub dead_letters: Vec<(&'a Item, &'a DeadLetter)>,
}

impl<'a> SortedItems<'a> {
    /// An item from before `purged_before` is not stored, but still tells who the lead is.
    pub fn new(items: &[&'a Item], purged_before: Option<Time>) -> Self {
        let mut batch = Self::default();
        let mut messages = Vec::with_capacity(items.len());
        for item in items.iter().filter(|item| Some(item.at) >= purged_before) {
            match &item.record {
                Record::Message(message) => messages.push((message, item.arrival)),
                Record::MemberStatus(status) => batch.member_statuses.push((item.at, status)),
                Record::Notice(notice) => batch.notices.push(Seen {
                    item,
                    notice,
                    times: Period { since: item.at, until: item.at },
                }),
                Record::DeadLetter(letter) => batch.dead_letters.push((item, letter)),
                Record::Nothing => {}
            }
        }

        batch.of_sends = messages
            .iter()
            .map(|(message, _)| *message)
            .filter(|message| message.delivery.send.is_some())
            .collect();
        batch.of_sends.sort_unstable_by_key(|message| {
            (message.delivery.send_id(), &message.wamid, std::cmp::Reverse(message.delivery.status))
        });
        batch.of_sends.dedup_by_key(|message| (message.delivery.send_id(), &message.wamid));

        messages.sort_unstable_by_key(|(message, _)| &message.wamid);
        for (message, arrival) in messages {
            match batch.messages.last_mut() {
                Some(last) if last.wamid() == message.wamid => last.merge(Merged::new(message, arrival)),
                _ => batch.messages.push(Merged::new(message, arrival)),
            }
        }
        batch.media = batch.messages.iter().flat_map(Offered::by).collect();

        batch
            .member_statuses
            .sort_unstable_by_key(|(at, row)| (&row.wamid, &row.member, row.status, *at, &row.payload));
        batch.member_statuses.dedup_by_key(|(_, row)| (&row.wamid, &row.member, row.status));

        batch.notices.sort_unstable_by_key(|seen| (seen.notice.digest, seen.times));
        batch.notices.dedup_by(|later, first| {
            let is_repeat = later.notice.digest == first.notice.digest;
            if is_repeat {
                first.times.until = later.times.until;
            }
            is_repeat
        });

        batch.dead_letters.sort_unstable_by_key(|(item, letter)| (letter.digest, item.arrival.stream_seq));
        batch.dead_letters.dedup_by_key(|(_, letter)| letter.digest);
        batch
    }

    pub fn notice_digests(&self) -> Vec<&'a [u8]> {
        self.notices.iter().map(|seen| seen.notice.digest.0.as_slice()).collect()
    }

    /// A plan made while there were few edits, revokes and reactions reads them all for each message. With so many
    /// new ones, that would take time by their square.
    pub fn has_many_amendments(&self) -> bool {
        const MANY: usize = 100;
        self.messages.iter().filter_map(Merged::content).filter(|content| content.amends_another()).count()
            >= MANY
    }
}
