//! What a database must be before Bustia uses it: migrated, and this namespace's own.

use std::time::Duration;

use bustia_shared::bad_setting;
use bustia_shared::namespace::Namespace;

use super::connect::{Database, Purpose};
use super::{Conn, installation, migrations};

#[derive(Clone)]
pub struct Setup {
    pub namespace: Namespace,
    pub auto_migrate: bool,
    pub retention: Option<Duration>,
}

impl Setup {
    /// For whatever writes: migrates if that is allowed, claims the database if it is new, and sets
    /// retention's horizon, so that nothing older is stored.
    pub async fn prepare(&self, database: &Database) -> anyhow::Result<()> {
        let conn = database.connect(Purpose::Short).await?;
        if self.auto_migrate && !migrations::pending(&conn).await?.is_empty() {
            for name in migrations::run(database).await? {
                tracing::info!("applied migration {name}");
            }
        }
        if self.verify(&conn).await? == Ownership::Unclaimed {
            installation::claim_for(&conn, &self.namespace.to_string()).await?;
            self.verify(&conn).await?;
        }
        self.advance_horizon(&conn).await
    }

    /// Changes nothing.
    pub async fn verify(&self, conn: &Conn) -> anyhow::Result<Ownership> {
        anyhow::ensure!(
            migrations::pending(conn).await?.is_empty(),
            "migrations are pending: run `bustia-processor migrate`"
        );
        anyhow::ensure!(!migrations::is_ahead(conn).await?, migrations::TOO_OLD);
        let ours = self.namespace.to_string();
        match installation::namespace(conn).await? {
            None => Ok(Ownership::Unclaimed),
            Some(owner) if owner == ours => Ok(Ownership::Ours),
            Some(owner) => bad_setting!(
                "BUSTIA_NAMESPACE is {ours}, but the database at DATABASE_URL belongs to namespace {owner}"
            ),
        }
    }

    pub async fn advance_horizon(&self, conn: &Conn) -> anyhow::Result<()> {
        if let Some(period) = self.retention {
            installation::advance_horizon(conn, (chrono::Utc::now() - period).into()).await?;
        }
        Ok(())
    }
}

#[derive(PartialEq)]
pub enum Ownership {
    Unclaimed,
    Ours,
}
