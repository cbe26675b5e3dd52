//! `system` messages that move a person to a new number or user id.

use serde_json::Value;

use super::json::Lenient;
use crate::domain::holders::GRACE_DAYS;
use crate::domain::party::{Key, Party};
use crate::domain::profile::{Sighting, Trust};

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
    let at = first.at;
    let sender = json.party(&[], &["from_user_id"], &[]);
    first.profile.moved_to.extend(new.keys().chain(sender.keys()).map(|key| (key, at)));

    let Some(new_phone) = new.phone.as_ref().map(Key::phone) else { return };
    let old_phone = old.phone.as_ref().map(Key::phone);
    if old_phone.as_ref() == Some(&new_phone) {
        return;
    }
    // If the new number was itself retired lately, its grace is running out, and it stays theirs after that.
    first.profile.moved_to.insert((new_phone, at.plus_days(GRACE_DAYS)));
    let only_phone =
        |party: &Party| Sighting::of(&Party { phone: party.phone.clone(), ..Party::default() }, at, trust);
    sightings.extend(only_phone(&new));
    sightings.extend(only_phone(old).map(|sighting| Sighting { retires_key: true, ..sighting }));
}
