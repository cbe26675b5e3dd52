//! The product's long-running processes.

use std::ops::{Deref, DerefMut};

use anyhow::Context;

use super::hosted::Hosted;
use super::process::{Process, Signal};
use super::{Installation, ports};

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
    runs: Runs,
}

enum Runs {
    Apart(Box<Process>),
    Here(Hosted),
}

const NO_PROCESS: &str = "a test that signals a service or reads its log belongs in tests/e2e";

impl Installation {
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
        let ops_port = ports::free();
        let listen = [("BUSTIA_LISTEN", port), ("BUSTIA_OPS_LISTEN", ops_port)]
            .map(|(variable, port)| (variable.to_owned(), format!("127.0.0.1:{port}")));
        if let Some(main) = self.hosted {
            anyhow::ensure!(!matches!(role, Role::Gateway), "the gateway runs only as a process");
            let mut invocation = self.invocation(arguments);
            invocation.env.extend(listen);
            return Ok(Service { port, ops_port, runs: Runs::Here(Hosted::spawn(main, invocation)) });
        }
        let mut command = self.command(binary);
        command.args(arguments).envs(listen);
        let instance = if self.is_kept { String::new() } else { format!("-{port}") };
        let log = self.dir.join(format!("logs/{role:?}{instance}.log").to_lowercase());
        Ok(Service {
            port,
            ops_port,
            runs: Runs::Apart(Box::new(Process::spawn(command, log, Signal::SIGTERM)?)),
        })
    }
}

impl Service {
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Starts it again if it has ended, and waits until it is ready.
    pub async fn resume(&mut self) -> anyhow::Result<()> {
        let (url, client) = (format!("http://127.0.0.1:{}/readyz", self.ops_port), crate::http());
        let is_ready = async || Ok(client.get(&url).send().await?.error_for_status().map(drop)?);
        match &mut self.runs {
            Runs::Here(hosted) => hosted.ready(is_ready).await,
            Runs::Apart(process) => {
                process.start()?;
                process.ready(is_ready).await
            }
        }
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
        let Runs::Apart(process) = &self.runs else { panic!("{NO_PROCESS}") };
        process
    }
}

impl DerefMut for Service {
    fn deref_mut(&mut self) -> &mut Process {
        let Runs::Apart(process) = &mut self.runs else { panic!("{NO_PROCESS}") };
        process
    }
}
