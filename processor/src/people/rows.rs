//! A lead and a message as the API and the events show them. A column shows only once it is named here.

use bustia_rules::party::PersonId;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::postgres::schema::{leads, messages};
use bustia_rules::event::MediaInfo;

#[derive(Clone, Default, Queryable, Selectable, Serialize, ToSchema)]
#[diesel(table_name = leads)]
pub struct LeadRow {
    #[schema(value_type = i64)]
    pub id: PersonId,
    pub phone: Option<String>,
    pub name: Option<String>,
    pub username: Option<String>,
    pub address_book_name: Option<String>,
    pub status: String,
    pub source: String,
    pub external_id: Option<String>,
    #[schema(value_type = Option<i64>)]
    pub merged_into: Option<PersonId>,
    pub ad_id: Option<String>,
    pub ctwa_clid: Option<String>,
    pub last_ad_id: Option<String>,
    pub last_ctwa_clid: Option<String>,
    pub last_ad_at: Option<DateTime<Utc>>,
    pub marketing_opt_out: bool,
    pub consented_at: Option<DateTime<Utc>>,
    pub last_inbound_at: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Clone, Default, Queryable, Selectable, Serialize, ToSchema)]
pub struct Message {
    #[diesel(select_expression = messages::wamid.assume_not_null())]
    pub wamid: String,
    #[schema(value_type = Option<i64>)]
    pub lead_id: Option<PersonId>,
    pub phone_number_id: Option<String>,
    pub group_id: Option<String>,
    /// `inbound` or `outbound`.
    #[diesel(select_expression = messages::direction.assume_not_null())]
    pub direction: String,
    /// Null while only statuses are known.
    pub r#type: Option<String>,
    pub body: Option<String>,
    pub reply_to: Option<String>,
    #[diesel(select_expression = messages::occurred_at.assume_not_null())]
    pub occurred_at: DateTime<Utc>,
    /// Orders the messages that share a second.
    #[diesel(select_expression = messages::received_at.assume_not_null())]
    pub received_at: DateTime<Utc>,
    pub status: Option<String>,
    pub sent_at: Option<DateTime<Utc>>,
    pub delivered_at: Option<DateTime<Utc>>,
    pub read_at: Option<DateTime<Utc>>,
    pub played_at: Option<DateTime<Utc>>,
    pub failed_at: Option<DateTime<Utc>>,
    pub error_code: Option<i32>,
    pub errors: Option<Value>,
    pub pricing: Option<Value>,
    pub callback_data: Option<String>,
    /// Who asked for it, if it was sent through Bustia.
    pub author: Option<String>,
    pub edited_at: Option<DateTime<Utc>>,
    /// When its sender deleted it. It then has no body, payload or files.
    pub revoked_at: Option<DateTime<Utc>>,
    /// When its content was removed for good.
    pub redacted_at: Option<DateTime<Utc>>,
    pub reactions: Option<Vec<String>>,
    pub payload: Option<Value>,
    /// It came while Meta's agent or another partner held the thread. A bot should not answer it.
    #[diesel(select_expression = messages::standby.assume_not_null())]
    pub standby: bool,
}

#[derive(Serialize, ToSchema)]
pub struct MessageDetail {
    #[serde(flatten)]
    pub message: Message,
    /// The first of `files`.
    pub media: Option<MediaInfo>,
    pub files: Vec<MediaInfo>,
}

impl MessageDetail {
    pub fn without_files(message: Message) -> Self {
        Self { message, media: None, files: Vec::new() }
    }
}
