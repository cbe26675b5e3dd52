//! What `destinations test` sends. Its lead has the id 0, which no real one has, and a number reserved for fiction.

use bustia_rules::event::{
    ErasedLead, EventType, Farewell, MediaInfo, Merge, OptOut, Particulars, ReceivedNotice, Split,
};
use bustia_rules::party::PersonId;
use bustia_rules::send::{SendInfo, State};
use bustia_rules::time::Time;
use serde_json::{Value, json};

use crate::people::rows::MessageDetail;
use crate::people::rows::{LeadRow, Message};
use bustia_rules::conversation::{BOT, Conversation};

/// A status of a message that was never sent, so that no bot answers it.
pub const WEBHOOK: &str = r#"{"object":"whatsapp_business_account","entry":[{"id":"0","changes":[{"field":"messages","value":{"messaging_product":"whatsapp","metadata":{"display_phone_number":"12025550100","phone_number_id":"0"},"statuses":[{"id":"wamid.sample","status":"sent","timestamp":"1767225600","recipient_id":"12025550123"}]}}]}]}"#;

const ID: PersonId = PersonId(0);
const PHONE: &str = "12025550123";

pub fn event(kind: EventType, id: &str) -> Value {
    let now = Time::now().utc();
    let lead = LeadRow {
        id: ID,
        phone: Some(PHONE.into()),
        name: Some("Sample".into()),
        status: "new".into(),
        source: "whatsapp".into(),
        created_at: now,
        updated_at: now,
        ..LeadRow::default()
    };
    let is_outbound = matches!(kind, EventType::MessageSent | EventType::MessageStatusChanged);
    let message = Message {
        wamid: "wamid.sample".into(),
        lead_id: Some(ID),
        direction: if is_outbound { "outbound" } else { "inbound" }.into(),
        r#type: Some("text".into()),
        body: Some("A sample from Bustia".into()),
        status: is_outbound.then(|| "sent".into()),
        occurred_at: now,
        received_at: now,
        ..Message::default()
    };
    let mut data = serde_json::Map::from_iter([("lead".into(), json!(lead))]);
    if kind.shows_a_message() {
        data.insert("message".into(), json!(message));
    }
    if kind == EventType::TurnReady {
        data.insert("conversation".into(), json!(conversation()));
        data.insert("messages".into(), json!([MessageDetail::without_files(message)]));
        data.insert("history".into(), json!([]));
    }
    if let Value::Object(members) = json!(particulars(kind)) {
        data.extend(members);
    }
    json!({"id": id, "type": kind.name(), "timestamp": now.to_rfc3339(), "test": true, "data": data})
}

fn conversation() -> Conversation {
    Conversation { phone_number_id: "0".into(), handled_by: BOT.into(), ..Conversation::default() }
}

fn particulars(kind: EventType) -> Option<Particulars<'static>> {
    let media = |state: &str| Particulars::Media {
        media: MediaInfo {
            position: 0,
            state: state.into(),
            mime_type: None,
            filename: None,
            size: None,
            sha256: None,
            last_error: None,
        },
    };
    let send = |state: State| Particulars::Send {
        send: Box::new(SendInfo {
            id: "snd_sample".into(),
            state: state.name().into(),
            ..SendInfo::default()
        }),
    };
    Some(match kind {
        EventType::LeadUpdated => Particulars::Update { changed: ["status".into()].into() },
        EventType::LeadMerged => Particulars::Merge(Merge { merged_id: ID, merged_external_id: None }),
        EventType::LeadSplit => Particulars::Split(Split { split_id: ID, split_external_id: None }),
        EventType::LeadOptOutChanged => {
            Particulars::OptOut(OptOut { marketing_opt_out: false, phone: Some(PHONE), user_id: None })
        }
        EventType::LeadErased => Particulars::Erasure(Farewell {
            lead: ErasedLead { id: ID, external_id: None },
            merged_ids: Vec::new(),
        }),
        EventType::ConversationUpdated => Particulars::Conversation { conversation: conversation() },
        EventType::SendFailed => send(State::Failed),
        EventType::SendUnknown => send(State::Unknown),
        EventType::MediaStored => media("stored"),
        EventType::MediaFailed => media("failed"),
        EventType::NoticeReceived => Particulars::Notice {
            notice: ReceivedNotice {
                id: 0,
                field: "sample",
                kind: None,
                account_id: None,
                phone_number_id: None,
                occurred_at: Time::now().utc(),
                payload: json!({}),
            },
        },
        _ => return None,
    })
}
