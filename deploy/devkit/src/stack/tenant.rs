//! An installation on servers that all the tests of a process share. It has a namespace of its own, and a clone
//! of a database that was migrated once.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use tempfile::TempDir;
use tokio::sync::Mutex;

use super::hosted::Program;
use super::nats::{Nats, NatsKind};
use super::postgres::{self, Postgres};
use super::{Installation, database, temporary_folder};

/// Nothing here is meant to outlast a crash.
const POSTGRES_SETTINGS: [&str; 3] = ["fsync=off", "full_page_writes=off", "max_connections=400"];

/// Weak, so that the servers stop with the last test that uses them. Nothing drops a static.
static SERVERS: Mutex<Weak<SharedServers>> = Mutex::const_new(Weak::new());

struct SharedServers {
    nats: Nats,
    postgres: Postgres,
    tenants: AtomicUsize,
    /// Last, so that it is removed after the servers stop.
    dir: TempDir,
}

pub struct Tenant<P> {
    installation: Installation,
    _servers: Arc<SharedServers>,
    program: PhantomData<P>,
}

impl<P: Program> Tenant<P> {
    pub async fn start() -> anyhow::Result<Self> {
        let servers = SharedServers::get::<P>().await?;
        let name = format!("test_{}", servers.tenants.fetch_add(1, Ordering::Relaxed));
        let installation = servers.install::<P>(&name, "migrated").await?;
        Ok(Self { installation, _servers: servers, program: PhantomData })
    }
}

impl SharedServers {
    async fn get<P: Program>() -> anyhow::Result<Arc<Self>> {
        let mut shared = SERVERS.lock().await;
        if let Some(servers) = shared.upgrade() {
            return Ok(servers);
        }
        let dir = temporary_folder()?;
        std::fs::create_dir(dir.path().join("logs"))?;
        let password = postgres::copy_empty_cluster(dir.path()).await?;
        let (nats, postgres) = tokio::try_join!(
            Nats::start(dir.path(), NatsKind::Installed, &password),
            Postgres::start(dir.path(), &password, &POSTGRES_SETTINGS)
        )?;
        let servers = Arc::new(Self { nats, postgres, tenants: AtomicUsize::new(0), dir });
        servers.install::<P>("migrated", "template0").await?.json(&["migrate"]).await?;
        *shared = Arc::downgrade(&servers);
        Ok(servers)
    }

    async fn install<P: Program>(&self, name: &str, template: &str) -> anyhow::Result<Installation> {
        let (url, dir) = (self.postgres.url(), self.dir.path().join(name));
        database::connect(&url)
            .await?
            .batch_execute(&format!("create database {name} template {template}"))
            .await?;
        std::fs::create_dir(&dir)?;
        let mut installation = Installation::new(dir, database::sibling(&url, name), self.nats.address())?;
        installation.prepare_for_tests();
        installation.hosted = Some(P::run);
        installation.namespace = name.into();
        installation.set("BUSTIA_NAMESPACE", name);
        // NATS reserves each stream's limit, and here there are hundreds.
        installation.set("BUSTIA_STREAM_MAX_BYTES", "32MiB");
        Ok(installation)
    }
}

impl<P> Deref for Tenant<P> {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        &self.installation
    }
}

impl<P> DerefMut for Tenant<P> {
    fn deref_mut(&mut self) -> &mut Installation {
        &mut self.installation
    }
}
