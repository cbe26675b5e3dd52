//! Sending a message, following and cancelling a send, and marking a message read.

use actix_web::{HttpRequest, HttpResponse, web};
use bustia_rules::message::Direction;
use bustia_rules::party::{PersonId, is_user_id};
use bustia_rules::send::{self, Address, SendInfo};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::directory::To;
use super::request::Request;
use super::{intake, queries};
use crate::graph::settings::parse_id;
use crate::journal::ownership;
use crate::leads::routes::leads;
use crate::people::lookup;
use crate::web::State;
use crate::web::problem::{Problem, ProblemBody};
use crate::web::request::{Body, TokenName, json, only, optional_time, without_nul};

const MAX_KEY_BYTES: usize = 255;
const MAX_AUTHOR_CHARS: usize = 200;
const MAX_GROUP_ID_BYTES: usize = 255;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SendInput {
    /// Give this or `recipient`. The message goes to the address that the lead has when it is sent.
    #[schema(value_type = Option<i64>)]
    lead_id: Option<PersonId>,
    /// A phone or a business-scoped user id; or a group's id, if the content's `recipient_type` is `group`.
    #[schema(example = "+34612345678")]
    recipient: Option<String>,
    /// The country of a `recipient` that is a national number.
    region: Option<String>,
    /// By default, that of the lead's latest conversation. A reply prefers one whose window is open.
    phone_number_id: Option<String>,
    /// Meta's own JSON, without the recipient.
    #[schema(value_type = HashMap<String, Value>, example = json!({"type": "text", "text": {"body": "We open at nine"}}))]
    content: Map<String, Value>,
    /// It fails if it is still queued then. At most, and by default, in 30 days.
    #[serde(default, deserialize_with = "optional_time")]
    expires_at: Option<DateTime<Utc>>,
    /// Whether other sends overtake it. By default, true for a template.
    bulk: Option<bool>,
    /// Who wrote it, such as an agent. By default, the name of the token.
    #[schema(min_length = 1, max_length = 200)]
    author: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    /// Also show that you are typing, until you reply or for 25 s.
    #[serde(default)]
    typing: bool,
}

/// Queue a message to be sent, at most once
#[utoipa::path(post, path = "/v1/sends", operation_id = "send", tag = "sends", request_body = SendInput,
    params(("Idempotency-Key" = String, Header, description = "Names this send. Repeating it gives the first one", min_length = 1, max_length = 255)),
    responses((status = 202, description = "It is durable", body = SendInfo)))]
pub async fn create(
    state: web::Data<State>,
    intake: web::Data<intake::Intake>,
    token: web::ReqData<TokenName>,
    http: HttpRequest,
    body: Body,
) -> Result<HttpResponse, Problem> {
    let input: SendInput = json(body)?;
    let key = http.headers().get("Idempotency-Key").filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    let key = key.ok_or(Problem::Malformed("give an Idempotency-Key header, of up to 255 bytes".into()))?;
    state.graph()?;
    let content = Value::from(input.content);
    let to = match (input.lead_id, input.recipient) {
        (None, Some(id)) if send::is_for_group(&content) && (1..=MAX_GROUP_ID_BYTES).contains(&id.len()) => {
            To::Address(Address::Group(id))
        }
        _ if send::is_for_group(&content) => {
            return Err(Problem::Unusable("for a group, give its id as recipient".into()));
        }
        (Some(id), None) => To::Lead(id),
        (None, Some(id)) if is_user_id(&id) => To::Address(Address::User(id)),
        (None, Some(typed)) => {
            To::Address(Address::Phone(leads::read_phone(&state, &typed, input.region.as_deref()).await?))
        }
        _ => return Err(Problem::Unusable("give either lead_id or recipient".into())),
    };
    let number = input.phone_number_id.as_deref().map(parse_id).transpose();
    let author = input.author.unwrap_or(token.into_inner().0);
    if !(1..=MAX_AUTHOR_CHARS).contains(&author.chars().count()) {
        return Err(Problem::Unusable(format!("author takes from 1 to {MAX_AUTHOR_CHARS} characters")));
    }
    let request = Request {
        author,
        id: send::id_for(key.as_bytes()),
        to,
        phone_number_id: number.map_err(|cause| Problem::Unusable(format!("phone_number_id: {cause}")))?,
        content,
        is_bulk: input.bulk,
        expires_at: input.expires_at,
    };
    Ok(HttpResponse::Accepted().json(intake::queue(intake, state, request).await?))
}

