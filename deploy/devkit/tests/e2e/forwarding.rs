use std::process::Command;

use bustia_devkit::stack::process::Process;
use bustia_devkit::stack::{APP_SECRET, ports, programs};

use crate::system::*;

async fn forward_to(system: &System, url: &str) -> Outcome {
    system.json(&["destinations", "add", "tool", url, "--format", "meta"]).await.map(drop)
}

#[tokio::test]
async fn pywa_runs_beside_bustia_unchanged_and_checks_metas_signature() -> Outcome {
    let (system, port) = (System::start().await?, ports::free());
    let mut python = Command::new(programs::find("python3")?);
    python.arg(programs::checkout().join("deploy/devkit/tests/pywa_bot.py"));
    python.env("WHATSAPP_APP_SECRET", APP_SECRET).env("PORT", port.to_string());
    let bot = Process::spawn(python, system.dir.join("logs/pywa.log"), Signal::SIGTERM)?;
    ports::listening(port).await?;
    forward_to(&system, &format!("http://127.0.0.1:{port}/")).await?;

    system.hear(&[customer(1).with_user_id("ES.77").named("Shop").text("a", now(), "¿hay pan?")]).await?;
    bot.logs("heard ¿hay pan?").await?;
    let forged = system.run(&["destinations", "test", "tool", "--app-secret", "another"]).await?;
    assert_eq!(forged.code, Some(1), "{forged:?}");
    system.json(&["destinations", "test", "tool"]).await.map(drop)
}
