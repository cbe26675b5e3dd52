//! The usual designs, from `deploy/devkit/peers`.

use std::process::Command;

use bytes::Bytes;

use super::load::{self, Pace};
use super::report::{self, Figures};
use crate::stack::process::{Process, Signal};
use crate::stack::{APP_SECRET, Stack, ports, programs};
use crate::wait;

pub async fn measure(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let stack = Stack::start().await?;
    let start = |program: &str, arguments: &str, port: u16| {
        let mut command = Command::new(programs::find(program)?);
        command.current_dir(programs::checkout().join("deploy/devkit/peers")).args(arguments.split(' '));
        command.env("DATABASE_URL", stack.postgres.url()).env("WHATSAPP_APP_SECRET", APP_SECRET);
        command
            .env("PORT", port.to_string())
            .env("UVICORN_PORT", port.to_string())
            .env("PYTHONDONTWRITEBYTECODE", "1");
        Process::spawn(command, stack.dir.join(format!("logs/{program}.log")), Signal::SIGTERM)
    };

    let port = ports::free();
    let direct = start("node", "direct.js", port)?;
    ports::listening(port).await?;
    let (first, second) = usual.split_at(usual.len() / 2);
    figures.add(report::DIRECT, load::send(port, first, Pace::SAMPLE).await?.rate());
    figures.add(report::DIRECT_WIDE, load::send(port, second, Pace::WIDE_SAMPLE).await?.rate());
    drop(direct);

    let port = ports::free();
    let pywa = start("uvicorn", "pywa_app:app --workers 2 --no-access-log", port)?;
    wait::holds("both workers", async || Ok(pywa.log().matches("startup complete").count() == 2)).await?;
    figures.add(report::PYWA, load::send(port, usual, Pace::SAMPLE).await?.rate());
    // It answers 200 even to what it cannot parse, which would make its figure meaningless.
    anyhow::ensure!(!pywa.log().contains("Traceback"), "pywa failed: {}", stack.log_tails());
    Ok(())
}
