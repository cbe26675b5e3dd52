//! Every row about one person: finding, reading and removing them. A table that gains personal data
//! must be added to [`PLACES`].

use std::collections::BTreeMap;

use diesel::QueryResult;
use serde::Deserialize;
use serde_json::Value;

use super::Conn;
use super::sql::{Sql, sql};
use crate::domain::party::Key;
use crate::domain::time::Period;

/// A person, by all that they go by.
#[derive(Default)]
pub struct Subject {
    pub identities: Vec<(Key, Period)>,
    /// The living lead, and those merged into it.
    pub lead_ids: Vec<i64>,
}

const THEIRS: &str = "
    held (key, since, until) as (select * from unnest($1, $2, $3)),
    their_leads (id) as (select unnest($4)),
    their_wamids as (select wamid from held join bustia.message_rows
                     on party = key and occurred_at > since and occurred_at <= until)";

const MENTIONED: &str = "id in (select id from held join # t on t.mentions @> array[key] and t.occurred_at > since and t.occurred_at <= until)";
const BY_WAMID: &str = "wamid in (select wamid from their_wamids)";

pub struct Place {
    pub name: &'static str,
    table: &'static str,
    /// What an export reads: a view of the table, where there is one.
    shown_as: &'static str,
    condition: &'static str,
}

/// In the order of removal: messages go last, since others are found through them.
pub const PLACES: [Place; 7] = [
    Place {
        name: "pending_events",
        table: "bustia.outbox",
        shown_as: "(select id, lead_id, wamid, party, destination, payload::jsonb from bustia.outbox)",
        condition: "lead_id in (select id from their_leads) or wamid in (select wamid from their_wamids) or party in (select key from held)",
    },
    Place { name: "media", table: "bustia.media", shown_as: "bustia.media", condition: BY_WAMID },
    Place {
        name: "group_statuses",
        table: "bustia.group_status_rows",
        shown_as: "bustia.group_statuses",
        condition: "exists (select from held where key = member and occurred_at > since and occurred_at <= until)",
    },
    Place {
        name: "notices",
        table: "bustia.notices",
        shown_as: "(select id, field, kind, occurred_at, payload from bustia.notices)",
        condition: MENTIONED,
    },
    Place {
        name: "dead_letters",
        table: "bustia.dead_letter_rows",
        shown_as: "(select id, reason, parked_at, encode(raw, 'escape') as raw from bustia.dead_letters)",
        condition: MENTIONED,
    },
    Place {
        name: "phone_sightings",
        table: "bustia.phone_sightings",
        shown_as: "bustia.phone_sightings",
        condition: "exists (select from held where held.key = place.key and at > since and at <= until)",
    },
    Place {
        name: "messages",
        table: "bustia.message_rows",
        shown_as: "bustia.messages",
        condition: BY_WAMID,
    },
];

impl Place {
    fn condition(&self) -> String {
        self.condition.replace('#', self.table)
    }
}

