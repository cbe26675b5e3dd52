//! What the released versions stored. Their real binaries wrote each fixture once, and the tests open it with today's.

mod stories;

use std::path::PathBuf;

pub use self::stories::both_forms;
use crate::stack::process::{Signal, tool};
use crate::stack::{Stack, programs};
use crate::testing::System;

/// A fixture's streams must not age out, however long it is kept.
const FOR_EVER: &str = "36500d";

#[derive(clap::Args)]
pub struct Options {
    fixture: Fixture,
    /// The folder that holds the release's two binaries
    #[arg(long)]
    binaries: PathBuf,
}

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Fixture {
    /// From 0.1.0: traffic, a CRM's edit, an erasure, a pending event and a backlog
    Format1,
    /// From 0.1.0: people whom later releases tell apart, or join, in another way
    Format1People,
    /// From 0.2.0: the same as format1, with a split, a stored file, sends, a token and an archive
    Format2,
}

impl Fixture {
    fn path(self) -> PathBuf {
        let name = match self {
            Self::Format1 => "format-1",
            Self::Format1People => "format-1-people",
            Self::Format2 => "format-2",
        };
        programs::checkout().join(format!("deploy/devkit/tests/released/{name}.tar.gz"))
    }

    /// New servers with its data, which no program of today's has yet touched.
    pub async fn open(self) -> anyhow::Result<Stack> {
        let mut stack = Stack::start().await?;
        stack.nats.servers[0].end(Signal::SIGINT).await?;
        std::fs::remove_dir_all(stack.dir.join("nats-0"))?;
        tool("tar", |tar| tar.current_dir(&stack.dir).arg("-xzf").arg(self.path())).await?;
        stack.nats.resume().await?;
        let dump = std::fs::read_to_string(stack.dir.join("database.sql"))?;
        stack.load_dump(&dump, &stack.database_url).await?;
        for (variable, folder) in [("BUSTIA_MEDIA_STORE", "media"), ("BUSTIA_ARCHIVE", "archive")] {
            if stack.dir.join(folder).exists() {
                stack.set(variable, folder);
            }
        }
        Ok(stack)
    }
}

pub async fn write(options: &Options) -> anyhow::Result<()> {
    let mut stack = Stack::start().await?;
    stack.binaries = options.binaries.canonicalize()?;
    stack.set("BUSTIA_STREAM_MAX_AGE", FOR_EVER);
    stack.set("BUSTIA_EVENT_RETRY_WAITS", ["1s"; 100].join(","));
    let mut system: System<Stack> = match options.fixture {
        Fixture::Format1 => stories::format_1(stack).await?,
        Fixture::Format1People => stories::people(stack).await?,
        Fixture::Format2 => stories::format_2(stack).await?,
    };
    system.gateway.end(Signal::SIGTERM).await?;
    system.nats.servers[0].end(Signal::SIGINT).await?;

    // Older versions of psql do not know the command \restrict.
    let dump = tool("pg_dump", |dump| dump.arg("--no-owner").arg(&system.database_url)).await?;
    let lines = dump
        .split_inclusive('\n')
        .filter(|line| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict"));
    system.file("database.sql", lines.collect::<String>())?;
    let parts = ["database.sql", "nats-0", "media", "archive"]
        .into_iter()
        .filter(|part| system.dir.join(part).exists());
    let path = options.fixture.path();
    tool("tar", |tar| {
        tar.current_dir(&system.dir).args(["--owner=0", "--group=0", "-czf"]).arg(&path).args(parts)
    })
    .await?;
    println!("Wrote {}", path.display());
    Ok(())
}
