//! Digests that are stored. Were one of these to change, a redelivery would be stored twice. The members of
//! each item are out of order on purpose.

use bustia_rules::item::Record;
use bustia_rules::time::Time;
use bustia_rules::wamid::Anatomy;

use crate::parse;

fn record(field: &str, value: &str) -> Record {
    let body =
        format!(r#"{{"entry": [{{"id": "1", "changes": [{{"field": "{field}", "value": {value}}}]}}]}}"#);
    parse(body.as_bytes(), Time(1)).remove(0).record
}

#[test]
fn of_content() {
    let value = r#"{"messages": [{"type": "text", "text": {"z": 1, "body": "olá"}, "id": "wamid.1", "from": "34600000001"}]}"#;
    let Record::Message(message) = record("messages", value) else { panic!("not a message") };
    assert_eq!(message.content.unwrap().digest, -6_364_461_130_997_066_698);
}

#[test]
fn of_a_notice() {
    let value = r#"{"reason": {"z": 1, "a": 2}, "event": "PAUSED"}"#;
    let Record::Notice(notice) = record("flows", value) else { panic!("not a notice") };
    assert_eq!(
        hex::encode(notice.digest.0),
        "2ab5a4ebe0125951abf71e5928def3319c26b89f80d5a7ac092914e1d2190b99"
    );
}

#[test]
fn of_a_dead_letter() {
    let value = r#"{"messages": [{"type": "text", "from": "34600000001"}]}"#;
    let Record::DeadLetter(letter) = record("messages", value) else { panic!("not a dead letter") };
    assert_eq!(
        hex::encode(letter.digest.0),
        "5c5a180375244f65c87209565be67f96d3cc6a0a93ec3348858d8be56be6984e"
    );
}

#[test]
fn of_a_wamid() {
    assert_eq!(Anatomy::of("wamid.HBgBMRUCABIYAUEA").unwrap().alias(), -4_422_090_057_628_587_683);
}
