//! Looking into the database.

use anyhow::Context;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::Installation;
use super::process::tool;
use crate::wait;

/// What promise 3 says must not depend on order. A lead is named by its identities, since its id does.
/// What records arrival is left out.
const FACTS: &str = "
    with named as (select person as id, string_agg(key || since::date, ' ' order by key, since) as keys
                   from bustia.identities group by 1)
    select 'lead', keys, to_jsonb(l) - '{id,source,updated_at,revision,opt_out_set_at}'::text[]
    from bustia.leads l left join named using (id) where merged_into is null
    union all
    select 'message', keys, to_jsonb(m) - 'lead_id' - 'received_at' from bustia.messages m left join named on id = lead_id
    union all
    select 'conversation', keys, to_jsonb(c) - 'lead_id' - 'last_wamid' from bustia.conversations c left join named on id = lead_id
    union all
    select 'activity', keys, to_jsonb(a) - 'id' - 'lead_id' from bustia.activities a left join named on named.id = lead_id
    union all
    select 'member', keys, to_jsonb(s) - 'lead_id' from bustia.group_statuses s left join named on id = lead_id
    union all
    select 'notice', field, payload from bustia.notices
    union all
    select 'dead letter', reason, null from bustia.dead_letters
    order by 1, 2, 3";

/// Every relation of the manual, and what the commands list. Left out are the times at which a row was last written, and
/// the numbers that a database gives activities, notices and dead letters.
const SEEN_BY_USERS: &str = "
    select 'lead', to_jsonb(t) - 'updated_at' - 'revision' from bustia.leads t
    union all select 'message', to_jsonb(t) from bustia.messages t
    union all select 'conversation', to_jsonb(t) from bustia.conversations t
    union all select 'activity', to_jsonb(t) - 'id' from bustia.activities t
    union all select 'member', to_jsonb(t) from bustia.group_statuses t
    union all select 'notice', to_jsonb(t) - 'id' from bustia.notices t
    union all select 'dead letter', to_jsonb(t) - 'id' - 'parked_at' from bustia.dead_letters t
    union all select 'send', to_jsonb(t) from bustia.sends t
    union all select 'file', jsonb_build_array(wamid, position, state, size, sha256, path) from bustia.media
    union all select 'merge', jsonb_build_array(survivor, absorbed, merged_at, undone_at) from bustia.merges
    union all select 'token', to_jsonb(t) from bustia.tokens t
    union all select 'destination', jsonb_build_array(name, url, secret, types, max_in_flight) from bustia.destinations
    order by 1, 2";

pub async fn connect(url: &str) -> anyhow::Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The URL of another database on the same server.
pub fn sibling(url: &str, name: &str) -> String {
    format!("{}/{name}", url.rsplit_once('/').map_or(url, |(server, _)| server))
}

impl Installation {
    pub async fn client(&self) -> anyhow::Result<Client> {
        connect(&self.database_url).await
    }

    /// A line for each row, with `|` between columns and nothing for null.
    pub async fn sql(&self, statements: &str) -> anyhow::Result<String> {
        self.sql_on(&self.database_url, statements).await
    }

    pub async fn sql_on(&self, url: &str, statements: &str) -> anyhow::Result<String> {
        lines_of(&connect(url).await?, statements).await
    }

    /// Waits until the query gives `expected`.
    pub async fn shows(&self, query: &str, expected: &str) -> anyhow::Result<()> {
        // A new connection costs PostgreSQL far more than a query, so one is kept for as long as it works.
        let mut kept = None;
        let compare = async || {
            let client = match kept.take() {
                Some(client) => client,
                None => self.client().await?,
            };
            let found = lines_of(&client, query).await?;
            kept = Some(client);
            anyhow::ensure!(found == expected, "expected {expected:?}, found {found:?}");
            Ok(())
        };
        wait::until(query, compare).await.with_context(|| self.log_tails())
    }

    pub async fn backup(&self) -> anyhow::Result<String> {
        tool("pg_dump", |dump| dump.arg(&self.database_url)).await
    }

    pub async fn load_dump(&self, dump: &str, url: &str) -> anyhow::Result<()> {
        let file = self.dir.join("backup.sql");
        std::fs::write(&file, dump)?;
        tool("psql", |psql| psql.args(["-X", "-v", "ON_ERROR_STOP=1", "-f"]).arg(file).arg(url))
            .await
            .map(drop)
    }

    /// Makes another database on the same server, and returns its URL.
    pub async fn another_database(&self, name: &str) -> anyhow::Result<String> {
        self.sql(&format!("create database {name}")).await?;
        Ok(sibling(&self.database_url, name))
    }

    pub async fn facts(&self) -> anyhow::Result<String> {
        self.sql(FACTS).await
    }

    pub async fn all_that_users_see(&self) -> anyhow::Result<String> {
        self.all_that_users_see_on(&self.database_url).await
    }

    pub async fn all_that_users_see_on(&self, url: &str) -> anyhow::Result<String> {
        self.sql_on(url, SEEN_BY_USERS).await
    }

    /// Changes a setting of the running server.
    pub async fn configure_postgres(&self, name: &str, value: &str) -> anyhow::Result<()> {
        self.sql(&format!("alter system set {name} = '{value}'")).await?;
        self.sql("select pg_reload_conf()").await?;
        self.shows(&format!("show {name}"), value).await
    }
}

async fn lines_of(client: &Client, statements: &str) -> anyhow::Result<String> {
    let answer = client.simple_query(statements).await.with_context(|| statements.to_owned())?;
    let line = |message: &SimpleQueryMessage| {
        let SimpleQueryMessage::Row(row) = message else { return None };
        Some((0..row.len()).map(|column| row.get(column).unwrap_or_default()).collect::<Vec<_>>().join("|"))
    };
    Ok(answer.iter().filter_map(line).collect::<Vec<_>>().join("\n"))
}
