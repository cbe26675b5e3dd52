//! What a transaction changed.

use std::collections::{HashMap, HashSet};

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::erasure::Fate;
use bustia_rules::item::{DeadLetter, Item, MemberStatus, Record};
use bustia_rules::message::Merged;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::people::Person;
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;

use super::announce::payloads::Messages;
use super::preview::RowChange;
use super::screen::Screened;
use super::sorted::SortedItems;
use super::tables::group_statuses::NewStatus;
use super::tables::messages::{Changed, Effect};
use super::tables::notices::{NewNotice, Seen};
use super::tables::traffic::Counts;
use crate::people::conversations::{Changes, Touched};

/// A batch's messages, each with what became of it.
pub struct Written<'a> {
    pub rows: Vec<Row<'a>>,
    pub new_member_statuses: Vec<(Time, &'a MemberStatus)>,
    /// Each with its id.
    pub new_notices: Vec<(i64, &'a Seen<'a>)>,
}

pub struct Row<'a> {
    pub message: &'a Merged<'a>,
    /// None if the upsert found nothing to change.
    pub effect: Option<Effect>,
    pub status_advanced: bool,
    /// These two are for `Mode::is_catch_up`.
    pub repeats_content: bool,
    pub repeats_status: bool,
    /// As now stored, which an earlier copy may have told. Only for a row that changed.
    party: Option<Key>,
    phone_number_id: Option<String>,
}

#[derive(Default)]
pub struct Outcome {
    /// Wamids whose content was stored for the first time.
    pub new_messages: Vec<String>,
    pub advanced_statuses: Vec<String>,
    /// Wamids that changed in some other way: times, pricing, better content.
    pub updated_messages: Vec<String>,
    /// Each by the person's greatest key, which unlike an id is the same in every dry run.
    pub new_leads: Vec<Key>,
    pub updated_leads: Vec<PersonId>,
    pub merged_leads: Vec<PersonId>,
    pub new_notices: usize,
    pub new_member_statuses: usize,
    /// The stream sequence of each new dead letter.
    pub parked: Vec<Option<i64>>,
    /// Every dead letter, new or not, without its bytes.
    pub refused: Vec<DeadLetter>,
    /// For each item, whether it was dropped, and why.
    pub fates: Vec<Fate>,
    /// Whether some destination wants the webhooks themselves.
    pub is_forwarded: bool,
    /// Only for a dry run of webhooks.
    pub rows: Vec<RowChange>,
}

impl<'a> Written<'a> {
    pub fn new(
        batch: &'a SortedItems<'a>,
        changed: Vec<Changed>,
        new_statuses: Vec<NewStatus>,
        new_notices: Vec<NewNotice>,
    ) -> Self {
        let with_its_item = |new: NewNotice| {
            let index = batch
                .notices
                .binary_search_by(|seen| seen.notice.digest.0.as_slice().cmp(&new.digest))
                .ok()?;
            Some((new.id, batch.notices.get(index)?))
        };
        let new_statuses: HashSet<_> =
            new_statuses.iter().map(|new| (&new.wamid, &new.member, new.status.as_str())).collect();
        let is_new =
            |row: &MemberStatus| new_statuses.contains(&(&row.wamid, &row.member, row.status.name()));
        let mut written = Self {
            new_notices: new_notices.into_iter().filter_map(with_its_item).collect(),
            rows: batch
                .messages
                .iter()
                .map(|message| Row {
                    message,
                    effect: None,
                    status_advanced: false,
                    repeats_content: false,
                    repeats_status: false,
                    party: None,
                    phone_number_id: None,
                })
                .collect(),
            new_member_statuses: batch
                .member_statuses
                .iter()
                .copied()
                .filter(|(_, row)| is_new(row))
                .collect(),
        };
        for changed in changed {
            if let Some(row) = written.row(&changed.wamid) {
                let effect = changed.effect();
                (row.effect, row.party, row.phone_number_id) =
                    (Some(effect), changed.party, changed.phone_number_id);
                // A new row has no status to guard, so it was inserted with its first.
                row.status_advanced = effect.inserted && row.message.status.is_some();
            }
        }
        written
    }

    /// The messages that existed before this batch, and for which it brings `status`, sorted by wamid.
    pub fn awaiting(&self, status: DeliveryStatus) -> Vec<&'a Merged<'a>> {
        let rows = self.rows.iter().filter(|row| row.message.status == Some(status) && !row.status_advanced);
        rows.map(|row| row.message).collect()
    }

    pub fn advanced(&mut self, wamids: Vec<String>) {
        for wamid in wamids {
            if let Some(row) = self.row(&wamid) {
                row.status_advanced = true;
            }
        }
    }

    /// The messages that have come live for the first time.
    pub fn first_live(&self) -> impl Iterator<Item = &'a Merged<'a>> {
        self.rows
            .iter()
            .filter(|row| row.effect.is_some_and(|effect| effect.first_live))
            .map(|row| row.message)
    }

