//! Turns what changed into events. What did not change makes none, except in a catch-up, nor does a message from history.

use bustia_rules::event::{Event, EventType, Member, Merge, OptOut, Particulars, ReceivedNotice};
use bustia_rules::item::{Item, MemberStatus, Notice};
use bustia_rules::message::Direction;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::people::{Absorbed, Person};
use bustia_rules::profile::Dated;
use bustia_rules::time::Time;

use super::causes::{Causes, Fact};
use crate::ingest::outcome::{Row, Written};
use itertools::Itertools;

/// In the order of their causes.
pub fn describe<'a>(
    causes: &Causes<'a>,
    written: &Written<'a>,
    people: &'a [Person],
    wanted: &[String],
) -> Vec<Event<'a>> {
    let mut events = Vec::new();
    for person in people {
        events.extend(about_person(person).into_iter().map(|event| {
            let chosen_at = (event.kind == EventType::LeadOptOutChanged).then_some(event.at);
            Event { cause: causes.of_person(person, chosen_at), ..event }
        }));
    }
    for row in &written.rows {
        let wamid = row.message.wamid();
        for cause in causes.each_of(Fact::Content(wamid)) {
            // A mended row is news of the parser, and not of its webhook.
            let cause = cause.filter(|_| row.effect.is_none_or(|effect| !effect.mended));
            events.extend(about_content(row).into_iter().map(|event| Event { cause, ..event }));
        }
        for cause in
            row.message.status.into_iter().flat_map(|status| causes.each_of(Fact::Status(wamid, status)))
        {
            events.extend(about_status(row).map(|event| Event { cause, ..event }));
        }
    }
    for (at, row) in &written.new_member_statuses {
        let copies = causes.each_of(Fact::MemberStatus(&row.wamid, &row.member, row.status));
        events.extend(copies.map(|cause| Event { cause, ..about_member(*at, row) }));
    }
    for (id, seen) in &written.new_notices {
        let copies = causes.each_of(Fact::Notice(&seen.notice.digest));
        events.extend(copies.map(|cause| Event { cause, ..about_notice(*id, seen.item, seen.notice) }));
    }

    events.retain(|event| event.kind.is_among(wanted));
    events.sort_by_key(|event| event.cause.map(|item| (item.arrival.stream_seq, item.place)));
    events
}

/// The leads whose events may be waiting under another name.
pub fn regrouped(people: &[Person]) -> Vec<PersonId> {
    let has_gained =
        |person: &&Person| person.is_new_lead || person.is_regrouped || !person.absorbed.is_empty();
    people.iter().filter(|person| person.is_lead).filter(has_gained).map(|person| person.id).collect()
}

/// A new lead and a merge are announced whatever showed them, since a CRM must follow both.
pub fn about_person(person: &Person) -> Vec<Event<'_>> {
    let at = person.news_at.unwrap_or_else(Time::now);
    let lead_id = person.is_lead.then_some(person.id);
    let event = |kind, at, particulars| Event {
        lead_id,
        party: person.key.as_ref(),
        particulars,
        ..Event::new(kind, at)
    };
    let mut events = Vec::new();
    if person.is_new_lead && person.profile.source.is_some_and(|source| source.is_news()) {
        events.push(event(EventType::LeadCreated, person.profile.first_contact.unwrap_or(at), None));
    }
    for Absorbed { id, external_id, .. } in &person.absorbed {
        let merge = Particulars::Merge(Merge { merged_id: *id, merged_external_id: external_id.as_deref() });
        events.push(event(EventType::LeadMerged, at, Some(merge)));
    }
    if person.opt_out_changed && person.news_at.is_some() {
        events.extend(about_choice(person, at));
    }
    events
}

/// `at` stands in for a choice whose own time is not known.
pub fn about_choice(person: &Person, at: Time) -> Option<Event<'_>> {
    let Dated(_, chosen_at, marketing_opt_out) = *person.profile.opt_out.as_ref()?;
    // Most who opt out of a campaign never wrote, and have no lead to name them.
    let phone = person.profile.phone.as_ref().map(|phone| phone.2.digits());
    let user_id = person.key.as_ref().and_then(Key::user_id);
    Some(Event {
        lead_id: person.is_lead.then_some(person.id),
        party: person.key.as_ref(),
        particulars: Some(Particulars::OptOut(OptOut { marketing_opt_out, phone, user_id })),
        ..Event::new(EventType::LeadOptOutChanged, if chosen_at == Time::BEGINNING { at } else { chosen_at })
    })
}

pub fn about_member(at: Time, row: &MemberStatus) -> Event<'_> {
    let member = Member { key: &row.member, status: row.status.name() };
    Event {
        wamid: Some(&row.wamid),
        party: Some(&row.member),
        particulars: Some(Particulars::GroupStatus { member }),
        ..Event::new(EventType::MessageStatusChanged, at)
    }
}

/// Only a catch-up can give two: the message's first event again, and that its content has now replaced a placeholder.
fn about_content<'a>(row: &Row<'a>) -> Vec<Event<'a>> {
    let Some(content) = row.message.content() else { return Vec::new() };
    let is_amendment = content.amends_another();
    let is_first = row.effect.is_some_and(|effect| effect.first_live);
    let is_better =
        row.effect.is_some_and(|effect| effect.mended || (effect.better_content && content.is_live()));
    let first_kind = match content.direction {
        _ if is_amendment => EventType::MessageUpdated,
        Direction::Inbound => EventType::MessageReceived,
        Direction::Outbound => EventType::MessageSent,
    };
    let first = (is_first || row.repeats_content).then_some(first_kind);
    let update = (is_better && !is_first).then_some(EventType::MessageUpdated);
    let event = |kind| Event {
        wamid: Some(row.message.wamid()),
        is_amendment,
        party: row.message.party,
        version: if kind == EventType::MessageUpdated { content.rank as i16 } else { 0 },
        ..Event::new(kind, row.message.best.occurred_at)
    };
    first.into_iter().chain(update).dedup().map(event).collect()
}

fn about_status<'a>(row: &Row<'a>) -> Option<Event<'a>> {
    // A status from history has no time, and so no event.
    let status = row.message.status.filter(|_| row.status_advanced || row.repeats_status)?;
    let at = row.message.time_of(status)?;
    Some(Event {
        version: status as i16,
        wamid: Some(row.message.wamid()),
        party: row.message.party,
        ..Event::new(EventType::MessageStatusChanged, at)
    })
}

pub fn about_notice<'a>(id: i64, item: &'a Item, notice: &'a Notice) -> Event<'a> {
    let notice = ReceivedNotice {
        id,
        field: &notice.field,
        kind: notice.kind.as_deref(),
        account_id: notice.account_id.as_deref(),
        phone_number_id: notice.phone_number_id.as_deref(),
        occurred_at: item.at.utc(),
        payload: serde_json::from_str(&notice.payload).unwrap_or_default(),
    };
    Event {
        cause: Some(item),
        // It takes its turn among the events of whom it is about. Its other keys may be any digits that it holds.
        party: item.sightings.first().map(|seen| &seen.key).or(item.keys.first()),
        particulars: Some(Particulars::Notice { notice }),
        ..Event::new(EventType::NoticeReceived, item.at)
    }
}
