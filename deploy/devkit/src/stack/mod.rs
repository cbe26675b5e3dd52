//! A private PostgreSQL and NATS on loopback, and the product's binaries pointed at them.

pub mod database;
pub mod disk;
pub mod hosted;
mod installation;
pub mod nats;
pub mod ports;
pub mod postgres;
pub mod process;
pub mod programs;
pub mod proxy;
pub mod s3;
mod service;
pub mod source;
pub mod status;
mod stream;
pub mod tenant;

use std::fs::Permissions;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

pub use self::installation::Installation;
use self::nats::{Nats, NatsKind};
use self::postgres::Postgres;
pub use self::service::{Role, Service};

pub const APP_SECRET: &str = "app secret for tests";
pub const VERIFY_TOKEN: &str = "verify token for tests";
pub const API_TOKEN: &str = "api-token-for-tests";

pub struct Stack {
    pub nats: Nats,
    pub postgres: Postgres,
    installation: Installation,
    /// Last, so that it is removed after the servers stop.
    temporary: Option<TempDir>,
}

impl Stack {
    pub async fn start() -> anyhow::Result<Self> {
        Self::start_on(NatsKind::Installed).await
    }

    pub async fn start_on(kind: NatsKind) -> anyhow::Result<Self> {
        let temporary = temporary_folder()?;
        let password = postgres::copy_empty_cluster(temporary.path()).await?;
        let mut stack = Self::start_in(temporary.path().into(), kind, &password).await?;
        stack.temporary = Some(temporary);
        stack.prepare_for_tests();
        Ok(stack)
    }

    /// Finds the data of an earlier run in `dir`.
    pub async fn start_in(dir: PathBuf, kind: NatsKind, password: &str) -> anyhow::Result<Self> {
        std::fs::create_dir_all(dir.join("logs"))?;
        let (nats, postgres) =
            tokio::try_join!(Nats::start(&dir, kind, password), Postgres::start(&dir, password, &[]))?;
        let mut installation = Installation::new(dir, postgres.url(), nats.address())?;
        installation.set("BUSTIA_STREAM_REPLICAS", nats.servers.len());
        Ok(Self { nats, postgres, installation, temporary: None })
    }

    /// Leaves the data and the logs behind, to be looked into.
    pub fn keep(&mut self) -> PathBuf {
        self.temporary.iter_mut().for_each(|dir| dir.disable_cleanup(true));
        self.dir.clone()
    }
}

/// Open to others, because root runs PostgreSQL as another user.
fn temporary_folder() -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix("bustia-").permissions(Permissions::from_mode(0o755)).tempdir()
}

impl Deref for Stack {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        &self.installation
    }
}

impl DerefMut for Stack {
    fn deref_mut(&mut self) -> &mut Installation {
        &mut self.installation
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log_tails());
        }
    }
}
