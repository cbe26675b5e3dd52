//! Runs the runbook's procedures for recovery as they are printed.

use crate::archive::archived;
use crate::recipes::{recipe, shell, start_shell};
use crate::site::Site;
use crate::system::*;

const ARCHIVE: (&str, &str) = ("BUSTIA_ARCHIVE", "archive");

#[tokio::test]
async fn a_restore_works_with_the_manuals_role_and_trigger_and_a_schema_that_a_processor_has_made() -> Outcome
{
    let mut stack = Stack::start().await?;
    let admin = stack.postgres.url();
    stack.sql(&recipe("integration.md", "A role for Bustia", "sql")).await?;
    let url = format!("postgres://bustia:change-me@127.0.0.1:{}/postgres", stack.postgres.port);
    stack.set("DATABASE_URL", url);
    let mut system = System::on(stack).await?;
    system.sql("create table deals (lead_id bigint)").await?;
    system.sql(&recipe("integration.md", "Keep your own table in step", "sql")).await?;
    let follow = async |system: &System, heading| {
        shell(system, &recipe("runbook.md", heading, "sh"), &[("ADMIN_URL", &admin)]).await
    };

    system.hear(&[customer(1).text("a", T, "dumped")]).await?;
    follow(&system, "Back up").await?;
    system.hear(&[customer(2).text("a", T, "since")]).await?;
    let before = system.all_that_users_see().await?;

    system
        .sql("drop schema bustia cascade; create schema bustia authorization bustia; drop table contacts")
        .await?;
    wait::holds("a new schema", async || Ok(system.all_that_users_see().await? == before)).await?;
    system.processor.end(Signal::SIGTERM).await?;
    follow(&system, "Restore the database").await?;
    assert_eq!(system.all_that_users_see().await?, before);
    assert_eq!(system.sql("select count(*) from contacts").await?, "2");

    system.processor.resume().await?;
    system.hear(&[customer(3).text("a", T, "later")]).await?;
    assert_eq!(
        (system.sql("select count(*) from contacts").await?, system.alarms().await?),
        ("3".into(), vec![])
    );
    Ok(())
}

#[tokio::test]
async fn a_restore_gives_back_everything_and_repeats_nothing() -> Outcome {
    let mut site = Site::start(&[]).await?;
    site.follow("Back up", &[]).await?;
    site.json(&["tokens", "revoke", "100"]).await?;
    site.work(200).await?;
    let before = site.all_that_users_see().await?;

    site.processor.end(Signal::SIGTERM).await?;
    site.follow("Restore the database", &[]).await?;
    site.is_as_it_was(&site.database_url, &before).await?;
    site.processor.resume().await?;
    site.goes_on().await?;
    assert_eq!((site.graph.taken().len(), site.alarms().await?), (2, vec![]));
    Ok(())
}

