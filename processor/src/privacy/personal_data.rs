//! Every row about one person: finding, reading and removing them. A table that gains personal data must be
//! added to `export_rows.sql` and `erase_rows.sql`.

use std::collections::BTreeMap;

use bustia_rules::link::GRACE_DAYS;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::time::{Period, Time};
use diesel::dsl::now;
use diesel::prelude::*;
use diesel::sql_types::{self, Array, BigInt, Bool, Text};
use diesel_async::RunQueryDsl;
use futures_util::Stream;
use serde_json::Value;

use crate::people::identities::ERASED;
use crate::people::leads::{IdRow, KeyRow};
use crate::postgres::Conn;
use crate::postgres::functions::set_config;
use crate::postgres::schema::{erased_external_ids, leads, notices};
use crate::postgres::statement::{Statement, statement};

/// An export has each of these, if only as an empty list.
pub const PLACES: [&str; 15] = [
    "leads",
    "identities",
    "links",
    "merges",
    "conversations",
    "handovers",
    "phone_sightings",
    "messages",
    "activities",
    "media",
    "sends",
    "group_statuses",
    "notices",
    "dead_letters",
    "pending_events",
];

/// A person, by all that they go by.
#[derive(Default)]
pub struct Subject {
    pub identities: Vec<(Key, Period)>,
    /// The living lead, and those merged into it.
    pub lead_ids: Vec<PersonId>,
}

#[derive(QueryableByName)]
pub struct Exported {
    #[diesel(sql_type = Text)]
    pub place: String,
    #[diesel(sql_type = sql_types::Json)]
    pub row: Value,
}

#[derive(QueryableByName)]
pub struct RemovedMessages {
    #[diesel(sql_type = Array<sql_types::Binary>)]
    pub wamids: Vec<Vec<u8>>,
    #[diesel(sql_type = BigInt)]
    pub events: i64,
    #[diesel(sql_type = BigInt)]
    pub media: i64,
}

#[derive(QueryableByName)]
pub struct Removed {
    #[diesel(sql_type = Text)]
    pub place: String,
    #[diesel(sql_type = BigInt)]
    pub rows: i64,
}

#[derive(QueryableByName)]
#[diesel(table_name = notices)]
struct ItemName {
    digest: Vec<u8>,
}

#[derive(QueryableByName)]
struct ForeignKey {
    #[diesel(sql_type = Text)]
    query: String,
    #[diesel(sql_type = Bool)]
    is_visible: bool,
}

impl Subject {
    /// Whoever held these identities.
    pub async fn holding(mut conn: &Conn, identities: Vec<(Key, Period)>) -> QueryResult<Self> {
        let mut subject = Self { identities, lead_ids: Vec::new() };
        let leads: Vec<IdRow> = subject.bind(statement!("leads_holding")).load(&mut conn).await?;
        subject.lead_ids = leads.into_iter().map(|row| row.id).collect();
        Ok(subject)
    }