/// See how a send stands
#[utoipa::path(get, path = "/v1/sends/{id}", operation_id = "getSend", tag = "sends", params(("id" = String, Path)),
    responses((status = 200, description = "The send", body = SendInfo)))]
pub async fn read(state: web::Data<State>, id: web::Path<String>) -> Result<web::Json<SendInfo>, Problem> {
    shown(&state, &without_nul(&id)).await.map(web::Json)
}

/// Cancel a send that is still waiting
#[utoipa::path(post, path = "/v1/sends/{id}/cancel", operation_id = "cancelSend", tag = "sends", params(("id" = String, Path)),
    responses((status = 200, description = "It will not be sent", body = SendInfo)))]
pub async fn cancel(state: web::Data<State>, id: web::Path<String>) -> Result<web::Json<SendInfo>, Problem> {
    let id = without_nul(&id);
    queries::cancel(&*state.database.pooled().await?, &id).await?;
    let send = Some(shown(&state, &id).await?).filter(|send| send.state == send::State::Cancelled.name());
    send.map(web::Json).ok_or(Problem::Conflict("it is being sent, or has already ended"))
}

/// Mark a customer's message read, and all before it
#[utoipa::path(post, path = "/v1/messages/{wamid}/read", operation_id = "markRead", tag = "sends", request_body = Option<Reading>,
    params(("wamid" = String, Path, description = "Percent-encoded", example = "wamid.example")),
    responses(
        (status = 204, description = "Meta has taken it"),
        (status = 502, description = "Meta refused it, or did not answer", body = ProblemBody, content_type = "application/problem+json"),
    ))]
pub async fn mark_read(
    state: web::Data<State>,
    wamid: web::Path<String>,
    body: Body,
) -> Result<HttpResponse, Problem> {
    let is_empty = body.as_ref().is_ok_and(|body| matches!(body.trim_ascii(), b"" | b"null"));
    let reading: Reading = if is_empty { Reading::default() } else { json(body)? };
    let conn = state.database.pooled().await?;
    let message = lookup::message(&conn, &without_nul(&wamid)).await?.ok_or(Problem::NO_MESSAGE)?;
    let number = message.phone_number_id.filter(|_| message.direction == Direction::Inbound.name());
    let (number, graph) =
        (number.ok_or(Problem::Conflict("that is not a message from a customer"))?, state.graph()?);
    let ownership = ownership::check_connection(state.nats.broker().await?, &state.database, &conn).await?;
    ownership.map_err(|_| {
        Problem::Conflict("the stream serves another database, so this one may not reach customers")
    })?;
    drop(conn);
    graph
        .mark_read(&number, &message.wamid, reading.typing)
        .await
        .map_err(|failure| Problem::Meta(failure.to_string()))?;
    Ok(HttpResponse::NoContent().finish())
}

async fn shown(state: &State, id: &str) -> Result<SendInfo, Problem> {
    queries::shown(&*state.database.pooled().await?, vec![id])
        .await?
        .pop()
        .ok_or(Problem::NotFound("there is no send with that id"))
}

pub fn register(config: &mut web::ServiceConfig) {
    config
        .service(only("GET, POST", "/v1/sends").get(super::list::list).post(create))
        .service(only("GET", "/v1/sends/{id}").get(read))
        .service(only("POST", "/v1/sends/{id}/cancel").post(cancel))
        .service(only("POST", "/v1/messages/{wamid}/read").post(mark_read));
}
