//! The embedded migrations, safe to run from several processes at once.

use std::sync::LazyLock;

use diesel::migration::MigrationSource;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::sql_types::Bool;
use diesel_async::{AsyncMigrationHarness, RunQueryDsl, SimpleAsyncConnection};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use super::Conn;
use super::connect::{Database, Purpose};
use super::locks::Lock;
use super::statement::statement;

const MIGRATIONS: EmbeddedMigrations = embed_migrations!("migrations");

diesel::table! {
    bustia.__diesel_schema_migrations (version) {
        version -> Text,
    }
}

#[derive(QueryableByName)]
struct SchemaState {
    #[diesel(sql_type = Bool)]
    has_schema: bool,
    #[diesel(sql_type = Bool)]
    has_history: bool,
    #[diesel(sql_type = Bool)]
    has_keys: bool,
}

/// The names of those not yet applied. Changes nothing.
pub async fn pending(mut conn: &Conn) -> anyhow::Result<Vec<String>> {
    let state: SchemaState = statement!("schema_state").get_result(&mut conn).await?;
    let applied: Vec<String> = match state {
        SchemaState { has_history: false, .. } => Vec::new(),
        SchemaState { has_keys: false, .. } => anyhow::bail!("the database is still being restored"),
        _ => {
            __diesel_schema_migrations::table
                .select(__diesel_schema_migrations::version)
                .load(&mut conn)
                .await?
        }
    };
    let all = MigrationSource::<Pg>::migrations(&MIGRATIONS).map_err(anyhow::Error::from_boxed)?;
    let names = all.iter().map(|migration| migration.name());
    Ok(names.filter(|name| !applied.contains(&name.version().to_string())).map(ToString::to_string).collect())
}

pub const TOO_OLD: &str =
    "this processor is older than its database, which a later release has migrated: upgrade it";

static OUR_LATEST: LazyLock<Option<String>> = LazyLock::new(|| {
    let all = MigrationSource::<Pg>::migrations(&MIGRATIONS).ok()?;
    all.iter().map(|migration| migration.name().version().to_string()).max()
});

pub fn our_latest() -> &'static str {
    OUR_LATEST.as_deref().unwrap_or_default()
}

/// Whether the database has a migration that this release does not know. It must then write nothing.
pub async fn is_ahead(mut conn: &Conn) -> QueryResult<bool> {
    use __diesel_schema_migrations::{table, version};
    let later = table.filter(version.nullable().gt(OUR_LATEST.as_deref()));
    diesel::select(diesel::dsl::exists(later)).get_result(&mut conn).await
}

/// Returns the names of those that this call applied.
pub async fn run(database: &Database) -> anyhow::Result<Vec<String>> {
    // The lock and the search path both end with this connection.
    let mut conn = database.connect(Purpose::Migration).await?;
    Lock::Migrations.hold(&conn).await?;
    let names = pending(&conn).await?;
    // `if not exists` would need the right to create schemas even when this one is there.
    if !statement!("schema_state").get_result::<SchemaState>(&mut conn).await?.has_schema {
        conn.batch_execute("create schema bustia").await?;
    }
    conn.batch_execute("set search_path = bustia").await?;
    AsyncMigrationHarness::new(conn).run_pending_migrations(MIGRATIONS).map_err(anyhow::Error::from_boxed)?;
    Ok(names)
}
