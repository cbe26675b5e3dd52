//! The parser as a whole.

use bustia_rules::message::MessageItem;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::*;

const NOW: Time = Time(1_800_000_000);

fn webhook(field: &str, mut value: Value) -> Value {
    value["metadata"] = json!({"display_phone_number": "34900000000", "phone_number_id": "77"});
    json!({"entry": [{"id": "1", "changes": [{"field": field, "value": value}]}]})
}

fn items(body: &Value) -> Vec<Item> {
    parse(body.to_string().as_bytes(), NOW)
}

fn message(mut content: Value) -> MessageItem {
    (content["id"], content["from"]) = (json!("wamid.1"), json!("34600000001"));
    match items(&webhook("messages", json!({"messages": [content]}))).remove(0).record {
        Record::Message(message) => message,
        other => panic!("not a message: {other:?}"),
    }
}

fn kinds(items: &[Item]) -> Vec<&'static str> {
    let kind = |item: &Item| match item.record {
        Record::Message(_) => "message",
        Record::MemberStatus(_) => "member status",
        Record::Notice(_) => "notice",
        Record::DeadLetter(_) => "dead letter",
        Record::Nothing => "nothing",
    };
    items.iter().map(kind).collect()
}

fn one_of_everything() -> Vec<Value> {
    let text = json!({"id": "wamid.1", "from": "5511987650000", "timestamp": "1790000000", "type": "text", "text": {"body": "olá"}});
    let moved = json!({"id": "wamid.2", "from": "34600000001", "type": "system", "system": {"wa_id": "34600000002", "user_id": "ES.2"}});
    let edit = json!({"id": "wamid.3", "to": "34600000001", "type": "edit", "edit": {"original_message_id": "wamid.HBgBMRUCABIYAUEA", "message": text}});
    let status = json!({"id": "wamid.4", "status": "read", "recipient_type": "group", "recipient_id": "g", "recipient_participant_id": "34600000001"});
    let thread = json!({"id": "5511987650000", "context": {"user_id": "BR.1"}, "messages": [text]});
    vec![
        webhook(
            "messages",
            json!({"contacts": [{"wa_id": "5511987650000", "profile": {"name": "A"}}], "messages": [text, moved], "errors": [{"code": 1}]}),
        ),
        webhook("standby", json!({"standby": {"statuses": [status], "message_echoes": [edit]}})),
        webhook("history", json!({"history": [{"threads": [thread], "errors": [{"code": 2}]}]})),
        webhook("user_preferences", json!({"user_preferences": [{"wa_id": "34600000001", "value": "stop"}]})),
        webhook(
            "smb_app_state_sync",
            json!({"state_sync": [{"contact": {"phone_number": "34600000001", "full_name": "B"}}]}),
        ),
        webhook("account_update", json!({"event": "ACCOUNT_RESTRICTION"})),
    ]
}

#[test]
fn every_type_has_a_readable_body() {
    const ANSWERS: &str = r#"{"flow_token": "t", "extras": ["tea", "cake"], "day": "Tuesday", "guest": {"age": 7}, "note": "",
        "photo": [{"id": "1", "file_name": "door.jpg", "mime_type": "image/jpeg"}], "said": "a\u0000b"}"#;
    for (kind, detail, body) in [
        ("text", json!({"body": "hola"}), Some("hola")),
        ("text", json!({"body": 42}), Some("42")),
        ("image", json!({"id": "1", "caption": "the roof"}), Some("the roof")),
        ("document", json!({"id": "1", "filename": "plan.pdf"}), Some("plan.pdf")),
        ("audio", json!({"id": "1", "voice": true}), None),
        ("location", json!({"latitude": 41.5, "longitude": "2.1"}), Some("41.5, 2.1")),
        ("location", json!({"latitude": 41.5, "name": "Depot", "address": "Dock 4"}), Some("Depot, Dock 4")),
        (
            "contacts",
            json!([{"name": {"formatted_name": "Garage"}, "phones": [{"phone": "+34 900"}]}]),
            Some("Garage, +34 900"),
        ),
        ("reaction", json!({"message_id": "wamid.0", "emoji": "👍"}), Some("👍")),
        ("reaction", json!({"message_id": "wamid.0", "emoji": ""}), None),
        ("button", json!({"payload": "p", "text": "Yes"}), Some("Yes")),
        (
            "interactive",
            json!({"type": "list_reply", "list_reply": {"id": "r", "title": "Monday"}}),
            Some("Monday"),
        ),
        ("interactive", json!({"nfm_reply": {"body": "Sent", "response_json": "{}"}}), Some("Sent")),
        (
            "interactive",
            json!({"nfm_reply": {"body": "Sent", "response_json": ANSWERS}}),
            Some("day: Tuesday\nextras: tea, cake\nguest.age: 7\nphoto: door.jpg\nsaid: a\u{fffd}b"),
        ),
        (
            "interactive",
            json!({"nfm_reply": {"name": "address_message", "body": "Dock 4", "response_json": ANSWERS}}),
            Some("Dock 4"),
        ),
        ("interactive", Value::Null, None),
        (
            "order",
            json!({"text": "Soon, please", "product_items": [{"product_retailer_id": "tile", "quantity": 3}]}),
            Some("Soon, please\n3 × tile"),
        ),
        (
            "order",
            json!({"text": "", "product_items": [{"product_retailer_id": "tile", "quantity": "3"}]}),
            Some("3 × tile"),
        ),
        ("system", json!({"body": "Changed number"}), Some("Changed number")),
        ("edit", json!({"message": {"type": "image", "image": {"caption": "new"}}}), Some("new")),
    ] {
        let content = message(json!({"type": kind, kind: detail})).content.unwrap();
        assert_eq!((content.kind.as_str(), content.body.as_deref()), (kind, body), "{detail}");
    }
}