    /// The rows of each place come together, and as fast as they are read.
    pub async fn export<'a>(
        &'a self,
        conn: &'a mut Conn,
    ) -> QueryResult<impl Stream<Item = QueryResult<Exported>> + 'a> {
        // Parallel workers would mix the places.
        diesel::select(set_config("max_parallel_workers_per_gather", "0", false)).execute(conn).await?;
        self.bind(statement!("export_rows")).load_stream(conn).await
    }

    pub async fn has_stored_media(&self, mut conn: &Conn) -> QueryResult<bool> {
        Ok(self.bind(statement!("has_stored_media")).execute(&mut conn).await? > 0)
    }

    pub async fn is_opted_out(&self, mut conn: &Conn) -> QueryResult<bool> {
        Ok(self.bind(statement!("is_opted_out")).execute(&mut conn).await? > 0)
    }

    pub async fn has_more_messages_than(&self, mut conn: &Conn, limit: i64) -> QueryResult<bool> {
        Ok(self.bind(statement!("has_more_messages")).bind("limit", limit).execute(&mut conn).await? > 0)
    }

    pub async fn remove_some_messages(&self, mut conn: &Conn, limit: i64) -> QueryResult<RemovedMessages> {
        self.bind(statement!("erase_some_messages")).bind("limit", limit).get_result(&mut conn).await
    }

    /// The wamids and digests that name their items.
    pub async fn item_names(&self, mut conn: &Conn) -> QueryResult<Vec<Vec<u8>>> {
        let names: Vec<ItemName> = self.bind(statement!("item_names")).load(&mut conn).await?;
        Ok(names.into_iter().map(|name| name.digest).collect())
    }

    /// Removes all but their leads, and returns the number of rows from each place.
    pub async fn remove(&self, mut conn: &Conn) -> QueryResult<BTreeMap<String, usize>> {
        let removed: Vec<Removed> = self.bind(statement!("erase_rows")).load(&mut conn).await?;
        self.bind(statement!("keep_handovers"))
            .bind("beginning", Time::BEGINNING)
            .bind("end", Time::END)
            .bind("grace_hours", 24 * GRACE_DAYS as i32)
            .execute(&mut conn)
            .await?;
        self.bind(statement!("erase_unused_keys")).execute(&mut conn).await?;
        Ok(removed.into_iter().map(|Removed { place, rows }| (place, rows as usize)).collect())
    }

    /// Deletes their leads, or empties those that another table refers to. Returns how many were emptied.
    pub async fn remove_leads(&self, mut conn: &Conn) -> QueryResult<usize> {
        use leads::*;
        let theirs = table.filter(id.eq_any(&self.lead_ids));
        // Locked first, so that no reference can be added between the look and the delete.
        let rows: Vec<(PersonId, Option<PersonId>)> =
            theirs.clone().select((id, merged_into)).for_update().load(&mut conn).await?;
        let held = held_by_foreign_keys(conn, &self.lead_ids).await?;
        let needed = rows
            .into_iter()
            .filter(|(lead, _)| held.contains(lead))
            .flat_map(|(lead, survivor)| [Some(lead), survivor]);
        let known_to_crm =
            theirs.clone().filter(external_id.is_not_null()).select((id, external_id.assume_not_null()));
        diesel::insert_into(erased_external_ids::table)
            .values(known_to_crm)
            .on_conflict_do_nothing()
            .execute(&mut conn)
            .await?;
        // The trigger `refuse_delete` lets nothing else delete a lead.
        diesel::select(set_config("bustia.erasing", "on", true)).execute(&mut conn).await?;
        diesel::delete(theirs.clone().filter(id.ne_all(needed.flatten().collect::<Vec<_>>())))
            .execute(&mut conn)
            .await?;

        let none = None::<&str>;
        let names = (
            phone.eq(none),
            name.eq(none),
            username.eq(none),
            address_book_name.eq(none),
            external_id.eq(none),
        );
        let last_ad = (last_ad_id.eq(none), last_ctwa_clid.eq(none), last_ad_at.eq(None::<Time>));
        let history = (
            ad_id.eq(none),
            ctwa_clid.eq(none),
            last_ad,
            last_inbound_at.eq(None::<Time>),
            created_at.eq(now),
        );
        let state = (
            marketing_opt_out.eq(false),
            opt_out_set_at.eq(None::<Time>),
            consented_at.eq(None::<Time>),
            pinned.eq(Vec::<String>::new()),
            status.eq("erased"),
            erased_at.eq(now),
        );
        diesel::update(theirs)
            .set((names, history, state, updated_at.eq(now), revision.eq(revision + 1)))
            .execute(&mut conn)
            .await
    }

    fn bind<'a>(&'a self, statement: Statement<'a>) -> Statement<'a> {
        statement
            .column("key", &self.identities, |(key, _)| key)
            .column("since", &self.identities, |(_, period)| period.since)
            .column("until", &self.identities, |(_, period)| period.until)
            .bind("lead_ids", self.lead_ids.clone())
            .bind("erased", ERASED)
    }
}

/// Looks rather than tries: a delete would succeed against `on delete cascade`, and take the CRM's rows with it.
async fn held_by_foreign_keys(mut conn: &Conn, ids: &[PersonId]) -> QueryResult<Vec<PersonId>> {
    let mut held = Vec::new();
    for ForeignKey { query, is_visible } in statement!("foreign_keys_to_leads").load(&mut conn).await? {
        if !is_visible {
            return Ok(ids.to_vec());
        }
        let rows: Vec<IdRow> = diesel::sql_query(query).bind::<Array<BigInt>, _>(ids).load(&mut conn).await?;
        held.extend(rows.into_iter().map(|row| row.id));
    }
    Ok(held)
}

/// Every identity key in the database. Erasures hold only hashes, so after a restore each is tried.
pub async fn all_keys(mut conn: &Conn) -> QueryResult<Vec<Key>> {
    Ok(statement!("all_keys").load::<KeyRow>(&mut conn).await?.into_iter().map(|row| row.key).collect())
}
