//! The `webhooks` part of the OpenAPI document, which utoipa cannot write: one for each type of event.

use bustia_rules::event::EventType;
use serde_json::{Map, Value, json};

/// Also adds the schema `Event`, which is any of them, told apart by `type`.
pub fn add_to(document: &mut Value) {
    let (mut schemas, mut webhooks) = (Map::new(), Map::new());
    for kind in EventType::ALL {
        let name = format!("{kind:?}Event");
        webhooks.insert(kind.name().into(), webhook(*kind, &name));
        schemas.insert(name, envelope(*kind));
    }
    let any: Vec<_> = schemas.keys().map(|name| schema(name)).collect();
    schemas.insert("Event".into(), json!({"oneOf": any}));

    if let Some(Value::Object(all)) = document.pointer_mut("/components/schemas") {
        all.extend(schemas);
    }
    if let Value::Object(members) = document {
        members.insert("webhooks".into(), webhooks.into());
    }
}

fn webhook(kind: EventType, name: &str) -> Value {
    let header = |name| json!({"name": name, "in": "header", "required": true, "schema": {"type": "string"}});
    json!({"post": {
        "summary": format!("The event {}, signed by Standard Webhooks", kind.name()),
        "security": [],
        "parameters": (["webhook-id", "webhook-timestamp", "webhook-signature"].map(header)),
        "requestBody": {"required": true, "content": {"application/json": {"schema": schema(name)}}},
        "responses": {
            "2XX": {"description": "Accepted"},
            "410": {"description": "Stops delivery until an operator resumes it"},
            "429": {"description": "Pauses delivery, for as long as Retry-After says"},
        },
    }})
}

fn envelope(kind: EventType) -> Value {
    json!({
        "type": "object",
        "required": ["id", "type", "timestamp", "sequence", "data"],
        "properties": {
            "id": {"type": "string", "description": "The same on every attempt"},
            "type": {"type": "string", "const": kind.name()},
            "timestamp": {"type": "string", "format": "date-time"},
            "sequence": {"type": "integer", "format": "int64", "description": "Rises with each of a person's events"},
            "replayed": {"type": "boolean", "description": "Set on an event from `replay --to`"},
            "test": {"type": "boolean", "description": "Set on a sample from `destinations test`"},
            "data": data(kind),
        },
    })
}

fn data(kind: EventType) -> Value {
    use EventType::*;
    let (lead, maybe_lead) = (member("lead", schema("LeadRow")), member("lead", or_null("LeadRow")));
    let message = member("message", schema("Message"));
    let optional = |name: &str, of| json!({"type": "object", "properties": {name: schema(of)}});
    let parts = match kind {
        LeadCreated => vec![lead],
        LeadUpdated => vec![
            lead,
            json!({"type": "object", "properties": {"changed": list_of(json!({"type": "string"}))}}),
        ],
        LeadMerged => vec![lead, schema("Merge")],
        LeadSplit => vec![lead, schema("Split")],
        LeadOptOutChanged => vec![maybe_lead, schema("OptOut")],
        LeadErased => vec![schema("Farewell")],
        MessageReceived | MessageSent => vec![maybe_lead, message],
        MessageUpdated => {
            vec![maybe_lead, member("message", or_null("Message")), optional("change", "Message")]
        }
        MessageStatusChanged => vec![maybe_lead, message, optional("member", "Member")],
        MediaStored | MediaFailed => vec![maybe_lead, message, member("media", schema("MediaInfo"))],
        SendFailed | SendUnknown => vec![maybe_lead, member("send", schema("Send"))],
        ConversationUpdated => vec![lead, member("conversation", schema("Conversation"))],
        TurnReady => vec![
            lead,
            member("conversation", schema("Conversation")),
            member("messages", list_of(schema("MessageDetail"))),
            member("history", list_of(schema("MessageDetail"))),
        ],
        NoticeReceived => vec![maybe_lead, member("notice", schema("ReceivedNotice"))],
    };
    json!({"allOf": parts})
}

fn member(name: &str, schema: Value) -> Value {
    json!({"type": "object", "required": [name], "properties": {name: schema}})
}

fn list_of(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

fn schema(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn or_null(name: &str) -> Value {
    json!({"oneOf": [schema(name), {"type": "null"}]})
}
