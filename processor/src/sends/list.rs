//! Lists sends, for `GET /v1/sends` and for the operator's commands.

use actix_web::web;
use bustia_rules::send::{CALLBACK_MEMBER, SendInfo};
use chrono::{DateTime, Utc};
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::{Bool, Nullable, Text};
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::queries;
use crate::postgres::Conn;
use crate::postgres::schema::send_rows;
use crate::web::State;
use crate::web::paging::{Cursor, PageSize, Position, storable};
use crate::web::problem::Problem;
use crate::web::query::Query;
use crate::web::request::without_nul;

#[derive(Clone, Copy, Debug, Deserialize, ToSchema, clap::ValueEnum, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SendState {
    Queued,
    Accepted,
    Unknown,
    Failed,
    Cancelled,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    #[param(inline)]
    state: Option<SendState>,
    /// Only those whose content has exactly this `biz_opaque_callback_data`.
    callback_data: Option<String>,
    #[param(value_type = Option<u8>, minimum = 1, maximum = 200, default = 50)]
    limit: Option<PageSize>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Cursor<SendPosition>>,
}

#[derive(Serialize, Deserialize)]
pub struct SendPosition {
    at: DateTime<Utc>,
    id: String,
}

#[derive(Serialize, ToSchema)]
pub struct SendPage {
    /// Newest first.
    sends: Vec<SendInfo>,
    /// Null on the last page.
    #[schema(value_type = Option<String>)]
    next_cursor: Option<Cursor<SendPosition>>,
}

/// List sends, newest first
#[utoipa::path(get, path = "/v1/sends", operation_id = "listSends", tag = "sends", params(Filter),
    responses((status = 200, description = "One page", body = SendPage)))]
pub async fn list(state: web::Data<State>, filter: Query<Filter>) -> Result<web::Json<SendPage>, Problem> {
    let (size, conn) = (filter.limit.unwrap_or_default(), state.database.pooled().await?);
    let (data, before) =
        (filter.callback_data.as_deref().map(without_nul), filter.cursor.as_ref().map(|cursor| &cursor.0));
    let mut sends = latest(&conn, filter.state, data.as_deref(), before, size.with_spare()).await?;
    let next_cursor = size.cut(&mut sends, |send| SendPosition { at: send.created_at, id: send.id.clone() });
    Ok(web::Json(SendPage { sends, next_cursor }))
}

pub async fn latest(
    mut conn: &Conn,
    wanted: Option<SendState>,
    callback_data: Option<&str>,
    before: Option<&SendPosition>,
    limit: i64,
) -> QueryResult<Vec<SendInfo>> {
    use send_rows::{created_at, id, state, table};
    let mut page = table.select(id).order((created_at.desc(), id.desc())).limit(limit).into_boxed();
    if let Some(wanted) = wanted {
        page = page.filter(state.eq(<&str>::from(wanted)));
    }
    if let Some(data) = callback_data {
        page = page.filter(
            sql::<Nullable<Bool>>(&format!("content ->> '{CALLBACK_MEMBER}' = ")).bind::<Text, _>(data),
        );
    }
    if let Some(place) = before {
        page = page.filter(created_at.le(place.at)).filter(created_at.lt(place.at).or(id.lt(&place.id)));
    }
    let ids: Vec<String> = page.load(&mut conn).await?;
    let mut sends = queries::shown(conn, ids.iter().map(String::as_str).collect()).await?;
    sends.sort_by_key(|send| ids.iter().position(|listed| *listed == send.id));
    Ok(sends)
}

impl Position for SendPosition {
    fn storable(self) -> Self {
        Self { at: storable(self.at), id: without_nul(&self.id) }
    }
}
