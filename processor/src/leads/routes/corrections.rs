//! Changing a lead, merging two, and splitting one.

use actix_web::web;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::typed_phone;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_with::rust::double_option;
use utoipa::ToSchema;

use super::leads;
use crate::ingest::Mode;
use crate::leads::crm::CrmFields;
use crate::leads::decisions::{self, Part};
use crate::leads::edit::{self, Edit};
use crate::people::locking;
use crate::people::lookup::{self, Lead};
use crate::web::State;
use crate::web::problem::Problem;
use crate::web::request::{Body, json, optional_time};

/// What is absent stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LeadChange {
    /// Moves the lead to this number, and frees the old one. A lead that has the number is merged into this
    /// one, unless it has an `external_id`.
    #[schema(example = "+34 612 34 56 78")]
    phone: Option<String>,
    /// The country of a national number.
    #[schema(example = "ES")]
    region: Option<String>,
    /// Null or empty goes back to the name from WhatsApp.
    #[serde(default, with = "double_option")]
    #[schema(max_length = 500, value_type = Option<String>)]
    name: Option<Option<String>>,
    #[schema(max_length = 500)]
    status: Option<String>,
    /// Null or empty removes it.
    #[serde(default, with = "double_option")]
    #[schema(max_length = 500, value_type = Option<String>)]
    external_id: Option<Option<String>>,
    /// `false` lifts only a stop that you set.
    marketing_opt_out: Option<bool>,
    /// When the customer agreed to marketing. It lifts their own stop if it is later than that.
    #[serde(default, deserialize_with = "optional_time")]
    consented_at: Option<DateTime<Utc>>,
    /// The phone of someone who was erased is refused without it.
    #[serde(default)]
    consented_again: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeInput {
    /// The lead to merge into this one.
    other_id: i64,
}

/// What to take out of the lead: exactly one of these.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SplitInput {
    /// A lead that was merged into this one. It gets back its id, fields and messages.
    merged_id: Option<i64>,
    /// It becomes a new lead.
    phone: Option<String>,
    /// It becomes a new lead.
    user_id: Option<String>,
}

/// Change a lead, or correct its phone
#[utoipa::path(patch, path = "/v1/leads/{id}", operation_id = "changeLead", tag = "leads", params(("id" = i64, Path)),
    request_body = LeadChange, responses((status = 200, description = "The living lead", body = Lead)))]
pub async fn change(
    state: web::Data<State>,
    id: web::Path<PersonId>,
    body: Body,
) -> Result<web::Json<Lead>, Problem> {
    let change: LeadChange = json(body)?;
    let phone = match &change.phone {
        Some(typed) => Some(leads::read_phone(&state, typed, change.region.as_deref()).await?),
        None => None,
    };
    let [name, external_id] =
        [change.name, change.external_id].map(|given| given.map(|text| text.filter(|text| !text.is_empty())));
    let edit = Edit {
        phone,
        consented_again: change.consented_again,
        clears_name: name == Some(None),
        clears_external_id: external_id == Some(None),
        fields: leads::checked(CrmFields {
            external_id: external_id.flatten(),
            name: name.flatten(),
            status: change.status.filter(|text| !text.is_empty()),
            marketing_opt_out: change.marketing_opt_out,
            consented_at: change.consented_at,
        })?,
    };
    let living = locking::fewest_first(async |locking| {
        let mode = Mode { locking, ..state.quiet.clone() };
        state.write(async |conn| edit::apply(conn, *id, &edit, &mode).await).await
    });
    show(&state, living.await?).await
}

/// Merge another lead into this one
#[utoipa::path(post, path = "/v1/leads/{id}/merge", operation_id = "mergeLeads", tag = "leads", params(("id" = i64, Path)),
    request_body = MergeInput, responses((status = 200, description = "The survivor", body = Lead)))]
pub async fn merge(
    state: web::Data<State>,
    id: web::Path<PersonId>,
    body: Body,
) -> Result<web::Json<Lead>, Problem> {
    let MergeInput { other_id } = json(body)?;
    show(&state, state.write(async |conn| decisions::merge(conn, *id, PersonId(other_id)).await).await?).await
}

/// Undo a merge, or make one phone or user id a lead of its own
#[utoipa::path(post, path = "/v1/leads/{id}/split", operation_id = "splitLead", tag = "leads", params(("id" = i64, Path)),
    request_body = SplitInput, responses((status = 200, description = "The lead that was split off", body = Lead)))]
pub async fn split(
    state: web::Data<State>,
    id: web::Path<PersonId>,
    body: Body,
) -> Result<web::Json<Lead>, Problem> {
    let SplitInput { merged_id, phone, user_id } = json(body)?;
    let part = match (merged_id, phone, user_id) {
        (Some(id), None, None) => Part::Merged(PersonId(id)),
        (None, Some(typed), None) => {
            Part::Key(typed_phone::key_of(&typed).map_err(|cause| Problem::Unusable(cause.to_string()))?)
        }
        (None, None, Some(id)) => Part::Key(Key::user(&id)),
        _ => return Err(Problem::Unusable("give exactly one of merged_id, phone and user_id".into())),
    };
    show(&state, state.write(async |conn| decisions::split(conn, *id, &part).await).await?).await
}

async fn show(state: &State, id: PersonId) -> Result<web::Json<Lead>, Problem> {
    lookup::lead(&*state.database.pooled().await?, id).await?.map(web::Json).ok_or(Problem::NO_LEAD)
}
