//! A private NATS server, or a cluster of three.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use async_nats::{ConnectOptions, jetstream};
use futures_util::TryStreamExt;

use super::disk::Disk;
use super::process::{Process, Signal, tool};
use super::{ports, programs};

#[derive(Clone, Copy, PartialEq)]
pub enum NatsKind {
    /// Whatever version is installed, with its default sync.
    Installed,
    /// 2.15 or later, with its default sync. So are the rest.
    Recent,
    SyncAlways,
    /// The same, with its store on a [`Disk`].
    OnOwnDisk,
    Cluster,
}

pub struct Nats {
    pub servers: Vec<Process>,
    pub ports: Vec<u16>,
    /// After the servers, so that they have stopped when it is unmounted.
    pub disk: Option<Disk>,
    dir: PathBuf,
    token: String,
}

impl Nats {
    pub async fn start(dir: &Path, kind: NatsKind, token: &str) -> anyhow::Result<Self> {
        let count = if kind == NatsKind::Cluster { 3 } else { 1 };
        let [ports, route_ports] = [(); 2].map(|()| (0..count).map(|_| ports::free()).collect::<Vec<_>>());
        let routes: Vec<_> = route_ports.iter().map(|port| format!("nats://127.0.0.1:{port}")).collect();
        let program = if kind == NatsKind::Installed {
            programs::find("nats-server")
        } else {
            programs::recent_nats()
        }?;
        let sync = match kind {
            NatsKind::SyncAlways => "sync_interval: always",
            // With a stated limit NATS does not measure the small disk, and lets the stream reserve more.
            NatsKind::OnOwnDisk => "sync_interval: always\n max_file_store: 4GB",
            _ => "",
        };
        let disk =
            if kind == NatsKind::OnOwnDisk { Some(Disk::mount_at(&dir.join("nats-0")).await?) } else { None };

        let mut servers = Vec::new();
        for (index, (port, route_port)) in ports.iter().zip(&route_ports).enumerate() {
            let name = format!("nats-{index}");
            let mut config = format!(
                "server_name: {name}\nlisten: \"127.0.0.1:{port}\"\nmax_payload: 4MB\nauthorization {{ token: $TOKEN }}\n\
                 jetstream {{\n store_dir: {name}\n {sync}\n}}\n"
            );
            if kind == NatsKind::Cluster {
                config += &format!(
                    "cluster {{ name: bustia, listen: \"127.0.0.1:{route_port}\", routes: {routes:?} }}\n"
                );
            }
            std::fs::write(dir.join(format!("{name}.conf")), config)?;
            let mut server = Command::new(&program);
            server.current_dir(dir).env("TOKEN", format!("{token:?}")).args(["-c", &format!("{name}.conf")]);
            servers.push(Process::spawn(server, dir.join(format!("logs/{name}.log")), Signal::SIGINT)?);
        }
        let mut nats = Self { servers, ports, disk, dir: dir.into(), token: token.into() };
        nats.resume().await?;
        if kind == NatsKind::Cluster {
            nats.await_every_peer().await?;
        }
        Ok(nats)
    }

    /// Servers that start together sometimes cannot place three replicas until they are restarted.
    async fn await_every_peer(&mut self) -> anyhow::Result<()> {
        let probe = jetstream::stream::Config { name: "PROBE".into(), num_replicas: 3, ..Default::default() };
        let place = async || {
            let jetstream = self.jetstream().await?;
            if let Err(error) = jetstream.create_stream(probe.clone()).await {
                for server in &mut self.servers {
                    server.end(Signal::SIGINT).await?;
                }
                self.resume().await?;
                return Err(error.into());
            }
            Ok(jetstream.delete_stream(&probe.name).await.map(drop)?)
        };
        crate::wait::until("three peers", place).await
    }

    pub fn url(&self) -> String {
        self.address().url()
    }

    pub fn address(&self) -> NatsAddress {
        NatsAddress { ports: self.ports.clone(), token: self.token.clone() }
    }

    pub fn url_at(&self, port: u16) -> String {
        format!("nats://{}@127.0.0.1:{port}", self.token)
    }

    pub async fn jetstream(&self) -> anyhow::Result<jetstream::Context> {
        self.address().jetstream().await
    }

    /// Starts every server that has ended, and waits for JetStream.
    pub async fn resume(&mut self) -> anyhow::Result<()> {
        self.servers.iter_mut().try_for_each(Process::start)?;
        for (server, port) in self.servers.iter_mut().zip(&self.ports) {
            let address = NatsAddress { ports: vec![*port], token: self.token.clone() };
            server
                .ready(async || Ok(address.jetstream().await?.stream_names().try_next().await.map(drop)?))
                .await?;
        }
        Ok(())
    }

    /// Loses all that was not synced, and starts again. `pause` lets a write that is under way reach the device
    /// or not, but not in part.
    pub async fn cut_power(&mut self, pause: std::time::Duration) -> anyhow::Result<()> {
        let (disk, server) =
            (self.disk.as_ref().context("NATS has no disk of its own")?, &mut self.servers[0]);
        server.signal(Signal::SIGSTOP);
        tokio::time::sleep(pause).await;
        disk.cut_power().await?;
        server.end(Signal::SIGKILL).await?;
        disk.power_on().await?;
        self.resume().await
    }

    /// Copies the files of every server, which are stopped meanwhile.
    pub async fn back_up(&mut self) -> anyhow::Result<()> {
        self.copy_stores("jetstream", "backup").await
    }

    pub async fn restore(&mut self) -> anyhow::Result<()> {
        self.copy_stores("backup", "jetstream").await
    }

    /// Every server starts again with an empty disk.
    pub async fn lose_everything(&mut self) -> anyhow::Result<()> {
        for (index, server) in self.servers.iter_mut().enumerate() {
            server.end(Signal::SIGKILL).await?;
            std::fs::remove_dir_all(self.dir.join(format!("nats-{index}/jetstream")))?;
        }
        self.resume().await
    }

    async fn copy_stores(&mut self, from: &str, to: &str) -> anyhow::Result<()> {
        self.servers.iter().for_each(|server| server.signal(Signal::SIGINT));
        for (index, server) in self.servers.iter_mut().enumerate() {
            server.exit().await?;
            let store = self.dir.join(format!("nats-{index}"));
            std::fs::remove_dir_all(store.join(to)).ok();
            tool("cp", |cp| cp.current_dir(&store).args(["-R", from, to])).await?;
        }
        self.resume().await
    }

    /// The server that leads the stream of webhooks.
    pub async fn leader(&mut self) -> anyhow::Result<&mut Process> {
        let ask = async || {
            let stream = self.jetstream().await?.get_stream("WHATSAPP").await?;
            let name = stream.cached_info().cluster.as_ref().and_then(|cluster| cluster.leader.clone());
            Ok(name.context("no leader")?.trim_start_matches("nats-").parse()?)
        };
        let index = if self.servers.len() == 1 { 0 } else { crate::wait::until("a leader", ask).await? };
        Ok(&mut self.servers[index])
    }
}

#[derive(Clone)]
pub struct NatsAddress {
    ports: Vec<u16>,
    token: String,
}

impl NatsAddress {
    pub fn url(&self) -> String {
        let url = |port| format!("nats://{}@127.0.0.1:{port}", self.token);
        self.ports.iter().map(url).collect::<Vec<_>>().join(",")
    }

    pub async fn jetstream(&self) -> anyhow::Result<jetstream::Context> {
        let addresses: Vec<_> = self.ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        Ok(jetstream::new(ConnectOptions::with_token(self.token.clone()).connect(addresses).await?))
    }
}
