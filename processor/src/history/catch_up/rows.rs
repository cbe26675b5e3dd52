//! Puts the journal's rows back into their tables, and then works out what follows from them.

use std::collections::{BTreeSet, HashMap};

use anyhow::Context;
use bustia_rules::party::PersonId;
use diesel::prelude::*;
use diesel::sql_types::Text;
use diesel_async::{RunQueryDsl, SimpleAsyncConnection};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::ingest::Mode;
use crate::ingest::announce::outbox;
use crate::journal::entry::{Action, Fact};
use crate::journal::tables::{self, Table};
use crate::people::conversations;
use crate::people::leads::IdRow;
use crate::postgres::Conn;
use crate::postgres::statement::statement;
use crate::privacy;

const PEOPLE_AT_ONCE: usize = 2000;

pub struct Rows<'a> {
    conn: &'a Conn,
    mode: &'a Mode,
    /// Of the tables as they are here. Only these names ever become part of a statement.
    columns: Vec<Column>,
    /// Whoever may have gained or lost messages.
    touched: BTreeSet<PersonId>,
}

#[derive(QueryableByName)]
struct Column {
    #[diesel(sql_type = Text)]
    relation: String,
    #[diesel(sql_type = Text)]
    name: String,
    #[diesel(sql_type = Text)]
    quoted: String,
}

#[derive(Deserialize)]
struct ErasureRow {
    record: bustia_rules::erasure::Erasure,
}

impl<'a> Rows<'a> {
    pub async fn new(mut conn: &'a Conn, mode: &'a Mode) -> QueryResult<Self> {
        conn.batch_execute("set constraints bustia.leads_merged_into_fkey deferred").await?;
        Ok(Self {
            conn,
            mode,
            columns: statement!("columns").load(&mut conn).await?,
            touched: BTreeSet::new(),
        })
    }

    /// The facts are all of one table and one action. With `replaces`, the rows that the table has go first.
    pub async fn apply(&mut self, facts: &[&Fact], replaces: bool) -> anyhow::Result<()> {
        let Some(first) = facts.first() else { return Ok(()) };
        let table = tables::find(&first.table)
            .context("the journal names a table that this release does not know")?;
        if replaces && table.loses_rows {
            self.conn
                .batch_execute(&format!("delete from bustia.{} where {}", table.name, table.only))
                .await?;
        }

        let mut rows = Vec::<&RawValue>::new();
        for fact in facts {
            rows.extend(serde_json::from_str::<Vec<&RawValue>>(fact.rows.get())?);
        }
        let Some(sample) = rows.first() else { return Ok(()) };
        let json = serde_json::to_string(&rows)?;
        if table.name == tables::ERASURES {
            let erasures = serde_json::from_str::<Vec<ErasureRow>>(&json)?.into_iter().map(|row| row.record);
            return privacy::restore::apply(self.conn, erasures.collect(), self.mode).await;
        }

        let given =
            format!("json_populate_recordset(null::bustia.{}, $1::json) with ordinality given", table.name);
        if let Some(query) = prepare(table, &given) {
            let touched: Vec<IdRow> =
                diesel::sql_query(query).bind::<Text, _>(&json).load(&mut self.conn).await?;
            self.touched.extend(touched.into_iter().map(|row| row.id));
        }
        let query = if first.action == Action::Delete {
            delete(table, &given)
        } else {
            self.put(table, &given, sample)?
        };
        Ok(diesel::sql_query(query).bind::<Text, _>(&json).execute(&mut self.conn).await.map(drop)?)
    }

    /// A column that the entry lacks, as when an earlier release wrote it, keeps its value or gets its default.
    fn put(
        &self,
        Table { name, key, only, local, earliest, .. }: &Table,
        given: &str,
        sample: &RawValue,
    ) -> anyhow::Result<String> {
        let present: HashMap<String, &RawValue> = serde_json::from_str(sample.get())?;
        let is_put = |column: &&Column| {
            column.relation == *name
                && present.contains_key(&column.name)
                && !local.contains(&column.name.as_str())
        };
        let columns: Vec<_> = self.columns.iter().filter(is_put).collect();
        let values: Vec<_> =
            columns.iter().copied().filter(|column| !key.contains(&column.name.as_str())).collect();
        let list = |columns: &[&Column], prefix: &str| {
            columns.iter().map(|column| format!("{prefix}{}", column.quoted)).collect::<Vec<_>>().join(", ")
        };

        let new_value = |Column { name, quoted, .. }: &&Column| match earliest.contains(&name.as_str()) {
            true => format!("least(stored.{quoted}, excluded.{quoted})"),
            false => format!("excluded.{quoted}"),
        };

        let (key, all, names) = (key.join(", "), list(&columns, ""), list(&values, ""));
        let (stored, new) =
            (list(&values, "stored."), values.iter().map(new_value).collect::<Vec<_>>().join(", "));
        let otherwise = match values.is_empty() {
            true => "nothing".into(),
            false => {
                format!("update set ({names}) = row({new}) where row({stored})::text <> row({new})::text")
            }
        };
        Ok(format!(
            "insert into bustia.{name} as stored ({all}) overriding system value
             select distinct on ({key}) {all} from {given} order by {key}, ordinality desc
             on conflict ({key}) where {only} do {otherwise}"
        ))
    }

    pub async fn finish(&mut self) -> QueryResult<()> {
        let touched = Vec::from_iter(std::mem::take(&mut self.touched));
        for people in touched.chunks(PEOPLE_AT_ONCE) {
            conversations::refresh(self.conn, &[], people.to_vec()).await?;
            outbox::regroup(self.conn, people.to_vec()).await?;
            statement!("restore_last_inbound").bind("people", people.to_vec()).run(self.conn).await?;
            statement!("refresh_last_inbound").bind("leads", people.to_vec()).run(self.conn).await?;
        }
        self.conn.batch_execute(include_str!("sql/after_rows.sql")).await
    }
}

fn delete(Table { name, key, only, .. }: &Table, given: &str) -> String {
    let key = key.join(", ");
    format!("delete from bustia.{name} where {only} and ({key}) in (select {key} from {given})")
}

/// What must be done before a table's rows change. It gives the people whom they concern.
fn prepare(table: &Table, given: &str) -> Option<String> {
    let query = match table.name {
        // An external id may have moved to one of these from a lead that comes later.
        "leads" => {
            "freed as (update bustia.leads set external_id = null from given
                       where leads.external_id = given.external_id and leads.id <> given.id)
             select id from given"
        }
        "identities" => {
            "holders as (select person from given union select held.person from given join bustia.identities held using (key))
             select person as id from holders where person is not null"
        }
        "message_rows" => "holders as (select person from given join bustia.identities on key = party) select person as id from holders",
        _ => return None,
    };
    Some(format!("with given as (select * from {given}), {query}"))
}
