//! The `calls` field. It is kept as a notice and creates no lead, but a customer who calls, or who accepts a
//! call, opens the reply window.

use bustia_rules::item::Item;
use bustia_rules::party::Party;
use bustia_rules::profile::Trust;
use bustia_rules::sighting::Sighting;
use serde_json::Value;

use crate::json::Lenient;
use crate::notice;
use crate::part::Part;

pub fn read(part: &Part, json: &Value) -> Item {
    let mut item = notice::read(part, json);
    let Some(number) = part.change.phone_number_id() else { return item };
    let is_from_customer =
        |call: &&Value| call.at("direction") == "USER_INITIATED" && call.at("event") == "connect";
    let is_accepted =
        |status: &&Value| status.text("status").is_some_and(|name| name.eq_ignore_ascii_case("accepted"));
    let made = json.list("calls").iter().filter(is_from_customer).map(|call| (call, caller(call)));
    let accepted = json.list("statuses").iter().filter(is_accepted).map(|status| (status, callee(status)));

    for (call, party) in made.chain(accepted) {
        let at = call.time("timestamp").unwrap_or(item.at);
        let Some(mut sighting) = Sighting::of(&party, at, Trust::Live) else { continue };
        sighting.profile.calls.insert(number.clone(), at);
        item.at = item.at.max(at);
        item.keys.extend(party.keys());
        item.sightings.push(sighting);
    }
    item
}

fn caller(call: &Value) -> Party {
    call.party(&["from"], &["from_user_id"], &["from_parent_user_id"])
}

fn callee(status: &Value) -> Party {
    status.party(&["recipient_id"], &["recipient_user_id"], &["recipient_parent_user_id"])
}
