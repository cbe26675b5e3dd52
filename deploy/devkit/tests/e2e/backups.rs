//! Runs the runbook's commands for backups as they are printed.

use crate::recipes::{recipe, shell};
use crate::system::*;

async fn follow(stack: &Stack, heading: &str, variables: &[(&str, &str)]) -> Outcome {
    shell(stack, &recipe("runbook.md", heading, "sh"), variables).await.map(drop)
}

#[tokio::test]
async fn both_stores_move_to_new_servers_and_an_erasure_made_since_the_dump_holds() -> Outcome {
    let mut old = System::start().await?;
    old.hear(&[customer(1).text("a", T, "dumped"), customer(2).text("a", T, "erased later")]).await?;
    follow(&old, "Back up PostgreSQL", &[]).await?;
    old.hear(&[customer(1).text("b", T + 1, "since")]).await?;
    old.json(&["erase", "--phone", "+34600000002", "--yes"]).await?;
    old.processor.end(Signal::SIGTERM).await?;
    old.meta.send(&[customer(1).text("c", T + 2, "waiting")]).await?;
    old.nats.servers[0].end(Signal::SIGINT).await?;
    follow(&old, "Back up NATS", &[("NATS_STORE", "nats-0")]).await?;

    let mut new = Stack::start().await?;
    for file in ["bustia.dump", "nats.tar.gz"] {
        std::fs::copy(old.dir.join(file), new.dir.join(file))?;
    }
    new.nats.servers[0].end(Signal::SIGINT).await?;
    follow(&new, "Restore or move NATS", &[("NATS_STORE", "nats-0")]).await?;
    new.nats.resume().await?;
    follow(&new, "Restore", &[]).await?;

    let new = System::on(new).await?;
    new.shows(OWNERS, "34600000001||dumped since waiting").await?;
    assert_eq!(new.alarms().await?, [""; 0]);
    Ok(())
}