#[tokio::test]
async fn a_failover_to_a_lagging_standby_loses_nothing_and_tells_what_was_not_heard() -> Outcome {
    let mut site = Site::start(&[]).await?;
    site.postgres.start_lagging_replica().await?;
    site.work(200).await?;
    site.crm.answer_with(503);
    site.hear(&[customer(300).text("a", T, "unheard")]).await?;
    site.api.patch(&site.api.lead_of(&customer(200)).await?, json!({"status": "lost"})).await?;
    site.json(&["erase", "--phone", "+34600000105", "--yes"]).await?;
    let (before, heard) = (site.all_that_users_see().await?, site.crm.events().len());

    site.postgres.replace_with_replica().await?;
    site.follow("Fail over", &[]).await?;
    site.is_as_it_was(&site.database_url, &before).await?;
    site.crm.answer_with(200);
    site.event_types(&site.crm).await?;
    let mut told: Vec<_> =
        site.crm.events().iter().skip(heard).map(|event| text(&event["type"]).to_owned()).collect();
    told.sort();
    assert_eq!(told, ["lead.created", "lead.erased", "lead.updated", "message.received"]);
    assert_eq!(site.graph.taken().len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_standby_that_is_promoted_at_another_address_goes_on_by_itself() -> Outcome {
    let mut site = Site::start(&[]).await?;
    site.postgres.start_lagging_replica().await?;
    site.work(200).await?;
    let before = site.all_that_users_see().await?;

    site.processor.end(Signal::SIGKILL).await?;
    let promoted = site.postgres.promote_replica_elsewhere(&site.dir.join("standby")).await?;
    site.set("DATABASE_URL", promoted.url());
    let _processor = site.service(Role::Processor).await?;
    site.is_as_it_was(&promoted.url(), &before).await?;
    site.goes_on().await
}

#[tokio::test]
async fn after_nats_is_lost_the_journal_is_refilled_and_the_archive_has_the_history() -> Outcome {
    let mut site = Site::start(&[ARCHIVE]).await?;
    archived(&site).await?;
    let before = site.all_that_users_see().await?;

    site.nats.lose_everything().await?;
    site.raises("data_lost").await?;
    site.follow("Lose NATS", &[]).await?;
    site.shows("select needs_snapshot, snapshot_at > refilled_at from bustia.journal", "f|t").await?;
    assert_eq!((site.all_that_users_see().await?, site.alarms().await?), (before.clone(), vec![]));

    std::fs::remove_dir_all(site.dir.join("archive/whatsapp/journal"))?;
    site.restore("").await?;
    site.is_as_it_was(&site.database_url, &before).await?;
    site.goes_on().await
}

#[tokio::test]
async fn both_stores_move_to_new_servers() -> Outcome {
    let mut old = Site::start(&[]).await?;
    old.follow("Back up", &[]).await?;
    old.work(200).await?;
    let before = old.all_that_users_see().await?;
    old.processor.end(Signal::SIGTERM).await?;
    old.nats.servers[0].end(Signal::SIGINT).await?;
    old.follow("Back up NATS", &[("NATS_STORE", "nats-0")]).await?;

    let mut new = Stack::start().await?;
    for file in ["bustia.dump", "nats.tar.gz"] {
        std::fs::copy(old.dir.join(file), new.dir.join(file))?;
    }
    new.nats.servers[0].end(Signal::SIGINT).await?;
    shell(&new, &recipe("runbook.md", "Restore or move NATS", "sh"), &[("NATS_STORE", "nats-0")]).await?;
    new.nats.resume().await?;
    shell(&new, &recipe("runbook.md", "Restore the database", "sh"), &[]).await?;
    old.is_as_it_was(&new.database_url, &before).await?;
    assert_eq!(System::on(new).await?.alarms().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn staging_is_inert_until_it_takes_over() -> Outcome {
    let mut site = Site::start(&[ARCHIVE]).await?;
    site.processor.end(Signal::SIGTERM).await?;
    site.notify(1, "queued").await?;
    site.follow("Back up", &[]).await?;
    let staging = site.another_database("staging").await?;
    site.follow("Make a staging copy", &[("STAGING_URL", &staging)]).await?;
    site.set("DATABASE_URL", &staging);
    site.set("BUSTIA_NAMESPACE", "staging");

    let (_copy, gateway) = (site.service(Role::Processor).await?, site.service(Role::Gateway).await?);
    let (own, heard) = (site.listener(&["message.received"]).await?, site.crm.requests().len());
    bustia_devkit::meta::Meta::to([&gateway]).send(&[customer(2).text("a", T, "a test")]).await?;
    site.reaches(&site.notify(3, "from production").await?, "queued").await?;
    site.json(&["erase", "--phone", "+34600000100", "--yes"]).await?;
    wait::holds("staging's own event", async || Ok(bodies(&own) == ["a test"])).await?;
    assert_eq!(site.alarms().await?, ["inert_copy"]);
    assert_eq!((site.crm.requests().len(), site.graph.taken().len()), (heard, 1));
    assert_eq!(files_under(&site.dir.join("media")), [b"an invoice"]);

    site.json(&["take-over", "--yes"]).await?;
    assert_eq!(site.taken(2).await?, ["100", "queued"]);
    wait::holds("the CRM to hear", async || Ok(bodies(&site.crm).contains(&"a test".into()))).await
}

#[tokio::test]
async fn a_base_backup_with_a_nats_of_its_own_sends_none_of_productions_queue() -> Outcome {
    let mut site = Site::start(&[]).await?;
    site.processor.end(Signal::SIGTERM).await?;
    site.notify(1, "queued").await?;
    site.postgres.start_lagging_replica().await?;
    let (copy, other) =
        (site.postgres.promote_replica_elsewhere(&site.dir.join("copy")).await?, Stack::start().await?);
    site.set("DATABASE_URL", copy.url());
    site.set("NATS_URL", other.nats.url());

    let (_processor, api) = (site.service(Role::Processor).await?, Api::start(&site).await?);
    let request =
        bustia_devkit::caller::to("+34600000002", bustia_devkit::caller::template("shipped", "its own"));
    bustia_devkit::caller::Caller::of(&api.0).send("own", &request).await?;
    assert_eq!(site.taken(2).await?, ["100", "its own"]);
    Ok(())
}

#[tokio::test]
async fn a_database_is_rebuilt_beside_production_and_takes_its_place() -> Outcome {
    let mut site = Site::start(&[]).await?;
    let rebuilt = site.another_database("rebuilt").await?;
    let script = recipe("runbook.md", "Rebuild beside production", "sh");
    let mut follower = start_shell(&site, &script, &[("NEW_DATABASE_URL", &rebuilt)])?;
    follower.logs("caught up").await?;
    assert_eq!(site.run(&["replay", "--follow"]).await?.code, Some(2));

    site.work(200).await?;
    let before = site.all_that_users_see().await?;
    site.is_as_it_was(&rebuilt, &before).await?;
    let refused = site.run(&["take-over", "--yes", "--database-url", &rebuilt]).await?;
    assert!(refused.code == Some(1) && refused.stderr.contains("still runs"), "{refused:?}");

    site.processor.end(Signal::SIGTERM).await?;
    site.follow("Switch to it", &[("NEW_DATABASE_URL", &rebuilt)]).await?;
    assert!(follower.exit().await?.success());
    site.set("DATABASE_URL", &rebuilt);
    let _processor = site.service(Role::Processor).await?;
    site.is_as_it_was(&rebuilt, &before).await?;
    site.goes_on().await?;

    // The old database takes nothing more, and its API decides nothing.
    assert_eq!(site.api.post("/v1/leads", json!({"phone": "+34600000998"})).await?.0, 409);
    assert_eq!(site.alarms().await?, [""; 0]);
    Ok(())
}
