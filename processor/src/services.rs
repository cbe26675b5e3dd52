//! The settings, the database and NATS, as one handle that every job and command is given.

use std::time::Duration;

use bustia_shared::bad_setting;
use bustia_shared::health::Health;
use secrecy::SecretString;
use tokio::sync::OnceCell;

use crate::broker::Broker;
use crate::config::Settings;
use crate::domain::time::Time;
use crate::history::served::{self, TurnedAway};
use crate::ingest::Mode;
use crate::media::storage::Storage;
use crate::metrics::Metrics;
use crate::queue::clearance::Clearance;
use crate::store::connect::{Database, Purpose};
use crate::store::{Conn, installation, migrations, retention, whereabouts};

pub struct Services {
    pub settings: Settings,
    pub database: Database,
    pub storage: Option<Storage>,
    pub erasure_secret: Option<SecretString>,
    pub health: Health,
    pub metrics: Metrics,
    pub clearance: Clearance,
    broker: OnceCell<Broker>,
}

impl Services {
    /// Checks the settings, and connects to nothing yet.
    pub fn new(settings: Settings) -> anyhow::Result<Self> {
        Ok(Self {
            database: Database::new(&settings.database_url.required()?)?,
            storage: settings
                .media_store
                .as_deref()
                .filter(|place| !place.is_empty())
                .map(Storage::open)
                .transpose()?,
            erasure_secret: settings.erasure_key.optional()?,
            health: Health::depending_on(&["NATS", "PostgreSQL"]),
            metrics: Metrics::default(),
            clearance: Clearance::default(),
            broker: OnceCell::new(),
            settings,
        })
    }

    /// Connects on first use.
    pub async fn broker(&self) -> anyhow::Result<&Broker> {
        let broker = self.broker.get_or_try_init(|| Broker::connect(&self.settings.nats)).await?;
        anyhow::ensure!(bustia_shared::nats::is_connected(&broker.client), "the connection to NATS is down");
        Ok(broker)
    }

    pub fn quiet_mode(&self) -> Mode {
        Mode::quiet(self.erasure_secret.clone())
    }

    /// A connection for ingest, to a database that is migrated and ours. A dry run only checks that it is.
    pub async fn open_database(&self, is_dry_run: bool) -> anyhow::Result<Conn> {
        self.database.check_server().await?;
        let conn = self.database.connect(Purpose::Ingest).await?;
        if !migrations::pending(&conn).await?.is_empty() {
            anyhow::ensure!(
                self.settings.auto_migrate && !is_dry_run,
                "migrations are pending: run `bustia-processor migrate`"
            );
            for name in migrations::run(&self.database).await? {
                tracing::info!("applied migration {name}");
            }
        }
        let ours = self.settings.nats.namespace.to_string();
        let owner = match installation::namespace(&conn).await? {
            None if !is_dry_run => Some(installation::claim_for(&conn, &ours).await?),
            owner => owner,
        };
        if let Some(owner) = owner.filter(|owner| *owner != ours) {
            bad_setting!(
                "BUSTIA_NAMESPACE is {ours}, but the database at DATABASE_URL belongs to namespace {owner}"
            );
        }
        if let Some(period) = self.settings.retention.filter(|_| !is_dry_run) {
            retention::advance_horizon(&conn, horizon(period)).await?;
        }
        Ok(conn)
    }

    /// Whether the stream serves the database that `conn` has reached.
    pub async fn is_served(&self, conn: &Conn) -> anyhow::Result<Result<(), TurnedAway>> {
        let ours = whereabouts::of(&self.database, conn).await?.id;
        served::check(self.broker().await?, |theirs| theirs.is_same_as(&ours)).await
    }

    /// For commands that read or tidy: the same checks, on a connection with ordinary plans.
    pub async fn inspect_database(&self) -> anyhow::Result<Conn> {
        self.open_database(true).await?;
        self.database.connect(Purpose::Command).await
    }
}

pub fn horizon(retention: Duration) -> Time {
    (chrono::Utc::now() - retention).into()
}
