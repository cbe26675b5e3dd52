//! Ways to break a copy of the product, to show that the checker can fail. The product has no switch for them.

use std::path::PathBuf;

use crate::stack::process::tool;
use crate::stack::source;

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Sabotage {
    AckBeforeCommit,
    NoGuard,
    NoLock,
    NoAlarm,
    DoubledEvents,
    NoOrder,
    BlindRetry,
    /// For `--recovery`
    AnswerBeforeShipping,
}

impl Sabotage {
    /// Each is a file under `processor/src`, a text that it holds once, and what replaces it.
    fn edits(self) -> &'static [(&'static str, &'static str, &'static str)] {
        match self {
            Self::AckBeforeCommit => &[
                (
                    "consumer/mod.rs",
                    "Some(webhooks) => worklist.add(webhooks),",
                    "Some(webhooks) => {
                        inbox.settle(webhooks.iter().filter_map(|one| one.stream_seq), AckKind::Ack).await;
                        worklist.add(webhooks)
                    }",
                ),
                // Left alone, catching up would take the loss for a restore, and mend it.
                ("history/catch_up/webhooks.rs", "if !is_archive_due && lacking", "if true || lacking"),
            ],
            Self::BlindRetry => &[(
                "sends/verdict.rs",
                "Some(Cause::Unclear)) => State::Unknown",
                "Some(Cause::Unclear)) => State::Queued",
            )],
            Self::AnswerBeforeShipping => &[("app/journaling.rs", "Ok(match journal.ship().await {", "Ok(match journal.state().await {")],
            Self::NoAlarm => &[("alarms/incidents.rs", "limit(STANDING_READ)", "limit(0)")],
            Self::DoubledEvents => &[(
                "ingest/apply.rs",
                "queued?;",
                "queued?;
                 let again: Vec<_> = events.into_iter().map(|event| bustia_rules::event::Event { cause: None, ..event }).collect();
                 payloads::announce(conn, &again).await?;",
            )],
            Self::NoOrder => &[("events/exchange.rs", "line: order_key.into(),", "line: format!(\"{order_key} {id}\").into(),")],
            Self::NoGuard => &[(
                "ingest/status_guard.rs",
                "status.is_null().or(",
                "status.is_null().or(status.is_not_null()).or(",
            )],
            Self::NoLock => &[
                ("people/locking.rs", ".sorted_unstable().dedup().collect()", ".take(0).collect()"),
                ("people/locking.rs", "People.hold_until_commit", "People.share_until_commit"),
            ],
        }
    }

    /// Returns the folder of the broken binaries.
    pub async fn build(self) -> anyhow::Result<PathBuf> {
        let (copy, target) = (source::copy().await?, source::target()?);
        for (file, sound, broken) in self.edits() {
            let path = copy.path().join("processor/src").join(file);
            let code = std::fs::read_to_string(&path)?;
            anyhow::ensure!(code.matches(sound).count() == 1, "{file} no longer holds `{sound}` once");
            std::fs::write(path, code.replace(sound, broken))?;
        }
        println!("Building a broken copy of the product.");
        let build = ["build", "--locked", "-p", "bustia-gateway", "-p", "bustia-processor", "--target-dir"];
        tool("cargo", |cargo| cargo.current_dir(copy.path()).args(build).arg(&target)).await?;
        Ok(target.join("debug"))
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::stack::programs;

    #[test]
    fn each_still_finds_the_code_that_it_breaks() -> std::io::Result<()> {
        for (file, sound, _) in Sabotage::value_variants().iter().flat_map(|sabotage| sabotage.edits()) {
            let code = std::fs::read_to_string(programs::checkout().join("processor/src").join(file))?;
            assert_eq!(code.matches(sound).count(), 1, "{file}: {sound}");
        }
        Ok(())
    }
}
