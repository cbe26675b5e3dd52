//! Merging one lead's row into another's, the journal of that, and undoing it.

use bustia_rules::holders::Holding;
use bustia_rules::party::PersonId;
use bustia_rules::people::{Absorbed, Rival};
use bustia_rules::profile::Source;
use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::schema::{leads, merges};
use crate::postgres::statement::statement;
use crate::postgres::types::{Json, to_json};
use crate::postgres::{Conn, in_order};

/// A merge that stands.
#[derive(Queryable, Selectable)]
#[diesel(table_name = merges)]
pub struct Entry {
    pub absorbed: PersonId,
    pub merged_at: chrono::DateTime<chrono::Utc>,
    pub its_identities: Json<Vec<Holding>>,
    pub survivors_identities: Json<Vec<Holding>>,
}

/// In the order of survival: one that a CRM knows, else the one created first.
pub async fn rivals(mut conn: &Conn, ids: Vec<PersonId>) -> QueryResult<Vec<Rival>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let is_not_from_a_crm = leads::source.ne_all([Source::Import.name(), Source::Api.name()]);
    let ordered = leads::table.filter(leads::id.eq_any(ids)).order((
        leads::external_id.is_null(),
        is_not_from_a_crm,
        leads::id,
    ));
    ordered.select((leads::id, leads::external_id)).load(&mut conn).await
}

/// The absorbed lead stays as a row.
pub async fn absorb(conn: &Conn, survivor: PersonId, absorbed: &Absorbed) -> QueryResult<()> {
    let inherit = statement!("inherit_from_lead")
        .bind("survivor", survivor)
        .bind("absorbed", absorbed.id)
        .bind("its_identities", to_json(&absorbed.its_identities)?)
        .bind("survivors_identities", to_json(&absorbed.survivors_identities)?);
    // Those merged into it before move too, so that `merged_into` is always a living lead.
    let family = leads::table.filter(leads::id.eq(absorbed.id).or(leads::merged_into.eq(absorbed.id)));
    let point = diesel::update(family).set((
        leads::merged_into.eq(survivor),
        leads::updated_at.eq(now),
        leads::revision.eq(leads::revision + 1),
    ));
    let (mut first, mut second) = (conn, conn);
    in_order!(inherit.execute(&mut first), point.execute(&mut second)).map(drop)
}

/// Those that made up a living lead.
pub async fn journal(mut conn: &Conn, lead: PersonId) -> QueryResult<Vec<Entry>> {
    let family = leads::table.filter(leads::merged_into.eq(lead)).select(leads::id);
    let standing = merges::table.filter(merges::absorbed.eq_any(family)).filter(merges::undone_at.is_null());
    standing.select(Entry::as_select()).load(&mut conn).await
}

/// Only the rows. The caller gives the lead its identities back.
pub async fn undo(mut conn: &Conn, survivor: PersonId, absorbed: PersonId) -> QueryResult<usize> {
    statement!("undo_merge").bind("survivor", survivor).bind("absorbed", absorbed).execute(&mut conn).await
}
