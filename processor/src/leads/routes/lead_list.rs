//! Leads by a CRM's id, or in the order that they changed.

use actix_web::web;
use bustia_rules::party::PersonId;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::leads::crm;
use crate::leads::lead_feed::{self, Change};
use crate::people::lookup::{self, Lead};
use crate::people::rows::LeadRow;
use crate::postgres::{Conn, in_order, pipeline};
use crate::web::State;
use crate::web::paging::{Cursor, PageSize, Position, storable};
use crate::web::problem::Problem;
use crate::web::query::{GivenTime, Query};
use crate::web::request::without_nul;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Gives the living lead for this id of yours, following a merge.
    external_id: Option<String>,
    /// Gives those changed at or after this time. To poll, pass the last `updated_at` that you were given.
    #[param(value_type = Option<String>, format = DateTime)]
    updated_since: Option<GivenTime>,
    #[param(value_type = Option<u8>, minimum = 1, maximum = 200, default = 50)]
    limit: Option<PageSize>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Cursor<Change>>,
}

#[derive(Serialize, ToSchema)]
pub struct LeadPage {
    leads: Vec<ListedLead>,
    /// Null on the last page.
    #[schema(value_type = Option<String>)]
    next_cursor: Option<Cursor<Change>>,
}

/// A merged lead has `merged_into`. An erased one has `erased_at`, and nothing of the person but your `external_id`.
#[derive(Serialize, ToSchema)]
pub struct ListedLead {
    #[serde(flatten)]
    lead: Lead,
    erased_at: Option<DateTime<Utc>>,
}

/// List leads, the least recently changed first
#[utoipa::path(get, path = "/v1/leads", operation_id = "listLeads", tag = "leads", params(Filter),
    responses((status = 200, description = "One page", body = LeadPage)))]
pub async fn list(state: web::Data<State>, query: Query<Filter>) -> Result<web::Json<LeadPage>, Problem> {
    let size = query.limit.unwrap_or_default();
    let last = match &query.cursor {
        Some(Cursor(last)) => last.clone(),
        None => Change {
            updated_at: query.updated_since.map(|since| since.0).unwrap_or_default(),
            id: PersonId(i64::MIN),
        }
        .storable(),
    };

    let conn = state.database.pooled().await?;
    if let Some(external_id) = &query.external_id {
        let carrier = crm::carriers(&conn, vec![&without_nul(external_id)]).await?.into_values().next();
        let lead = if let Some(id) = carrier { lookup::lead(&conn, id).await? } else { None };
        let lead = lead
            .filter(|lead| lead.row.updated_at >= last.updated_at)
            .map(|lead| ListedLead { lead, erased_at: None });
        return Ok(web::Json(LeadPage { leads: Vec::from_iter(lead), next_cursor: None }));
    }
    let mut changes = lead_feed::after(&conn, &last, size.with_spare()).await?;
    let next_cursor = size.cut(&mut changes, Change::clone);
    Ok(web::Json(LeadPage { leads: show(&conn, &changes).await?, next_cursor }))
}

async fn show(conn: &Conn, changes: &[Change]) -> diesel::QueryResult<Vec<ListedLead>> {
    let ids: Vec<_> = changes.iter().map(|change| change.id).collect();
    let (rows, emptied, erased_ids) = in_order!(
        lookup::leads(conn, ids.clone()),
        lead_feed::erased_at(conn, ids.clone()),
        lead_feed::erased_external_ids(conn, ids)
    )?;
    let one = async |&Change { id, updated_at }: &Change| {
        let (row, erased_at) = match rows.get(&id) {
            // It may have changed again since it was listed. A poller that took that later time could miss others.
            Some(row) => (LeadRow { updated_at, ..row.clone() }, emptied.get(&id).copied()),
            None => (
                LeadRow {
                    id,
                    status: "erased".into(),
                    created_at: updated_at,
                    updated_at,
                    ..LeadRow::default()
                },
                Some(updated_at),
            ),
        };
        let row = LeadRow { external_id: row.external_id.or(erased_ids.get(&id).cloned()), ..row };
        Ok(ListedLead { lead: lookup::in_full(conn, row).await?, erased_at })
    };
    pipeline::each(changes.iter().map(one)).await
}

impl Position for Change {
    fn storable(self) -> Self {
        Self { updated_at: storable(self.updated_at), ..self }
    }
}
