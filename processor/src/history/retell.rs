//! Queues, for one destination, what some webhooks tell, whether or not they changed anything. Rows are shown as
//! they now stand, and a status or a choice that has since been overtaken is left out.

use std::collections::{HashMap, HashSet};

use bustia_rules::event::{Event, EventType, Merge, Particulars};
use bustia_rules::holders::Holding;
use bustia_rules::item::{Item, Record};
use bustia_rules::message::Direction;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::people::Person;
use bustia_rules::sighting::Sighting;
use bustia_whatsapp::Webhook;

use crate::events::destinations::Destination;
use crate::ingest::announce::payloads::{self, Messages, Telling};
use crate::ingest::announce::{events, forward, outbox};
use crate::ingest::tables::notices;
use crate::ingest::{Mode, policy, screen};
use crate::people::rows::LeadRow;
use crate::people::{lookup, resolve};
use crate::postgres::Conn;
use crate::postgres::locks::Lock;

pub struct Reteller {
    pub destination: Destination,
    /// A merge comes from no one webhook, so it is told with the lead's first.
    merges_told: HashSet<PersonId>,
}

/// What is stored about some items.
struct Stored {
    people: Vec<Person>,
    merged: Vec<LeadRow>,
    messages: Messages,
    notice_ids: HashMap<Vec<u8>, i64>,
}

impl Reteller {
    pub fn new(destination: Destination) -> Self {
        Self { destination, merges_told: HashSet::new() }
    }

    /// Runs in the caller's transaction, once the webhooks are stored. Returns how many it queued.
    pub async fn queue(&mut self, conn: &Conn, webhooks: &[&Webhook], mode: &Mode) -> anyhow::Result<usize> {
        Lock::Erasure.share_until_commit(conn).await?;
        if self.destination.is_forwarded_to() {
            return self.forward(conn, webhooks, mode).await;
        }
        let items: Vec<_> = webhooks.iter().flat_map(|webhook| &webhook.items).collect();
        let items = screen::screen(conn, &items, &policy::read(conn).await?, mode).await?.kept;
        let Stored { people, merged, messages, notice_ids } = Stored::read(conn, &items).await?;

        let mut told = Vec::new();
        for item in &items {
            let mut all = Vec::new();
            for seen in item.sightings.iter().filter(|seen| seen.is_news) {
                let is_theirs = |held: &Holding| held.key == seen.key && held.period.contains(seen.at);
                let Some(person) = people.iter().find(|person| person.holdings.iter().any(is_theirs)) else {
                    continue;
                };
                let absorbed = merged.iter().filter(|row| row.merged_into == Some(person.id));
                all.extend(about_person(person, seen));
                all.extend(absorbed.filter(|row| self.merges_told.insert(row.id)).map(about_merge));
            }
            all.extend(about_record(item, &messages, &notice_ids));
            told.extend(all.into_iter().map(|event| Event { cause: Some(item), ..event }));
        }
        told.retain(|event| event.kind.is_among(&self.destination.types));
        let outgoing = payloads::write(conn, &told, Telling::Again).await?;
        Ok(outbox::add_replayed(conn, &self.destination.name, &outgoing).await.map(|_| outgoing.len())?)
    }

    async fn forward(&self, conn: &Conn, webhooks: &[&Webhook], mode: &Mode) -> anyhow::Result<usize> {
        // Whole, since an aim may have hidden an erased person's item. The archive drops the signature of a body
        // that an erasure changed.
        let whole = |webhook: &&Webhook| Webhook {
            signature: webhook.signature.clone(),
            ..Webhook::parse(webhook.body.clone(), webhook.stream_seq, webhook.received_at)
        };
        let signed: Vec<_> =
            webhooks.iter().filter(|webhook| webhook.signature.is_some()).map(whole).collect();
        let kept = forward::without_erased(conn, &Vec::from_iter(&signed), mode).await?;
        let outgoing: Vec<_> = kept.iter().flatten().map(|webhook| forward::outgoing(webhook)).collect();
        Ok(outbox::add_replayed(conn, &self.destination.name, &outgoing).await.map(|_| outgoing.len())?)
    }
}

impl Stored {
    async fn read(conn: &Conn, items: &[&Item]) -> anyhow::Result<Self> {
        let (mut wamids, mut digests) = (Vec::new(), Vec::new());
        for item in items {
            match &item.record {
                Record::Message(message) => wamids.push(message.wamid.as_str()),
                Record::MemberStatus(status) => wamids.push(status.wamid.as_str()),
                Record::Notice(notice) => digests.push(notice.digest.0.as_slice()),
                Record::DeadLetter(_) | Record::Nothing => {}
            }
        }
        let keys: Vec<&Key> = items.iter().flat_map(|item| &item.sightings).map(|seen| &seen.key).collect();
        let people = resolve::decide(conn, resolve::read(conn, keys).await?, None).await?.people;
        Ok(Self {
            merged: lookup::merged_into(conn, people.iter().map(|person| person.id).collect()).await?,
            messages: Messages::read(conn, wamids).await?,
            notice_ids: notices::ids(conn, digests).await?,
            people,
        })
    }
}

/// The sighting that gave a person their first contact, or their standing choice, tells of that.
fn about_person<'a>(person: &'a Person, seen: &Sighting) -> impl Iterator<Item = Event<'a>> {
    let first_contact = seen.profile.first_contact.filter(|at| person.profile.first_contact == Some(*at));
    let created =
        first_contact.map(|at| Event { lead_id: Some(person.id), ..Event::new(EventType::LeadCreated, at) });
    let choice =
        events::about_choice(person, seen.at).filter(|_| seen.profile.opt_out == person.profile.opt_out);
    created.into_iter().chain(choice)
}

fn about_merge(merged: &LeadRow) -> Event<'_> {
    let merge = Merge { merged_id: merged.id, merged_external_id: merged.external_id.as_deref() };
    Event {
        lead_id: merged.merged_into,
        particulars: Some(Particulars::Merge(merge)),
        ..Event::new(EventType::LeadMerged, merged.updated_at.into())
    }
}

fn about_record<'a>(
    item: &'a Item,
    messages: &Messages,
    notice_ids: &HashMap<Vec<u8>, i64>,
) -> Option<Event<'a>> {
    match &item.record {
        Record::Message(message) => {
            let stored = messages.get(&message.wamid)?;
            let is_amendment = message.content.as_ref().is_some_and(|content| content.amends_another());
            let kind = match &message.content {
                Some(content) if !content.is_live() => return None,
                Some(_) if is_amendment => EventType::MessageUpdated,
                Some(content) if content.direction == Direction::Inbound => EventType::MessageReceived,
                Some(_) => EventType::MessageSent,
                None if stored.status.as_deref() == Some(message.delivery.status?.name()) => {
                    EventType::MessageStatusChanged
                }
                None => return None,
            };
            let (wamid, party) = (Some(message.wamid.as_str()), message.party.as_ref());
            Some(Event { wamid, party, is_amendment, ..Event::new(kind, item.at) })
        }
        Record::MemberStatus(status) => {
            messages.get(&status.wamid).map(|_| events::about_member(item.at, status))
        }
        Record::Notice(notice) => {
            Some(events::about_notice(*notice_ids.get(notice.digest.0.as_slice())?, item, notice))
        }
        Record::DeadLetter(_) | Record::Nothing => None,
    }
}
