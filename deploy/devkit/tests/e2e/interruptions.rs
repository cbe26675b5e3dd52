//! Each long command is killed in the middle, and run again.

use crate::archive::{archived, archiving};
use crate::recipes::shell;
use crate::system::*;

const COUNT: &str = "select count(*) from bustia.message_rows";

/// 5,000 messages of one person, in 100 webhooks, and one of another.
async fn with_a_large_person() -> anyhow::Result<System> {
    let system = System::on(archiving().await?).await?;
    let messages: Vec<_> =
        (0..5000).map(|key| customer(1).text(&key.to_string(), T, &"word ".repeat(200))).collect();
    system.meta.deliver_all(messages.chunks(50).map(packed)).await?;
    system.hear(&[customer(2).text("a", T, "stays")]).await?;
    archived(&system).await?;
    Ok(system)
}

/// Kills the command once `is_under_way` gives true.
async fn interrupt(system: &System, arguments: &[&str], url: &str, is_under_way: &str) -> Outcome {
    let mut command = system.spawn(arguments)?;
    wait::holds(is_under_way, async || Ok(system.sql_on(url, is_under_way).await? == "t")).await?;
    command.end(Signal::SIGKILL).await.map(drop)
}

#[tokio::test]
async fn a_replay_a_follow_and_a_take_over_go_on_where_they_were_killed() -> Outcome {
    let mut system = with_a_large_person().await?;
    let (url, facts) = (system.postgres.url(), system.facts().await?);
    let has_some = "select count(*) > 0 from bustia.message_rows";
    system.stream().await?.purge().await?;
    system.sql("delete from bustia.message_rows").await?;
    interrupt(&system, &["replay"], &url, has_some).await?;
    system.json(&["replay"]).await?;
    assert!(system.facts().await? == facts);

    let copy = system.another_database("copy").await?;
    let follow = ["replay", "--follow", "--database-url", &copy];
    interrupt(&system, &follow, &copy, has_some).await?;
    system.spawn(&follow)?.logs("caught up").await?;
    assert_eq!(system.sql_on(&copy, COUNT).await?, "5001");

    let (ids, blocker) =
        ("select id from bustia.leads order by id", bustia_devkit::stack::database::connect(&copy).await?);
    system.json(&["tokens", "add", "crm", "--scopes", "read"]).await?;
    blocker.batch_execute("begin; lock bustia.tokens").await?;
    system.processor.end(Signal::SIGTERM).await?;
    let take_over = ["take-over", "--yes", "--database-url", &copy];
    interrupt(&system, &take_over, &copy, "select count(*) > 0 from pg_locks where not granted").await?;
    drop(blocker);
    system.json(&take_over).await?;
    assert_eq!(system.sql_on(&copy, "select name from bustia.tokens").await?, "crm");
    assert_eq!(system.sql_on(&copy, ids).await?, system.sql(ids).await?);
    Ok(())
}

#[tokio::test]
async fn a_large_person_is_exported_whole_and_erased_in_batches_that_survive_a_kill() -> Outcome {
    let system = with_a_large_person().await?;
    let export = system.run(&["export", "--phone", "+34600000001"]).await?.succeeded()?.json()?;
    assert_eq!(export["messages"].as_array().unwrap().len(), 5000);

    // The last step waits for this lock, so the kill comes after some batches and before the end.
    let crm = system.client().await?;
    crm.batch_execute("begin; select from bustia.leads where phone = '34600000001' for update").await?;
    let erase = ["erase", "--phone", "+34600000001", "--yes"];
    interrupt(&system, &erase, &system.postgres.url(), "select count(*) < 5001 from bustia.message_rows")
        .await?;
    drop(crm);
    system.json(&erase).await?;
    system.json(&["replay"]).await?;
    assert_eq!(system.sql(OWNERS).await?, "34600000002||stays");
    assert!(!shell(&system, "gzip -dc archive/*/v1/*.gz", &[]).await?.contains("34600000001"));
    Ok(())
}

#[tokio::test]
async fn a_resend_that_is_killed_and_repeated_tells_each_thing_under_one_id() -> Outcome {
    let system = System::start().await?;
    system
        .meta
        .deliver_all((0..300).map(|number| webhook([&customer(number).text("a", T, "hello")])))
        .await?;
    system.drained().await?;
    let bot = system.listener(&["message.received"]).await?;
    system.processor.signal(Signal::SIGSTOP);
    let resend = ["replay", "--to", &bot.url];
    interrupt(&system, &resend, &system.postgres.url(), "select count(*) > 0 from bustia.outbox").await?;
    system.processor.signal(Signal::SIGCONT);
    system.json(&resend).await?;
    assert_eq!(system.event_types(&bot).await?.len(), 300);
    Ok(())
}
