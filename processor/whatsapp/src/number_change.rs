//! `system` messages that move a person to a new number or user id.

use bustia_rules::link::{Evidence, GRACE_DAYS, Link};
use bustia_rules::party::{Key, Party};
use bustia_rules::profile::Trust;
use bustia_rules::sighting::Sighting;
use serde_json::Value;

use crate::json::Lenient;

/// Who the person was. The message itself is filed under them.
pub fn before(sender: Party, json: &Value) -> Party {
    let Some(system) = json.get("system") else { return sender };
    let previous =
        system.party(&["customer"], &["previous_user_id"], &["previous_parent_user_id"]).or(&sender);
    if previous.is_unknown() { after(json) } else { previous }
}

/// Who the person is now. Unknown for any other message.
pub fn after(json: &Value) -> Party {
    json.at("system").party(&["new_wa_id", "wa_id"], &["user_id"], &["parent_user_id"])
}

/// Adds the change to `sightings`, whose first is the sighting of `old`.
pub fn extend(sightings: &mut Vec<Sighting>, old: &Party, json: &Value, trust: Trust) {
    let new = after(json);
    let Some(first) = sightings.first_mut().filter(|_| !new.is_unknown()) else { return };
    let (at, old_phone) = (first.at, old.phone.as_ref().map(Key::phone));
    for key in new.keys().chain(json.party(&[], &["from_user_id"], &[]).keys()) {
        if let Some(phone) = old_phone.as_ref().filter(|_| !key.is_phone()) {
            first.links.push(Link::new(Evidence::ChangedId, phone.at(at), key.at(at)));
        }
        first.link(Evidence::NumberChange, &key);
    }

    let Some(new_phone) = new.phone.as_ref().map(Key::phone).filter(|new| Some(new) != old_phone.as_ref())
    else {
        return;
    };
    // If the new number was itself given up lately, its grace is running out, and it stays theirs after that.
    first.links.push(Link::new(
        Evidence::NumberChange,
        first.key.at(at),
        new_phone.at(at.plus_days(GRACE_DAYS)),
    ));
    first
        .links
        .extend(new.user.iter().map(|user| Link::new(Evidence::SeenTogether, new_phone.at(at), user.at(at))));
    first.links.extend(old_phone.map(|phone| Link::about(Evidence::GivenUp, phone.at(at))));
    let only_phone =
        |party: &Party| Sighting::of(&Party { phone: party.phone.clone(), ..Party::default() }, at, trust);
    sightings.extend([&new, old].into_iter().filter_map(only_phone));
}
