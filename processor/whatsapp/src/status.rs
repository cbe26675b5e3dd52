//! An entry of `statuses`: a delivery status, a group member's, or something else that shares the list.

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::item::{Item, MemberStatus, Record};
use bustia_rules::message::{Delivery, Errors, MessageItem};
use bustia_rules::meta_error::OPTED_OUT;
use bustia_rules::party::Party;
use bustia_rules::profile::{Dated, Trust};
use bustia_rules::send;
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;
use serde_json::Value;

use crate::contacts::Contact;
use crate::error::MetaError;
use crate::json::Lenient;
use crate::part::Part;
use crate::{content, notice};

pub fn read(part: &Part, json: &Value, items: &mut Vec<Item>) -> Result<(), String> {
    let wamid = json.text("id").filter(|id| !id.trim().is_empty()).ok_or("the status has no id")?;
    if json.at("type") == "call" || json.at("type") == "payment" || json.get("payment").is_some() {
        items.push(notice::read(part, json));
        return Ok(());
    }
    let at = json.time("timestamp").unwrap_or(part.change.sent_at);
    let status = json.at("status").as_str().and_then(DeliveryStatus::parse);
    let member = member(json);
    let is_group = json.at("recipient_type") == "group" || !member.is_unknown();
    let (party, contact) = match (is_group, member) {
        (true, member) if member.is_unknown() => (member, None),
        (true, member) => part.change.contacts.complete(member),
        (false, _) => part.change.contacts.complete(recipient(json)),
    };
    let member = party.key().filter(|_| is_group);
    let about_party = |record| Item { keys: party.keys().collect(), ..Item::new(at, record) };

    let message = MessageItem {
        wamid: wamid.clone(),
        party: party.key().filter(|_| !is_group),
        phone_number_id: part.change.phone_number_id(),
        group_id: json.text("recipient_id").filter(|_| is_group),
        occurred_at: at,
        content: None,
        delivery: if member.is_some() { Delivery::default() } else { delivery(json, status, at) },
    };
    let is_stop = json.list("errors").iter().any(|error| MetaError::read(error).code == Some(OPTED_OUT));
    items.push(Item {
        sightings: Vec::from_iter(sighting(&party, contact, at, is_stop)),
        ..about_party(Record::Message(message))
    });
    match (status, member) {
        (Some(status), Some(member)) => {
            items.push(about_party(Record::MemberStatus(MemberStatus {
                wamid,
                member,
                status,
                payload: json.to_string(),
            })));
        }
        (Some(_), None) => {}
        (None, _) => items.push(Item { unknown: Some("status"), ..notice::read(part, json) }),
    }
    Ok(())
}

fn recipient(json: &Value) -> Party {
    json.party(
        &["recipient_id"],
        &["recipient_user_id"],
        &["recipient_parent_user_id", "parent_recipient_user_id"],
    )
}

fn member(json: &Value) -> Party {
    let phone = ["recipient_participant_id", "participant_recipient_id"];
    json.party(&phone, &["recipient_participant_user_id"], &["recipient_participant_parent_user_id"])
}

fn delivery(json: &Value, status: Option<DeliveryStatus>, at: Time) -> Delivery {
    let pricing =
        [json.at("pricing"), json.at("conversation").at("pricing")].into_iter().find(|json| json.is_object());
    let first_error = json.list("errors").first().map(MetaError::read);
    let data = content::callback_data(json);
    let (send, own_data) = data.as_deref().map(send::untagged).unwrap_or_default();
    Delivery {
        pricing: pricing.map(Value::to_string),
        errors: first_error.map(|first| Errors {
            json: json.at("errors").to_string(),
            first_code: first.code,
            first_reason: first.reason,
        }),
        callback_data: own_data.map(str::to_owned),
        send,
        ..status.map(|status| Delivery::reached(status, at)).unwrap_or_default()
    }
}

/// A status links identities. What else it tells is left undated wherever the date cannot matter, so
/// that a campaign does not rewrite a profile or a link for every status.
fn sighting(party: &Party, contact: Option<&Contact>, at: Time, is_stop: bool) -> Option<Sighting> {
    fn aside<T>(value: T) -> Dated<T> {
        Dated(Trust::Aside, Time::BEGINNING, value)
    }
    let spelling_matters = party.phone.as_ref().is_some_and(|phone| phone.other_spelling().is_some());
    if party.user.is_none() && party.parent.is_none() && !spelling_matters && !is_stop {
        return None;
    }
    let mut sighting = Sighting::of(party, at, Trust::Live)?;
    if !spelling_matters {
        sighting.profile.phone = party.phone.clone().map(aside);
    }
    sighting.links.iter_mut().for_each(|link| link.last_at = at.start_of_day());
    sighting.profile.opt_out = is_stop.then_some(Dated(Trust::Live, at, true));
    sighting.profile.name = contact.and_then(Contact::name).map(aside);
    sighting.profile.username = contact.and_then(Contact::username).map(aside);
    Some(sighting)
}
