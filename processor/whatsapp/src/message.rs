//! A message: from a customer, echoed from the Business app, or out of history.

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::item::{Item, Record};
use bustia_rules::link::Evidence;
use bustia_rules::message::{Content, Delivery, Direction, MessageItem};
use bustia_rules::party::{Key, Party};
use bustia_rules::phone::Phone;
use bustia_rules::profile::{Ad, Dated, Source, Trust};
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;
use serde_json::Value;

use crate::contacts::Contact;
use crate::json::Lenient;
use crate::part::{List, Part};
use crate::{content, number_change};

pub fn read(part: &Part, json: &Value) -> Result<Item, String> {
    let wamid = json.text("id").filter(|id| !id.trim().is_empty()).ok_or("the message has no id")?;
    let at = json.time("timestamp").unwrap_or(part.change.sent_at);
    let is_history = part.change.field == "history";
    let direction = direction(part, json);
    let group_id = json.text("group_id");

    let is_own_word = matches!(part.list, List::Messages) && !is_history && json.get("system").is_none();
    let named = other_party(part, json, direction);
    let (party, contact) = if is_own_word {
        part.change.contacts.complete_sender(named)
    } else {
        part.change.contacts.complete(named)
    };
    let contacts_phone = contact.filter(|_| is_own_word).and_then(Contact::phone).map(Key::phone);
    let second_phone = contacts_phone.filter(|second| party.keys().all(|key| key != *second));
    let party = with_shared_number(party, json, direction);
    let party = number_change::before(party, json);
    // The media that follows history may name only the business; its thread named the customer.
    if party.is_unknown() && !(direction == Direction::Outbound && (is_history || group_id.is_some())) {
        return Err("the message names no usable phone or user id".into());
    }

    let (trust, source) =
        if is_history { (Trust::History, Source::WhatsappHistory) } else { (Trust::Live, Source::Whatsapp) };
    let mut sightings =
        Vec::from_iter(Sighting::of(&party, at, trust).map(|sighting| sighting.creating_lead(source)));
    if let Some(Sighting { profile, .. }) = sightings.first_mut() {
        let username = contact
            .and_then(|contact| contact.username())
            .or_else(|| thread(part).at("context").name("username"));
        profile.name = contact.and_then(|contact| contact.name()).map(|name| Dated(trust, at, name));
        profile.username = username.map(|username| Dated(trust, at, username));
        profile.last_inbound = (direction == Direction::Inbound && !is_history).then_some(at);
        profile.ad = ad(json.at("referral"), at);
    }
    if let Some((sighting, second)) = sightings.first_mut().zip(second_phone.as_ref()) {
        sighting.link(Evidence::SeenTogether, second);
    }
    number_change::extend(&mut sightings, &party, json, trust);

    let content =
        Content { is_standby: part.change.field == "standby", ..content::read(json, direction, is_history) };
    let unknown = (!content::is_known(&content.kind)).then_some("type");
    let status = history_status(json).filter(|_| direction == Direction::Outbound);
    let message = MessageItem {
        wamid,
        party: party.key(),
        phone_number_id: part.change.phone_number_id(),
        group_id,
        occurred_at: at,
        content: Some(content),
        delivery: Delivery { status, ..Delivery::default() },
    };
    let keys = party.keys().chain(second_phone).chain(number_change::after(json).keys()).collect();
    Ok(Item { keys, sightings, unknown, ..Item::new(at, Record::Message(message)) })
}

fn direction(part: &Part, json: &Value) -> Direction {
    let is_from_business = || {
        let key = |json: &Value, name| Phone::parse(&json.text(name)?).as_ref().map(Key::phone);
        match (key(json, "from"), part.change.business_key()) {
            (Some(from), Some(business)) if from == business => true,
            (Some(from), None) => key(thread(part), "id").is_some_and(|customer| customer != from),
            _ => sender(json).is_unknown() && !recipient(json).is_unknown(),
        }
    };
    let is_outbound =
        matches!(part.list, List::Echoes) || (part.change.field == "history" && is_from_business());
    if is_outbound { Direction::Outbound } else { Direction::Inbound }
}

fn other_party(part: &Part, json: &Value, direction: Direction) -> Party {
    let named = match direction {
        Direction::Inbound => sender(json),
        Direction::Outbound => recipient(json).or(&recipient(json.at("message"))),
    };
    let thread = thread(part);
    let of_thread = thread.party(&["id"], &[], &[]).or(&thread.at("context").party(
        &["wa_id"],
        &["user_id"],
        &["parent_user_id"],
    ));
    if named.contradicts(&of_thread) { named } else { named.or(&of_thread) }
}

fn sender(json: &Value) -> Party {
    json.party(&["from"], &["from_user_id"], &["from_parent_user_id"])
}

fn recipient(json: &Value) -> Party {
    json.party(&["to"], &["to_user_id", "recipient"], &["to_parent_user_id"])
}

fn thread<'a>(part: &Part<'a>) -> &'a Value {
    if let List::Thread(thread) = part.list { thread } else { &Value::Null }
}

/// A contact card is somebody else's, unless it answers the business's request for the sender's number.
fn with_shared_number(party: Party, json: &Value, direction: Direction) -> Party {
    let answers_request = |json: &Value| json.at("origin") == "contact_request";
    let own_card = json.list("contacts").iter().find(|card| answers_request(card) || answers_request(json));
    match own_card.and_then(|card| card.list("phones").first()) {
        Some(number) if direction == Direction::Inbound => {
            party.or(&number.party(&["wa_id", "phone"], &[], &[]))
        }
        _ => party,
    }
}

fn ad(referral: &Value, at: Time) -> Option<Ad> {
    let (id, click) = (referral.text("source_id"), referral.text("ctwa_clid"));
    (id.is_some() || click.is_some()).then(|| Ad { at, lacks_click: click.is_none(), id, click })
}

fn history_status(json: &Value) -> Option<DeliveryStatus> {
    let name = json.at("history_context").text("status")?;
    if name.eq_ignore_ascii_case("error") {
        Some(DeliveryStatus::Failed)
    } else {
        DeliveryStatus::parse(&name)
    }
}
