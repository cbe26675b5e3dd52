//! Refuses a server on which Bustia would misbehave. It prepares no statement, which a pooler could lose.

use anyhow::Context;
use bustia_shared::bad_setting;
use tokio_postgres::{Client, SimpleQueryMessage};

pub const POOLER_ADVICE: &str = "DATABASE_URL points at a pooler in transaction mode, which loses prepared \
    statements and locks; connect directly or in session mode (on Supabase, port 5432 and not 6543)";
const ROUNDS: usize = 2;

pub async fn run(first: &Client, second: &Client) -> anyhow::Result<()> {
    if !each_keeps_its_backend(first, second).await? {
        bad_setting!("{POOLER_ADVICE}");
    }
    if ask(first, "select current_setting('server_version_num')::int >= 140000").await? != "t" {
        bad_setting!("DATABASE_URL: PostgreSQL 14 or later is needed");
    }
    match ask(first, "show server_encoding").await?.as_str() {
        "UTF8" => Ok(()),
        other => bad_setting!("DATABASE_URL: the database's encoding is {other}, and UTF8 is needed"),
    }
}

/// The clients take turns to hold a transaction open while the other asks. A pooler that lends backends
/// by the transaction must then move one of them, whichever idle backend it prefers. Should other traffic
/// hide that here, a processor still notices when its own backend changes.
async fn each_keeps_its_backend(first: &Client, second: &Client) -> anyhow::Result<bool> {
    const BACKEND: &str = "select pg_backend_pid()";
    let backends = [ask(first, BACKEND).await?, ask(second, BACKEND).await?];
    let [first, second] = [(first, &backends[0]), (second, &backends[1])];
    for (holder, asker) in [(second, first), (first, second)].into_iter().cycle().take(2 * ROUNDS) {
        let held = ask(holder.0, &format!("begin; {BACKEND}")).await?;
        let stayed = held == *holder.1 && held != *asker.1 && ask(asker.0, BACKEND).await? == *asker.1;
        holder.0.batch_execute("rollback").await?;
        if !stayed {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn ask(client: &Client, query: &str) -> anyhow::Result<String> {
    let answer = client.simple_query(query).await?.into_iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    });
    answer.context("PostgreSQL gave no answer")
}
