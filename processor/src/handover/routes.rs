//! `PATCH /v1/leads/{id}/conversations/{phone_number_id}`

use actix_web::web;
use bustia_rules::conversation::{BOT, Conversation, HUMAN};
use bustia_rules::party::PersonId;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::ingest::tables::handovers::{self, Handed};
use crate::people::person_locks::Whom;
use crate::people::{conversations, lookup};
use crate::postgres::Conn;
use crate::postgres::locks::Lock;
use crate::postgres::statement::statement;
use crate::refusal::Refused;
use crate::web::State;
use crate::web::problem::Problem;
use crate::web::request::{Body, json, only, without_nul};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Handover {
    handled_by: Handler,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Handler {
    Bot,
    Human,
}

/// Hand a conversation to staff, or back to the bot
#[utoipa::path(patch, path = "/v1/leads/{id}/conversations/{phone_number_id}", operation_id = "handOver", tag = "leads",
    request_body = Handover, params(("id" = i64, Path), ("phone_number_id" = String, Path)),
    responses((status = 200, description = "The conversation", body = Conversation)))]
pub async fn change(
    state: web::Data<State>,
    path: web::Path<(PersonId, String)>,
    body: Body,
) -> Result<web::Json<Conversation>, Problem> {
    let handled_by = match json::<Handover>(body)?.handled_by {
        Handler::Bot => BOT,
        Handler::Human => HUMAN,
    };
    let (id, number) = (path.0, without_nul(&path.1));
    let conversation = state.write(async |conn| hand_over(conn, id, &number, handled_by).await).await?;
    conversation
        .map(web::Json)
        .ok_or(Problem::NotFound("the lead has no conversation with that phone_number_id"))
}

async fn hand_over(
    conn: &Conn,
    id: PersonId,
    number: &str,
    handled_by: &str,
) -> anyhow::Result<Option<Conversation>> {
    Lock::Erasure.share_until_commit(conn).await?;
    Whom { leads: vec![id], ..Whom::default() }.hold(conn).await?;
    let lead_id = lookup::living(conn, id).await?.ok_or(Refused::NoSuchLead(id))?.id;
    let Some(before) = conversations::find(conn, lead_id, number).await? else { return Ok(None) };

    statement!("hand_over")
        .bind("lead", lead_id)
        .bind("number", number)
        .bind("handled_by", handled_by)
        .run(conn)
        .await?;
    if before.handled_by != handled_by {
        handovers::announce(conn, &[Handed { lead_id, phone_number_id: number.into() }]).await?;
    }
    Ok(conversations::find(conn, lead_id, number).await?)
}

pub fn register(config: &mut web::ServiceConfig) {
    config.service(only("PATCH", "/v1/leads/{id}/conversations/{phone_number_id}").patch(change));
}
