//! A stream serves one database.

use crate::system::*;

const MESSAGES: &str = "select count(*) from bustia.messages";

/// Restores a dump of the system's database beside it, and returns the copy's URL.
async fn copy_of(system: &System) -> anyhow::Result<String> {
    let url = system.another_database("staging").await?;
    system.load_dump(&system.backup().await?, &url).await?;
    Ok(url)
}

#[tokio::test]
async fn a_staging_copy_takes_nothing_and_changes_nothing_even_while_production_restarts() -> Outcome {
    let mut system = System::start().await?;
    let listener = system.listener(&["message.received"]).await?;
    system.hear(&[customer(0).text("a", T, "hello")]).await?;
    let (production, staging) = (system.postgres.url(), copy_of(&system).await?);
    system.set("DATABASE_URL", &staging);
    let intruder = system.launch(Role::Processor, 0)?;
    intruder.logs("the stream serves the database at").await?;
    for command in [&["erase", "--phone", "34600000000", "--yes"][..], &["stream", "--max-age", "1h"]] {
        let refused = system.run(command).await?;
        assert!(refused.code == Some(1) && refused.stderr.contains("DATABASE_URL is another"), "{refused:?}");
    }

    system.set("DATABASE_URL", &production);
    system.raises("second_database").await?;
    system.processor.end(Signal::SIGTERM).await?;
    system
        .meta
        .send(&(1..20).map(|number| customer(number).text("a", T, "hello")).collect::<Vec<_>>())
        .await?;
    system.raises("no_processor").await?;
    system.json(&["replay", "--database-url", &staging]).await?;
    system.processor.resume().await?;
    system.drained().await?;
    assert_eq!(system.event_types(&listener).await?.len(), 20);
    assert_eq!(system.sql(MESSAGES).await?, "20");
    assert_eq!(intruder.metric("bustia_processor_webhooks_total").await?, Some(0.0));

    drop(intruder);
    assert_eq!(system.alarms().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_restored_database_elsewhere_waits_for_take_over_even_with_no_other_processor() -> Outcome {
    let mut system = System::start().await?;
    let restored = copy_of(&system).await?;
    system.hear(&[customer(1).text("a", T, "after the backup")]).await?;
    system.processor.end(Signal::SIGKILL).await?;

    system.set("DATABASE_URL", &restored);
    let mut successor = system.launch(Role::Processor, 0)?;
    successor.logs("take-over").await?;
    system.json(&["take-over", "--yes"]).await?;
    successor.resume().await?;
    system.hear(&[customer(2).text("a", T, "after the restore")]).await?;
    assert_eq!(system.sql_on(&restored, MESSAGES).await?, "2");
    system.json(&["erase", "--phone", "34600000001", "--yes"]).await?;
    assert_eq!(system.alarms().await?, [""; 0]);
    Ok(())
}

/// The same database by another name, as through a pooler or a tunnel.
fn other_address(system: &System) -> String {
    system.postgres.url().replace("127.0.0.1", "localhost")
}

#[tokio::test]
async fn a_command_that_uses_another_address_does_not_lock_processors_out_after_a_restart() -> Outcome {
    let mut system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "before")]).await?;
    system.processor.end(Signal::SIGTERM).await?;
    // The command is then the one that compares the database with its log.
    system.sql("update bustia.journal set has_journal_in = ''").await?;
    system.json(&["replay", "--database-url", &other_address(&system)]).await?;

    system.postgres.stop().await?;
    system.postgres.resume().await?;
    system.processor.resume().await?;
    system.hear(&[customer(2).text("a", T, "after")]).await?;
    system.shows(MESSAGES, "2").await
}

#[tokio::test]
async fn processors_that_were_moved_to_another_address_go_on_after_a_restart() -> Outcome {
    let mut system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "at the old address")]).await?;
    system.processor.end(Signal::SIGTERM).await?;
    let moved = other_address(&system);
    system.set("DATABASE_URL", &moved);
    let successor = system.service(Role::Processor).await?;
    successor.logs("known by the address localhost").await?;
    system.hear(&[customer(2).text("a", T, "at the new address")]).await?;

    system.postgres.stop().await?;
    system.postgres.resume().await?;
    system.hear(&[customer(3).text("a", T, "after the restart")]).await?;
    system.shows(MESSAGES, "3").await
}

#[tokio::test]
async fn a_processor_that_ran_for_a_while_at_another_address_locks_nobody_out() -> Outcome {
    let mut system = System::start().await?;
    system.hear(&[customer(0).text("a", T, "before")]).await?;
    let visiting = other_address(&system);
    system.set("DATABASE_URL", &visiting);
    let mut visitor = system.service(Role::Processor).await?;
    let mut sent = 0;
    let has_worked = async || {
        sent += 1;
        system.hear(&[customer(sent).text("a", T, "meanwhile")]).await?;
        Ok(visitor.metric("bustia_processor_webhooks_total").await? > Some(0.0))
    };
    wait::holds("a webhook for the visitor", has_worked).await?;
    visitor.end(Signal::SIGTERM).await?;

    system.postgres.stop().await?;
    system.postgres.resume().await?;
    system.hear(&[customer(0).text("b", T, "after")]).await?;
    system.shows("select count(*) from bustia.messages where body = 'after'", "1").await
}