#[test]
fn times_may_be_strings_numbers_milliseconds_or_missing() {
    for (given, seconds) in [
        (json!("1790000000"), 1_790_000_000),
        (json!(1_790_000_000_123_u64), 1_790_000_000),
        (json!(""), NOW.0),
        (json!("NaN"), NOW.0),
    ] {
        assert_eq!(message(json!({"timestamp": given})).occurred_at, Time(seconds));
    }
}

#[test]
fn the_field_decides_and_never_the_shape() {
    let statuses =
        json!({"statuses": [{"id": "wacid.1", "status": "failed", "recipient_id": "34600000001"}]});
    assert_eq!(kinds(&items(&webhook("calls", statuses.clone()))), ["notice"]);
    assert_eq!(kinds(&items(&webhook("messages", statuses))), ["message"]);
}

#[test]
fn a_lone_contact_is_not_pinned_on_several_people() {
    let status = |phone| json!({"id": phone, "status": "sent", "recipient_id": phone});
    let body =
        |statuses| webhook("messages", json!({"contacts": [{"user_id": "ES.1"}], "statuses": statuses}));
    assert_eq!(items(&body(json!([status("34600000001")])))[0].keys.len(), 2);
    assert!(
        items(&body(json!([status("34600000001"), status("34600000002")])))
            .iter()
            .all(|item| item.keys.len() == 1)
    );
}

#[test]
fn absurd_nesting_costs_only_its_own_item() {
    let fine = json!({"id": "wamid.1", "from": "34600000001"});
    let body = webhook("messages", json!({"messages": [fine, "DEEP", fine]})).to_string();
    let body = body.replace("\"DEEP\"", &["[".repeat(500_000), "]".repeat(500_000)].concat());
    assert_eq!(kinds(&parse(body.as_bytes(), NOW)), ["message", "dead letter", "message"]);
    assert_eq!(kinds(&parse("{\"entry\":".repeat(300_000).as_bytes(), NOW)), ["dead letter"]);
}

#[test]
fn a_body_taken_apart_holds_the_same_items() {
    for body in one_of_everything() {
        let singles = take_apart(body.to_string().as_bytes(), NOW).into_iter().enumerate().flat_map(
            |(place, letter)| match letter.record {
                Record::DeadLetter(letter) => {
                    parse(&letter.raw, NOW).into_iter().map(move |item| Item { place, ..item })
                }
                other => panic!("not a dead letter: {other:?}"),
            },
        );
        assert_eq!(format!("{:?}", singles.collect::<Vec<_>>()), format!("{:?}", items(&body)));
    }
}

#[test]
fn no_mutation_makes_the_parser_panic_or_yield_nul() {
    fn mutate(json: &mut Value, rng: &mut StdRng) {
        let odd = [
            json!(null),
            json!(""),
            json!(-1),
            json!(1e300),
            json!([]),
            json!([[{}]]),
            json!({}),
            json!("\0é"),
            json!(true),
        ];
        match json {
            _ if rng.random_bool(0.03) => *json = odd.choose(rng).unwrap().clone(),
            Value::Array(elements) => elements.iter_mut().for_each(|element| mutate(element, rng)),
            Value::Object(members) => members.values_mut().for_each(|member| mutate(member, rng)),
            _ => {}
        }
    }
    let (bodies, mut rng) = (one_of_everything(), StdRng::seed_from_u64(1));
    for _ in 0..20_000 {
        let mut json = bodies.choose(&mut rng).unwrap().clone();
        mutate(&mut json, &mut rng);
        let mut bytes = json.to_string().into_bytes();
        for _ in 0..rng.random_range(0..3) {
            let at = rng.random_range(0..bytes.len());
            let splice: [&[u8]; 7] = [b"", b"\\", b"\\ud83d", b"\"", b"\xff", b"]", "\\é".as_bytes()];
            bytes.splice(
                at..at + usize::from(bytes.len() > 1),
                splice.choose(&mut rng).unwrap().iter().copied(),
            );
        }
        for item in parse(&bytes, NOW).into_iter().chain(take_apart(&bytes, NOW)) {
            assert!(bustia_rules::time::Period::ALWAYS.contains(item.at));
            if let Record::Message(message) = item.record {
                assert!(
                    !message.wamid.contains('\0')
                        && !message
                            .content
                            .is_some_and(|content| content.body.is_some_and(|body| body.contains('\0')))
                );
            }
        }
    }
}
