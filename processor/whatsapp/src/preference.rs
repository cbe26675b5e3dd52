//! What is said about a person outside any conversation. It is kept as a notice, joins their profile,
//! and creates no lead.

use bustia_rules::item::Item;
use bustia_rules::profile::{Dated, Trust};
use bustia_rules::sighting::Sighting;
use serde_json::Value;

use crate::json::Lenient;
use crate::notice;
use crate::part::Part;

pub fn marketing(part: &Part, json: &Value) -> Result<Item, String> {
    let mut item = notice::read(part, json);
    let (party, _) = part.change.contacts.complete(json.party(&["wa_id"], &["user_id"], &["parent_user_id"]));
    let mut sighting = Sighting::of(&party, item.at, Trust::Live)
        .ok_or("the preference names no usable phone or user id")?;
    let is_marketing = json.text("category").is_none_or(|category| category == "marketing_messages");
    sighting.profile.opt_out = match json.at("value").as_str() {
        Some(choice @ ("stop" | "resume")) if is_marketing => {
            Some(Dated(Trust::Live, item.at, choice == "stop"))
        }
        _ => None,
    };
    item.keys.extend(party.keys());
    item.sightings.push(sighting);
    Ok(item)
}

pub fn address_book(part: &Part, json: &Value) -> Item {
    let mut item = notice::read(part, json);
    let contact = json.at("contact");
    let party = contact.party(&["phone_number", "wa_id"], &["user_id"], &["parent_user_id"]);
    // Staff typed this number, so it does not say how Meta spells it.
    if let Some(mut sighting) = Sighting::of(&party, item.at, Trust::Typed) {
        let name = contact.name("full_name").or_else(|| contact.name("first_name"));
        let is_removal = json.at("action") == "remove";
        if is_removal || name.is_some() {
            sighting.profile.address_book_name =
                Some(Dated(Trust::Live, item.at, name.filter(|_| !is_removal)));
        }
        sighting.profile.username =
            contact.name("username").map(|username| Dated(Trust::Aside, item.at, username));
        item.keys.extend(party.keys());
        item.sightings.push(sighting);
    }
    item
}
