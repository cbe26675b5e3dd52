//! Adding a lead, and looking one up.

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use bustia_rules::party::{Key, PersonId};
use bustia_rules::phone::Phone;
use bustia_rules::profile::Source;
use bustia_rules::typed_phone;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::ingest::Mode;
use crate::leads::crm::{CrmFields, MAX_FIELD_CHARS, Overwrite};
use crate::leads::upsert::{self, CrmLead, Upserted};
use crate::people::locking;
use crate::people::lookup::{self, Lead};
use crate::people::typed_numbers;
use crate::web::State;
use crate::web::problem::Problem;
use crate::web::request::{Body, json, optional_time, without_nul};
use bustia_rules::typed_phone::Home;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LeadInput {
    /// As the person typed it. Give `region` too, unless it starts with `+` or `00` or is as Meta writes it.
    #[schema(example = "+34 612 34 56 78")]
    phone: String,
    /// The country of a national number.
    #[schema(example = "ES")]
    region: Option<String>,
    /// Left as it is when absent or empty, like `name` and `status`.
    #[schema(max_length = 500)]
    external_id: Option<String>,
    #[schema(max_length = 500)]
    name: Option<String>,
    #[schema(max_length = 500)]
    status: Option<String>,
    /// `false` lifts only a stop that you set.
    marketing_opt_out: Option<bool>,
    /// When the customer agreed to marketing. It lifts their own stop if it is later than that.
    #[serde(default, deserialize_with = "optional_time")]
    consented_at: Option<DateTime<Utc>>,
    /// Someone who was erased is refused without it.
    #[serde(default)]
    consented_again: bool,
}

/// Create the lead for a phone, or update the one it has
#[utoipa::path(post, path = "/v1/leads", operation_id = "upsertLead", tag = "leads", request_body = LeadInput, responses(
    (status = 201, description = "Created", body = Lead),
    (status = 200, description = "It existed", body = Lead),
))]
pub async fn upsert(state: web::Data<State>, body: Body) -> Result<HttpResponse, Problem> {
    let input: LeadInput = json(body)?;
    let phone = read_phone(&state, &input.phone, input.region.as_deref()).await?;
    let [external_id, name, status] =
        [input.external_id, input.name, input.status].map(|field| field.filter(|text| !text.is_empty()));
    let fields = checked(CrmFields {
        external_id,
        name,
        status,
        marketing_opt_out: input.marketing_opt_out,
        consented_at: input.consented_at,
    })?;
    let lead = CrmLead { phone, fields, consented_again: input.consented_again };

    let mut results = locking::fewest_first(async |locking| {
        let mode = Mode { locking, ..state.quiet.clone().with_events() };
        state
            .write(async |conn| {
                upsert::upsert_leads(conn, &[&lead], Source::Api, Overwrite::Always, &mode).await
            })
            .await
    })
    .await?;
    let conn = state.database.pooled().await?;
    let (status, id) = match results.pop() {
        Some(Upserted::Created(id)) => (StatusCode::CREATED, id),
        Some(Upserted::Matched(id)) => (StatusCode::OK, id),
        Some(Upserted::Refused(cause)) => return Err(Problem::Conflict(cause)),
        Some(Upserted::Repeated) | None => return Err(Problem::Unavailable),
    };
    Ok(HttpResponse::build(status).json(lookup::lead(&conn, id).await?.ok_or(Problem::Unavailable)?))
}

/// Look a lead up by id, following a merge
#[utoipa::path(get, path = "/v1/leads/{id}", operation_id = "getLead", tag = "leads", params(("id" = i64, Path)),
    responses((status = 200, description = "The living lead", body = Lead)))]
pub async fn by_id(state: web::Data<State>, id: web::Path<PersonId>) -> Result<web::Json<Lead>, Problem> {
    let conn = state.database.pooled().await?;
    lookup::lead(&conn, *id).await?.map(web::Json).ok_or(Problem::NO_LEAD)
}

/// Look a lead up by phone, in any spelling
#[utoipa::path(get, path = "/v1/phones/{phone}/lead", operation_id = "getLeadByPhone", tag = "leads",
    params(("phone" = String, Path, description = "With its country code", example = "34612345678")),
    responses((status = 200, description = "The living lead", body = Lead)))]
pub async fn by_phone(state: web::Data<State>, typed: web::Path<String>) -> Result<web::Json<Lead>, Problem> {
    by_key(&state, &typed_phone::key_of(&typed).map_err(|_| Problem::NO_LEAD)?).await
}

/// Look a lead up by business-scoped user id
#[utoipa::path(get, path = "/v1/users/{user_id}/lead", operation_id = "getLeadByUserId", tag = "leads",
    params(("user_id" = String, Path, example = "ES.1234567890")),
    responses((status = 200, description = "The living lead", body = Lead)))]
pub async fn by_user_id(
    state: web::Data<State>,
    user_id: web::Path<String>,
) -> Result<web::Json<Lead>, Problem> {
    by_key(&state, &Key::user(&without_nul(&user_id))).await
}

async fn by_key(state: &State, key: &Key) -> Result<web::Json<Lead>, Problem> {
    let conn = state.database.pooled().await?;
    let person = lookup::holder(&conn, key).await?.ok_or(Problem::NO_LEAD)?;
    lookup::lead(&conn, person).await?.map(web::Json).ok_or(Problem::NO_LEAD)
}

pub async fn read_phone(state: &State, typed: &str, region: Option<&str>) -> Result<Phone, Problem> {
    let region = region.map(typed_phone::parse_region).transpose().map_err(Problem::Unusable)?;
    // Only bare digits depend on what is stored.
    let read = match Home::of(&[]).read(typed, region) {
        Ok(phone) if typed.starts_with('+') => Ok(phone),
        _ => typed_numbers::read(&*state.database.pooled().await?, typed, region).await?,
    };
    read.map_err(|cause| Problem::Unusable(cause.to_string()))
}

pub fn checked(fields: CrmFields) -> Result<CrmFields, Problem> {
    if fields.is_too_long() {
        Err(Problem::Unusable(format!("a field is over {MAX_FIELD_CHARS} characters")))
    } else if fields
        .consented_at
        .is_some_and(|at| at.timestamp() < 0 || at > Utc::now() + chrono::TimeDelta::seconds(30))
    {
        Err(Problem::Unusable("consented_at is in the future, or before 1970".into()))
    } else {
        Ok(fields)
    }
}