impl Subject {
    fn query(&self, statement: &str) -> Sql<'_> {
        sql(&format!("with {THEIRS} {statement}"))
            .column(&self.identities, |(key, _)| key)
            .column(&self.identities, |(_, period)| period.since)
            .column(&self.identities, |(_, period)| period.until)
            .bind(self.lead_ids.clone())
    }

    pub async fn export(&self, conn: &Conn) -> QueryResult<BTreeMap<&'static str, Vec<Value>>> {
        let mut queries = vec![
            (
                "leads",
                "select * from bustia.leads where id in (select id from their_leads) order by id".to_owned(),
            ),
            ("identities", "select i.* from held join bustia.identities i using (key, since)".to_owned()),
            ("activities", format!("select * from bustia.activities where {BY_WAMID} order by occurred_at")),
        ];
        queries.extend(PLACES.iter().map(|place| {
            (place.name, format!("select * from {} place where {}", place.shown_as, place.condition()))
        }));
        let mut found = BTreeMap::new();
        for (name, query) in queries {
            found.insert(name, self.query(&query).records(conn).await?);
        }
        Ok(found)
    }

    /// The wamids and digests that name their items.
    pub async fn item_names(&self, conn: &Conn) -> QueryResult<Vec<Vec<u8>>> {
        let digests = |table| format!("select digest from {table} where {}", MENTIONED.replace('#', table));
        let (notices, dead_letters) = (digests("bustia.notices"), digests("bustia.dead_letter_rows"));
        self.query(&format!(
            "select convert_to(wamid, 'UTF8') from their_wamids union all {notices} union all {dead_letters}"
        ))
        .load(conn)
        .await
    }

    /// Removes all but their leads, and returns the number of rows from each place.
    pub async fn remove(&self, conn: &Conn) -> QueryResult<BTreeMap<&'static str, usize>> {
        let trash = format!(
            "insert into bustia.media_trash select path from bustia.media where {BY_WAMID} and attempts > 0 on conflict do nothing"
        );
        self.query(&trash).execute(conn).await?;
        let mut removed = BTreeMap::new();
        for place in &PLACES {
            let delete = format!("delete from {} place where {}", place.table, place.condition());
            removed.insert(place.name, self.query(&delete).execute(conn).await?);
        }
        // A key's periods must cover all time, so theirs is blanked, and the key goes unless another holder needs it.
        let blank = "update bustia.identities i set profile = '{}', is_lead = false, person = -1
                     from held where i.key = held.key and i.since < held.until and i.until > held.since";
        removed.insert("identities", self.query(blank).execute(conn).await?);
        let unused = "delete from bustia.identities i using held where i.key = held.key and not exists (
                          select from bustia.identities other where other.key = i.key and other.person <> -1
                          and (other.profile::text <> '{}'
                               or exists (select from bustia.identities kin where kin.person = other.person and kin.key <> i.key)))";
        self.query(unused).execute(conn).await?;
        Ok(removed)
    }

    /// Deletes their leads, or empties those that another table refers to. Returns how many were emptied.
    pub async fn remove_leads(&self, conn: &Conn) -> QueryResult<usize> {
        let empty = "update bustia.leads
                     set (phone, name, username, address_book_name, external_id, ad_id, ctwa_clid, last_inbound_at) = (null, null, null, null, null, null, null, null),
                         marketing_opt_out = false, pinned = '{}', status = 'erased',
                         created_at = now(), erased_at = now(), updated_at = now(), revision = revision + 1
                     where id = any($1)";
        // Locked first, so that no reference can be added between the look and the delete.
        sql("select from bustia.leads where id = any($1) for update")
            .bind(self.lead_ids.clone())
            .execute(conn)
            .await?;
        let held = held_by_foreign_keys(conn, &self.lead_ids).await?;
        let delete = sql("with needed as (select unnest(array[id, merged_into]) as id from bustia.leads where id = any($2))
                           delete from bustia.leads where id = any($1) and not exists (select from needed where needed.id = leads.id)");
        delete.bind(self.lead_ids.clone()).bind(held).execute(conn).await?;
        sql(empty).bind(self.lead_ids.clone()).execute(conn).await
    }
}

/// Looks rather than tries: a delete would succeed against `on delete cascade`, and take the CRM's rows with it.
async fn held_by_foreign_keys(conn: &Conn, ids: &[i64]) -> QueryResult<Vec<i64>> {
    #[derive(Deserialize)]
    struct Reference {
        query: String,
        is_visible: bool,
    }
    let references: Vec<Reference> = sql(
        "select format('select distinct %1$I::bigint from %2$s where %1$I = any($1)', a.attname, c.conrelid::regclass) as query,
                has_schema_privilege(c.connamespace, 'usage') and has_table_privilege(c.conrelid, 'select')
                    and not row_security_active(c.conrelid) as is_visible
         from pg_constraint c join pg_attribute a on a.attrelid = c.conrelid and a.attnum = c.conkey[1]
         where c.contype = 'f' and c.confrelid = 'bustia.leads'::regclass and c.conrelid <> c.confrelid",
    )
    .records(conn)
    .await?;
    let mut held = Vec::new();
    for reference in references {
        if !reference.is_visible {
            return Ok(ids.to_vec());
        }
        held.extend(sql(&reference.query).bind(ids.to_vec()).load::<i64>(conn).await?);
    }
    Ok(held)
}

/// The leads of whoever held these identities, with those merged into them.
pub async fn leads_holding(conn: &Conn, identities: &[(Key, Period)]) -> QueryResult<Vec<i64>> {
    let subject = Subject { identities: identities.to_vec(), lead_ids: Vec::new() };
    let query = ", living as (select person from held join bustia.identities i
                              on i.key = held.key and i.since < held.until and i.until > held.since and i.is_lead)
                 select id from bustia.leads where id in (select person from living)
                 union select id from bustia.leads where merged_into in (select person from living)";
    subject.query(query).load(conn).await
}

/// Every identity key in the database. Erasures hold only hashes, so after a restore each is tried.
pub async fn all_keys(conn: &Conn) -> QueryResult<Vec<String>> {
    sql(r#"select key from bustia.identities
           union select party from bustia.message_rows where party is not null
           union select member from bustia.group_status_rows
           union select unnest(mentions) collate "C" from bustia.notices
           union select unnest(mentions) collate "C" from bustia.dead_letter_rows"#)
    .load(conn)
    .await
}
