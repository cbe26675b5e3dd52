//! Turns what changed into events. What did not change makes none, nor does a message from history.

use super::outcome::{Row, Written};
use crate::domain::event::{Event, EventType, Member, Particulars};
use crate::domain::message::Direction;
use crate::domain::party::Key;
use crate::domain::people::{Absorbed, Person};
use crate::domain::time::Time;

/// The wamids that may get an event. Which statuses do is known only after the guard has run.
pub fn messages_to_show<'a>(written: &Written<'a>, wanted: &[String]) -> Vec<&'a str> {
    let is_wanted = |kind: EventType| wanted.iter().any(|name| name == kind.name());
    let wants_statuses = is_wanted(EventType::MessageStatusChanged);
    let may_show = |row: &&Row| {
        (wants_statuses && row.message.status.is_some())
            || about_content(row).is_some_and(|event| is_wanted(event.kind))
    };
    let of_members =
        written.new_member_statuses.iter().filter(|_| wants_statuses).map(|(_, row)| row.wamid.as_str());
    written.rows.iter().filter(may_show).map(|row| row.message.wamid()).chain(of_members).collect()
}

pub fn describe<'a>(written: &Written<'a>, people: &'a [Person], wanted: &[String]) -> Vec<Event<'a>> {
    if wanted.is_empty() {
        return Vec::new();
    }
    let about_members = written.new_member_statuses.iter().map(|(at, row)| Event {
        wamid: Some(&row.wamid),
        party: Some(&row.member),
        particulars: Some(Particulars::GroupStatus {
            member: Member { key: &row.member, status: row.status.name() },
        }),
        ..Event::new(EventType::MessageStatusChanged, *at)
    });
    (people.iter().flat_map(about_person))
        .chain(written.rows.iter().filter_map(about_content))
        .chain(written.rows.iter().filter_map(about_status))
        .chain(about_members)
        .filter(|event| wanted.iter().any(|name| name == event.kind.name()))
        .collect()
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
        let merge = Particulars::Merge { merged_id: *id, merged_external_id: external_id.as_deref() };
        events.push(event(EventType::LeadMerged, at, Some(merge)));
    }
    if let Some(choice) =
        person.profile.opt_out.as_ref().filter(|_| person.opt_out_changed && person.news_at.is_some())
    {
        // Most who opt out of a campaign never wrote, and have no lead to name them.
        let phone = person.profile.phone.as_ref().map(|phone| phone.2.digits());
        let user_id = person.key.as_ref().and_then(Key::user_id);
        let choice_made = Particulars::OptOut { marketing_opt_out: choice.2, phone, user_id };
        let chosen_at = if choice.1 == Time::BEGINNING { at } else { choice.1 };
        events.push(event(EventType::LeadOptOutChanged, chosen_at, Some(choice_made)));
    }
    events
}

fn about_content<'a>(row: &Row<'a>) -> Option<Event<'a>> {
    let (effect, content) = (row.effect?, row.message.content()?);
    let is_amendment = content.amends_another();
    let is_news = effect.first_live || (effect.better_content && content.is_live());
    let kind = match content.direction {
        _ if !is_news => return None,
        _ if is_amendment || !effect.first_live => EventType::MessageUpdated,
        Direction::Inbound => EventType::MessageReceived,
        Direction::Outbound => EventType::MessageSent,
    };
    Some(Event {
        wamid: Some(row.message.wamid()),
        is_amendment,
        party: row.message.party,
        ..Event::new(kind, row.message.best.occurred_at)
    })
}

fn about_status<'a>(row: &Row<'a>) -> Option<Event<'a>> {
    // A status from history has no time, and so no event.
    let at = row.message.time_of(row.message.status.filter(|_| row.status_advanced)?)?;
    Some(Event {
        wamid: Some(row.message.wamid()),
        party: row.message.party,
        ..Event::new(EventType::MessageStatusChanged, at)
    })
}