    /// The wamids of the revokes that were stored for the first time.
    pub fn new_revokes(&self) -> Vec<&'a str> {
        let new = self.rows.iter().filter(|row| row.effect.is_some_and(|effect| effect.first_content));
        let revokes = new.filter(|row| row.message.content().is_some_and(|content| content.kind == "revoke"));
        revokes.map(|row| row.message.wamid()).collect()
    }

    /// From here on they count as new, whether or not they were stored before.
    pub fn repeat_all_but_statuses(&mut self, batch: &'a SortedItems<'a>, notice_ids: HashMap<Vec<u8>, i64>) {
        let with_its_id = |seen: &'a Seen| Some((*notice_ids.get(seen.notice.digest.0.as_slice())?, seen));
        self.new_notices = batch.notices.iter().filter_map(with_its_id).collect();
        self.new_member_statuses.clone_from(&batch.member_statuses);
        self.rows.iter_mut().for_each(|row| row.repeats_content = row.message.is_live);
    }

    /// Only those that still stand, so that no status is told after a later one.
    pub fn repeat_statuses(&mut self, stored: &Messages) {
        for row in &mut self.rows {
            let standing = stored.get(row.message.wamid()).and_then(|message| message.status.as_deref());
            row.repeats_status =
                standing.is_some() && standing == row.message.status.map(DeliveryStatus::name);
        }
    }

    /// Whether the item's message is new, or may have a new place in a conversation.
    pub fn has_moved(&self, item: &Item) -> bool {
        self.row_of(item).and_then(|row| row.effect).is_some_and(|effect| effect.moved)
    }

    /// The keys that the items name, and those under which the messages that they changed are stored.
    pub fn concerned<'b>(&'b self, items: &[&'b Item]) -> Vec<&'b Key> {
        let rows = items.iter().filter_map(|item| self.row_of(item));
        let stored = rows.flat_map(|row| row.party.iter().chain(row.message.party));
        items.iter().flat_map(|item| &item.keys).chain(stored).collect()
    }

    pub fn conversation_changes<'b>(&'b self, items: &[&'b Item]) -> Changes<'b> {
        let inserted = self.rows.iter().filter(|row| row.effect.is_some_and(|effect| effect.inserted));
        Changes {
            new_messages: inserted.map(|row| row.message).collect(),
            touched: self.touched_conversations(items),
        }
    }

    /// Those in which a stored message may have a new place, or a call was made.
    fn touched_conversations<'b>(&'b self, items: &[&'b Item]) -> Vec<Touched<'b>> {
        let mut touched = Vec::new();
        for item in items {
            for Sighting { key, profile, .. } in &item.sightings {
                touched.extend(profile.calls.keys().map(|phone_number_id| Touched { key, phone_number_id }));
            }
            let Some(row) = self.row_of(item) else { continue };
            let has_moved = row.effect.is_some_and(|effect| effect.moved && !effect.inserted);
            if let Some(phone_number_id) = row.phone_number_id.as_deref().filter(|_| has_moved) {
                // It may have been under another of the item's keys, which a split gave to another lead.
                touched
                    .extend(row.party.iter().chain(&item.keys).map(|key| Touched { key, phone_number_id }));
            }
        }
        touched.sort_unstable();
        touched.dedup();
        touched
    }

    fn row_of(&self, item: &Item) -> Option<&Row<'a>> {
        let Record::Message(message) = &item.record else { return None };
        self.rows.get(self.index_of(&message.wamid)?)
    }

    fn row(&mut self, wamid: &str) -> Option<&mut Row<'a>> {
        self.index_of(wamid).and_then(|index| self.rows.get_mut(index))
    }

    fn index_of(&self, wamid: &str) -> Option<usize> {
        self.rows.binary_search_by(|row| row.message.wamid().cmp(wamid)).ok()
    }
}

impl Outcome {
    pub(super) fn new(
        batch: &SortedItems,
        screened: &Screened,
        written: &Written,
        people: &[Person],
        changed_leads: &[PersonId],
    ) -> Self {
        let wamids = |wanted: fn(&Row) -> bool| {
            written.rows.iter().filter(|row| wanted(row)).map(|row| row.message.wamid().to_owned()).collect()
        };
        let new_leads = || people.iter().filter(|person| person.is_new_lead);
        let first_new_id = new_leads().map(|person| person.id).min();
        let without_bytes = |letter: &DeadLetter| DeadLetter {
            digest: letter.digest,
            reason: letter.reason.clone(),
            raw: Vec::new(),
        };
        Self {
            new_messages: wamids(|row| row.effect.is_some_and(|effect| effect.first_content)),
            advanced_statuses: wamids(|row| row.status_advanced),
            updated_messages: wamids(|row| {
                !row.status_advanced && row.effect.is_some_and(|effect| !effect.first_content)
            }),
            new_leads: new_leads().filter_map(|person| person.key.clone()).collect(),
            updated_leads: changed_leads
                .iter()
                .copied()
                .filter(|id| first_new_id.is_none_or(|first| *id < first))
                .collect(),
            merged_leads: people
                .iter()
                .flat_map(|person| &person.absorbed)
                .map(|absorbed| absorbed.id)
                .collect(),
            new_member_statuses: written.new_member_statuses.len(),
            new_notices: written.new_notices.len(),
            refused: batch.dead_letters.iter().map(|(_, letter)| without_bytes(letter)).collect(),
            fates: screened.fates.clone(),
            ..Self::default()
        }
    }

    pub fn counts(&self) -> Counts {
        let [messages, statuses, leads] =
            [self.new_messages.len(), self.advanced_statuses.len(), self.new_leads.len()]
                .map(|count| count as i64);
        Counts { messages, statuses, leads }
    }

    pub fn add(&mut self, other: Self) {
        self.new_messages.extend(other.new_messages);
        self.advanced_statuses.extend(other.advanced_statuses);
        self.updated_messages.extend(other.updated_messages);
        self.new_leads.extend(other.new_leads);
        self.updated_leads.extend(other.updated_leads);
        self.merged_leads.extend(other.merged_leads);
        self.new_notices += other.new_notices;
        self.new_member_statuses += other.new_member_statuses;
        self.parked.extend(other.parked);
        self.rows.extend(other.rows);
        self.refused.extend(other.refused);
        self.fates.extend(other.fates);
    }
}
