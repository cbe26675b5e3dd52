//! An empty database catching up from the archive, with nothing left in the stream.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::report::{self, Figures};
use super::{backlog, migrated_stack};
use crate::stack::Role;
use crate::stack::nats::NatsKind;

pub async fn measure(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    for (webhooks, memory) in
        [(&usual[..usual.len() / 4], report::REBUILD_MEMORY[0]), (usual, report::REBUILD_MEMORY[1])]
    {
        let stack = migrated_stack(NatsKind::Recent).await?;
        backlog::publish(&stack, webhooks).await?;
        let archiving = stack.service(Role::Processor).await?;
        super::all_acked(&stack).await?;
        stack.shows("select webhooks from bustia.archive", &webhooks.len().to_string()).await?;
        let bytes: f64 = stack.sql("select bytes from bustia.archive").await?.parse()?;
        let stored = stack.sql("select count(*) from bustia.message_rows").await?;
        drop(archiving);
        stack.stream().await?.purge().await?;
        stack.sql("drop schema bustia cascade").await?;
        stack.json(&["migrate"]).await?;

        // A processor is ready once it has caught up.
        let started = Instant::now();
        let mut rebuilding = stack.launch(Role::Processor, 0)?;
        while !rebuilding.ops("/readyz").await.is_ok_and(|answer| answer.status().is_success()) {
            rebuilding.ensure_running()?;
            anyhow::ensure!(started.elapsed() < Duration::from_secs(600), "the rebuild does not end");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let rate = webhooks.len() as f64 / started.elapsed().as_secs_f64();
        anyhow::ensure!(
            stack.sql("select count(*) from bustia.message_rows").await? == stored,
            "the rebuild is not whole"
        );
        figures.add(memory, rebuilding.peak_memory()?);
        if webhooks.len() == usual.len() {
            figures.add(report::REBUILD, rate);
            figures.add(report::ARCHIVE_BYTES, bytes / webhooks.len() as f64);
        }
    }
    Ok(())
}
