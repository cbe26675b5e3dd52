//! A private PostgreSQL and NATS on loopback, and the product's binaries pointed at them.

pub mod database;
pub mod disk;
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

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use serde_json::Value;
use tempfile::TempDir;

use self::nats::{Nats, NatsKind};
use self::postgres::Postgres;
use self::process::{Process, Ran, Signal};
pub use self::service::{Role, Service};

pub const APP_SECRET: &str = "app secret for tests";
pub const VERIFY_TOKEN: &str = "verify token for tests";
pub const API_TOKEN: &str = "api-token-for-tests";

pub struct Stack {
    pub nats: Nats,
    pub postgres: Postgres,
    /// The whole environment of the product's processes.
    pub env: BTreeMap<String, String>,
    pub binaries: PathBuf,
    pub dir: PathBuf,
    /// Last, so that it is removed after the servers stop.
    temporary: Option<TempDir>,
}

impl Stack {
    pub async fn start() -> anyhow::Result<Self> {
        Self::start_on(NatsKind::Installed).await
    }

    pub async fn start_on(kind: NatsKind) -> anyhow::Result<Self> {
        // Open to others because root runs PostgreSQL as another user.
        let temporary = tempfile::Builder::new()
            .prefix("bustia-")
            .permissions(Permissions::from_mode(0o755))
            .tempdir()?;
        let password = hex::encode(rand::random::<[u8; 16]>());
        let mut stack = Self::start_in(temporary.path().into(), kind, &password).await?;
        stack.temporary = Some(temporary);
        stack.set("WHATSAPP_APP_SECRET", APP_SECRET);
        stack.set("WHATSAPP_VERIFY_TOKEN", VERIFY_TOKEN);
        stack.set("BUSTIA_API_TOKEN", API_TOKEN);
        Ok(stack)
    }

    /// Finds the data of an earlier run in `dir`.
    pub async fn start_in(dir: PathBuf, kind: NatsKind, password: &str) -> anyhow::Result<Self> {
        std::fs::create_dir_all(dir.join("logs"))?;
        let (nats, postgres) =
            tokio::try_join!(Nats::start(&dir, kind, password), Postgres::start(&dir, password))?;
        let env = [
            ("NATS_URL", nats.url()),
            ("DATABASE_URL", postgres.url()),
            ("BUSTIA_DRAIN_DELAY", "0s".into()),
            ("BUSTIA_STREAM_MAX_BYTES", "1GiB".into()),
            ("BUSTIA_STREAM_REPLICAS", nats.servers.len().to_string()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        Ok(Self { nats, postgres, env, binaries: programs::built()?, dir, temporary: None })
    }

    /// Applies to processes started from now on.
    pub fn set(&mut self, variable: &str, value: impl ToString) {
        self.env.insert(variable.into(), value.to_string());
    }

    pub fn command(&self, binary: &str) -> Command {
        let mut command = Command::new(self.binaries.join(binary));
        command.env_clear().envs(&self.env).current_dir(&self.dir);
        command
    }

    /// Runs a subcommand of `bustia-processor`.
    pub async fn run(&self, arguments: &[&str]) -> anyhow::Result<Ran> {
        let mut command = self.command("bustia-processor");
        command.args(arguments);
        process::run(command).await
    }

    /// Starts a subcommand, for a caller that stops it or reads its log.
    pub fn spawn(&self, arguments: &[&str]) -> anyhow::Result<Process> {
        let mut command = self.command("bustia-processor");
        command.args(arguments);
        Process::spawn(command, self.dir.join(format!("logs/command-{}.log", ports::free())), Signal::SIGKILL)
    }

    /// The result of a subcommand that must succeed.
    pub async fn json(&self, arguments: &[&str]) -> anyhow::Result<Value> {
        self.run(&[arguments, &["--json"]].concat())
            .await?
            .succeeded()
            .with_context(|| arguments.join(" "))?
            .json()
    }

    /// Leaves the data and the logs behind, to be looked into.
    pub fn keep(&mut self) -> PathBuf {
        self.temporary.iter_mut().for_each(|dir| dir.disable_cleanup(true));
        self.dir.clone()
    }

    /// The end of every log, to explain a failure.
    pub fn log_tails(&self) -> String {
        let tail = |path: PathBuf| {
            let text = std::fs::read_to_string(&path).unwrap_or_default();
            let lines: Vec<_> = text.lines().collect();
            format!("\n--- {}\n{}", path.display(), lines[lines.len().saturating_sub(8)..].join("\n"))
        };
        std::fs::read_dir(self.dir.join("logs"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| tail(entry.path()))
            .collect()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log_tails());
        }
    }
}
