//! A private PostgreSQL. Unless it is given others, its durability settings are the defaults: fsync and synchronous commit are on.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use nix::unistd::{Uid, User};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::process::{self, Process, Signal};
use super::{database, ports, programs};

pub struct Postgres {
    pub port: u16,
    pub process: Process,
    pub dir: PathBuf,
    password: String,
}

impl Postgres {
    pub async fn start(parent: &Path, password: &str, settings: &[&str]) -> anyhow::Result<Self> {
        let dir = parent.join("postgres");
        if !dir.join("data/PG_VERSION").exists() {
            initdb(&dir, password).await?;
        }
        // A database at another address would have to take the log over.
        let last_port = std::fs::read_to_string(dir.join("port")).ok().and_then(|text| text.parse().ok());
        let port = last_port.map_or_else(ports::free, ports::preferring);
        std::fs::write(dir.join("port"), port.to_string())?;
        let mut server = unprivileged("postgres", &dir).await?;
        server.arg("-D").arg(dir.join("data")).args(["-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        server.args(["timezone=UTC"].iter().chain(settings).flat_map(|setting| ["-c", setting]));
        let process = Process::spawn(server, parent.join("logs/postgres.log"), Signal::SIGINT)?;
        let mut postgres = Self { port, process, dir, password: password.into() };
        postgres.resume().await?;
        Ok(postgres)
    }

    pub fn url(&self) -> String {
        self.url_at(self.port)
    }

    pub fn url_at(&self, port: u16) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{port}/postgres", self.password)
    }

    pub async fn stop(&mut self) -> anyhow::Result<()> {
        self.process.end(Signal::SIGINT).await.map(drop)
    }

    /// Every backend dies with no checkpoint, so the next start runs crash recovery.
    pub async fn crash(&mut self) -> anyhow::Result<()> {
        self.process.end(Signal::SIGQUIT).await.map(drop)
    }

    /// Takes a base backup: a replica that gets no more of the log from here on.
    pub async fn start_lagging_replica(&self) -> anyhow::Result<()> {
        let mut backup = unprivileged("pg_basebackup", &self.dir).await?;
        backup
            .args(["--checkpoint=fast", "--no-sync", "--write-recovery-conf", "-d", &self.url(), "-D"])
            .arg(self.dir.join("replica"));
        process::run(backup).await?.succeeded().context("pg_basebackup").map(drop)
    }

    /// The primary crashes, and the replica takes its address and is promoted.
    pub async fn fail_over(&mut self) -> anyhow::Result<()> {
        self.replace_with_replica().await?;
        Ok(database::connect(&self.url()).await?.batch_execute("select pg_promote()").await?)
    }

    /// Starts the replica as a server of its own, at another address, and promotes it.
    pub async fn promote_replica_elsewhere(&self, parent: &Path) -> anyhow::Result<Self> {
        std::fs::create_dir_all(parent.join("logs"))?;
        std::fs::create_dir(parent.join("postgres"))?;
        std::fs::rename(self.dir.join("replica"), parent.join("postgres/data"))?;
        // With nowhere to follow, it lacks all that came after its backup.
        let promoted = Self::start(parent, &self.password, &["primary_conninfo="]).await?;
        database::connect(&promoted.url()).await?.batch_execute("select pg_promote()").await?;
        Ok(promoted)
    }

    pub async fn replace_with_replica(&mut self) -> anyhow::Result<()> {
        self.crash().await?;
        std::fs::remove_dir_all(self.dir.join("data"))?;
        std::fs::rename(self.dir.join("replica"), self.dir.join("data"))?;
        self.resume().await
    }

    pub async fn resume(&mut self) -> anyhow::Result<()> {
        let url = self.url();
        self.process.start()?;
        self.process.ready(async || database::connect(&url).await.map(drop)).await
    }
}

async fn initdb(dir: &Path, password: &str) -> anyhow::Result<()> {
    std::fs::create_dir_all(dir)?;
    hand_over(dir)?;
    let password_file = write_private(&dir.join("password"), password)?;
    let mut initdb = unprivileged("initdb", dir).await?;
    initdb.args(["-U", "postgres", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]);
    initdb.arg("--pwfile").arg(password_file).arg(dir.join("data"));
    process::run(initdb).await?.succeeded().context("initdb").map(drop)
}

/// Puts an empty cluster where [`Postgres::start`] looks for one, and returns its password. `initdb` takes about a
/// second of CPU, so it runs once, and its work is kept beside the binaries and copied.
///
/// The copies share a system identifier. A test that needs two unrelated servers starts the second in a folder
/// of its own.
pub async fn copy_empty_cluster(parent: &Path) -> anyhow::Result<String> {
    static KEPT: OnceCell<PathBuf> = OnceCell::const_new();
    let kept = KEPT.get_or_try_init(keep_empty_cluster).await?;
    process::tool("cp", |cp| cp.arg("-Rp").arg(kept).arg(parent.join("postgres"))).await?;
    Ok(std::fs::read_to_string(kept.join("password"))?)
}

async fn keep_empty_cluster() -> anyhow::Result<PathBuf> {
    let version = process::tool("initdb", |initdb| initdb.arg("--version")).await?;
    let name = format!("empty-postgres-{}", hex::encode(&Sha256::digest(version)[..4]));
    let kept = programs::build_folder()?.join(name);
    if !kept.exists() {
        // Under another name until it is whole. If another process is first, its copy serves.
        let unfinished = tempfile::tempdir_in(programs::build_folder()?)?;
        initdb(unfinished.path(), &hex::encode(rand::random::<[u8; 16]>())).await?;
        std::fs::rename(unfinished.path(), &kept)
            .or_else(|error| if kept.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(kept)
}

/// Writes a file that only the server's user can read.
pub fn write_private(path: &Path, content: &str) -> anyhow::Result<PathBuf> {
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)?
        .write_all(content.as_bytes())?;
    hand_over(path)?;
    Ok(path.into())
}

/// PostgreSQL refuses to run as root, so root runs it as another user.
pub async fn unprivileged(program: &str, dir: &Path) -> anyhow::Result<Command> {
    let Some(user) = stand_in()? else { return Ok(Command::new(programs::find(program)?)) };
    let switched = || {
        let mut command = Command::new("setpriv");
        command.args([
            format!("--reuid={}", user.uid),
            format!("--regid={}", user.gid),
            "--clear-groups".into(),
        ]);
        command.current_dir("/");
        command
    };
    let (mut probe, mut command) = (switched(), switched());
    probe.args(["test", "-x"]).arg(dir);
    // A checkout under /root is closed to that user. This lets it in without changing any permissions.
    if process::run(probe).await?.code != Some(0) {
        command.args([
            "--inh-caps=+dac_override",
            "--ambient-caps=+dac_override",
            "--securebits=+no_setuid_fixup",
        ]);
    }
    command.arg(programs::find(program)?);
    Ok(command)
}

fn hand_over(path: &Path) -> anyhow::Result<()> {
    Ok(stand_in()?.map_or(Ok(()), |user| nix::unistd::chown(path, Some(user.uid), Some(user.gid)))?)
}

fn stand_in() -> anyhow::Result<Option<User>> {
    if !Uid::effective().is_root() {
        return Ok(None);
    }
    let user = User::from_name("postgres")?.or(User::from_name("nobody")?);
    user.context("there is no user to run PostgreSQL as").map(Some)
}
