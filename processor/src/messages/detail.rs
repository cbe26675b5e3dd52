//! Recording a message that the CRM sent, and reading one.

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use bustia_rules::item::Item;
use bustia_rules::message::Direction;
use bustia_rules::party::{Key, Party, is_user_id};
use bustia_rules::phone::Phone;
use bustia_rules::time::Time;
use bustia_whatsapp::login_code;
use bustia_whatsapp::recorded::Recorded;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::people::lookup;
use crate::people::rows::MessageDetail;
use crate::postgres::Conn;
use crate::web::State;
use crate::web::problem::Problem;
use crate::web::request::{Body, json, optional_time, without_nul};
use crate::{ingest, media};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SentMessage {
    /// The id that Meta answered.
    #[schema(min_length = 1, example = "wamid.example")]
    wamid: String,
    /// The `wa_id` that Meta answered, or the recipient's business-scoped user id.
    #[schema(example = "34612345678")]
    recipient: String,
    /// What was sent to Meta.
    #[schema(value_type = HashMap<String, Value>, example = json!({"type": "text", "text": {"body": "Your order has shipped"}}))]
    content: Map<String, Value>,
    phone_number_id: Option<String>,
    /// Now, if absent.
    #[serde(default, deserialize_with = "optional_time")]
    sent_at: Option<DateTime<Utc>>,
}

/// Record a message that you sent
///
/// Statuses that came first are kept. It creates no lead: the message joins one whenever there is one.
#[utoipa::path(post, path = "/v1/messages", operation_id = "recordMessage", tag = "messages", request_body = SentMessage, responses(
    (status = 201, description = "Recorded", body = MessageDetail),
    (status = 200, description = "It already had content", body = MessageDetail),
))]
pub async fn record(state: web::Data<State>, body: Body) -> Result<HttpResponse, Problem> {
    let sent: SentMessage = json(body)?;
    let wamid = sent.wamid.clone();
    let item = sent.into_item()?;
    if lookup::message(&*state.database.pooled().await?, &wamid)
        .await?
        .is_some_and(|stored| stored.direction == Direction::Inbound.name())
    {
        return Err(Problem::Conflict("that wamid is a message from a customer"));
    }
    let mode = state.quiet.clone().with_events();
    let outcome = state.write(async |conn| ingest::apply(conn, &[&item], &mode).await).await?;
    let stored = detail(&*state.database.pooled().await?, &wamid)
        .await?
        .ok_or(Problem::Conflict("it was erased, or is past the retention period"))?;
    Ok(HttpResponse::build(if outcome.new_messages.is_empty() {
        StatusCode::OK
    } else {
        StatusCode::CREATED
    })
    .json(stored))
}

/// Read a message, with its status times and the state of its media
#[utoipa::path(get, path = "/v1/messages/{wamid}", operation_id = "getMessage", tag = "messages",
    params(("wamid" = String, Path, description = "Percent-encoded", example = "wamid.example")),
    responses((status = 200, description = "The message", body = MessageDetail)))]
pub async fn read(
    state: web::Data<State>,
    wamid: web::Path<String>,
) -> Result<web::Json<MessageDetail>, Problem> {
    let conn = state.database.pooled().await?;
    detail(&conn, &without_nul(&wamid)).await?.map(web::Json).ok_or(Problem::NO_MESSAGE)
}

async fn detail(conn: &Conn, wamid: &str) -> Result<Option<MessageDetail>, Problem> {
    Ok(media::queries::with_files(conn, Vec::from_iter(lookup::message(conn, wamid).await?)).await?.pop())
}

impl SentMessage {
    fn into_item(self) -> Result<Item, Problem> {
        let user = is_user_id(&self.recipient).then(|| Key::user(&self.recipient));
        let party = Party { phone: Phone::parse(&self.recipient), user, parent: None };
        let at = self.sent_at.map_or_else(Time::now, Time::from);
        let complaint = match () {
            () if self.wamid.is_empty() => Some("the wamid is empty"),
            () if party.is_unknown() => Some("the recipient is neither a phone nor a user id"),
            () if at <= Time::BEGINNING || at > Time::now().plus_days(1) => {
                Some("sent_at is before 1970, or in the future")
            }
            () => None,
        };
        if let Some(complaint) = complaint {
            return Err(Problem::Unusable(complaint.into()));
        }
        let Self { wamid, content, phone_number_id, .. } = self;
        let content = Value::from(content);
        Ok(Recorded {
            group_id: None,
            wamid,
            recipient: party,
            content: if login_code::seems_to_be_in(&content) {
                login_code::masked(&content)
            } else {
                content
            },
            text: None,
            phone_number_id,
            sent_at: at,
        }
        .into_item())
    }
}
