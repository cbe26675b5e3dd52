//! One business: its settings, and the product's commands run with them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::hosted::{Invocation, Main};
use super::nats::NatsAddress;
use super::process::{self, Process, Ran, Signal};
use super::{API_TOKEN, APP_SECRET, VERIFY_TOKEN, ports, programs};

pub struct Installation {
    /// The whole environment of the product's processes.
    pub env: BTreeMap<String, String>,
    pub binaries: PathBuf,
    pub dir: PathBuf,
    /// These three are where a test looks, whatever `env` is later set to.
    pub database_url: String,
    pub(super) nats_address: NatsAddress,
    pub namespace: String,
    /// Set if the processor is a function of this process, and not a binary.
    pub(super) hosted: Option<Main>,
    /// A kept installation has one service of each role, and appends to the logs of its last run.
    pub(super) is_kept: bool,
}

impl Installation {
    pub(super) fn new(dir: PathBuf, database_url: String, nats_address: NatsAddress) -> anyhow::Result<Self> {
        let env = [
            ("NATS_URL", nats_address.url()),
            ("DATABASE_URL", database_url.clone()),
            ("BUSTIA_DRAIN_DELAY", "0s".into()),
            ("BUSTIA_STREAM_MAX_BYTES", "1GiB".into()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        Ok(Self {
            env,
            binaries: programs::build_folder()?,
            dir,
            database_url,
            nats_address,
            namespace: "whatsapp".into(),
            hosted: None,
            is_kept: true,
        })
    }

    pub(super) fn prepare_for_tests(&mut self) {
        self.is_kept = false;
        self.set("WHATSAPP_APP_SECRET", APP_SECRET);
        self.set("WHATSAPP_VERIFY_TOKEN", VERIFY_TOKEN);
        self.set("BUSTIA_API_TOKEN", API_TOKEN);
    }

    pub(super) fn invocation(&self, arguments: &[&str]) -> Invocation {
        let arguments = arguments.iter().map(|argument| (*argument).to_owned()).collect();
        Invocation { arguments, env: self.env.clone(), stop: CancellationToken::new() }
    }

    /// Writes a file for a command to read, and returns its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> std::io::Result<String> {
        let path = self.dir.join(name);
        std::fs::write(&path, content).map(|()| path.display().to_string())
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
        if let Some(main) = self.hosted {
            let invocation = self.invocation(arguments);
            return Ok(tokio::task::spawn_blocking(move || main(invocation)).await?);
        }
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
