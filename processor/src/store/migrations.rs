//! The embedded migrations, safe to run from several processes at once.

use diesel::migration::MigrationSource;
use diesel::pg::Pg;
use diesel_async::{AsyncMigrationHarness, SimpleAsyncConnection};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use super::Conn;
use super::connect::{Database, Purpose};
use super::locks::Lock;
use super::sql::sql;

const MIGRATIONS: EmbeddedMigrations = embed_migrations!("../migrations");

/// The names of those not yet applied. Changes nothing.
pub async fn pending(conn: &Conn) -> anyhow::Result<Vec<String>> {
    let has_table: bool =
        sql("select to_regclass('bustia.__diesel_schema_migrations') is not null").one(conn).await?;
    // A dump adds keys after all its rows, so until then tables may be half filled.
    let has_key = "select exists (select from pg_index where indrelid = to_regclass('bustia.__diesel_schema_migrations'))";
    anyhow::ensure!(
        !has_table || sql(has_key).one::<bool>(conn).await?,
        "the database is still being restored"
    );
    let applied: Vec<String> = match has_table {
        true => sql("select version::text from bustia.__diesel_schema_migrations").load(conn).await?,
        false => Vec::new(),
    };
    let all = MigrationSource::<Pg>::migrations(&MIGRATIONS).map_err(anyhow::Error::from_boxed)?;
    let names = all.iter().map(|migration| migration.name());
    Ok(names.filter(|name| !applied.contains(&name.version().to_string())).map(ToString::to_string).collect())
}

/// Returns the names of those that this call applied.
pub async fn run(database: &Database) -> anyhow::Result<Vec<String>> {
    // The lock and the search path both end with this connection.
    let mut conn = database.connect(Purpose::Migration).await?;
    Lock::Migrations.hold(&conn).await?;
    let names = pending(&conn).await?;
    // `if not exists` would need the right to create schemas even when this one is there.
    if sql("select to_regnamespace('bustia') is null").one(&conn).await? {
        conn.batch_execute("create schema bustia").await?;
    }
    conn.batch_execute("set search_path = bustia").await?;
    AsyncMigrationHarness::new(conn).run_pending_migrations(MIGRATIONS).map_err(anyhow::Error::from_boxed)?;
    Ok(names)
}
