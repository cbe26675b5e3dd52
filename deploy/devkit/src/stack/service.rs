//! The product's long-running processes.

use std::ops::{Deref, DerefMut};

use anyhow::Context;

use super::process::{Process, Signal};
use super::{Stack, ports};

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Gateway,
    Processor,
    Serve,
    Watch,
}

pub struct Service {
    pub port: u16,
    ops_port: u16,
    process: Process,
}

impl Stack {
    /// Starts a service, and waits until it is ready.
    pub async fn service(&self, role: Role) -> anyhow::Result<Service> {
        let mut service = self.launch(role, ports::free())?;
        service.resume().await?;
        Ok(service)
    }

    pub async fn services(&self, role: Role, count: usize) -> anyhow::Result<Vec<Service>> {
        futures_util::future::try_join_all((0..count).map(|_| self.service(role))).await
    }

    pub fn launch(&self, role: Role, port: u16) -> anyhow::Result<Service> {
        let (binary, arguments): (_, &[&str]) = match role {
            Role::Gateway => ("bustia-gateway", &[]),
            Role::Processor => ("bustia-processor", &[]),
            Role::Serve => ("bustia-processor", &["serve"]),
            Role::Watch => ("bustia-processor", &["watch"]),
        };
        let (mut command, ops_port) = (self.command(binary), ports::free());
        command.args(arguments).env("BUSTIA_LISTEN", format!("127.0.0.1:{port}"));
        command.env("BUSTIA_OPS_LISTEN", format!("127.0.0.1:{ops_port}"));
        // A kept stack has one of each role, and appends to the logs of its last run.
        let instance = if self.temporary.is_some() { format!("-{port}") } else { String::new() };
        let log = self.dir.join(format!("logs/{role:?}{instance}.log").to_lowercase());
        Ok(Service { port, ops_port, process: Process::spawn(command, log, Signal::SIGTERM)? })
    }
}

impl Service {
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Starts it again if it has ended, and waits until it is ready.
    pub async fn resume(&mut self) -> anyhow::Result<()> {
        let (url, client) = (format!("http://127.0.0.1:{}/readyz", self.ops_port), crate::http());
        self.process.start()?;
        self.process.ready(async || Ok(client.get(&url).send().await?.error_for_status().map(drop)?)).await
    }

    pub async fn ops(&self, path: &str) -> anyhow::Result<reqwest::Response> {
        Ok(crate::http().get(format!("http://127.0.0.1:{}{path}", self.ops_port)).send().await?)
    }

    /// `series` is a name with its labels, as the page prints it.
    pub async fn metric(&self, series: &str) -> anyhow::Result<Option<f64>> {
        let page = self.ops("/metrics").await?.text().await?;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.map(str::parse).transpose().context("not a number")
    }
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Service {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
