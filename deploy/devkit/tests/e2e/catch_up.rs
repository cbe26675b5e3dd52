//! What a catch-up makes of events, turns and times, and what may not happen before it has ended.

use itertools::Itertools;

use crate::system::*;

#[tokio::test]
async fn an_event_that_waited_under_a_later_copy_of_its_cause_survives_a_restore() -> Outcome {
    let mut system = System::start().await?;
    let listener =
        system.listener(&["message.received", "message.status_changed", "notice.received"]).await?;
    let backup = system.backup().await?;
    listener.answer_with(503);
    let in_group =
        customer(3).status("g", T, "read").with("recipient_type", "group").with("recipient_id", "group-1");
    let in_both = [
        customer(1).text("a", T, "twice"),
        Item { contact: None, ..in_group.with("recipient_participant_id", "34600000003") },
        Item::notice("flows", json!({"event": "FLOW_STATUS_CHANGE"})),
    ];
    system.meta.deliver(webhook(in_both.iter().chain([&customer(2).placeholder("b", T)]))).await?;
    system.drained().await?;
    system.meta.deliver(webhook(in_both.iter().chain([&customer(2).text("b", T, "at last")]))).await?;
    system.drained().await?;
    // As if another processor had stored the second webhook first.
    system.sql("update bustia.outbox set stream_seq = 2").await?;
    let is_on_record = "select heard @> 1::bigint and not heard @> 2::bigint and not exists (table bustia.facts) from bustia.destinations";
    system.shows(is_on_record, "t").await?;
    let waiting = system.sql("select event_id from bustia.outbox order by 1").await?;
    assert_eq!(waiting.lines().count(), 4);

    system.restore(&backup).await?;
    system.shows("select event_id from bustia.outbox order by 1", &waiting).await
}

#[tokio::test]
async fn a_message_is_in_one_turn_through_a_crash_and_a_restore() -> Outcome {
    let (mut system, bot) = (System::start().await?, Receiver::start()?);
    let quiet_for = async |system: &System, time: &str| {
        system
            .json(&["destinations", "add", "bot", &bot.url, "--types", "turn.ready", "--quiet-for", time])
            .await
    };
    quiet_for(&system, "30s").await?;
    let backup = system.backup().await?;
    system.hear(&[customer(1).text("a", now(), "before the crash")]).await?;
    system.processor.end(Signal::SIGKILL).await?;
    system.processor.resume().await?;
    system.restore(&backup).await?;
    system.hear(&[customer(1).text("b", now(), "after the restore")]).await?;
    quiet_for(&system, "0s").await?;
    system.shows("select count(*) from bustia.turn_messages", "0").await?;
    system.event_types(&bot).await?;

    let turns = bot.events().into_iter().unique_by(|turn| turn["id"].to_string());
    let told = turns.flat_map(|turn| turn["data"]["messages"].as_array().unwrap().clone());
    assert_eq!(
        told.map(|message| message["body"].clone()).collect_vec(),
        ["before the crash", "after the restore"]
    );
    Ok(())
}

#[tokio::test]
async fn the_content_of_a_placeholder_is_told_though_a_catch_up_stores_the_two_together() -> Outcome {
    let mut system = System::start().await?;
    let (listener, backup) = (system.listener(&["message.updated"]).await?, system.backup().await?);
    listener.answer_with(503);
    // Its event keeps the first webhook from counting as heard.
    let edit = customer(2).edit("e", T, "wamid.other", "edited");
    system.meta.deliver(webhook([&customer(1).placeholder("a", T), &edit])).await?;
    system.drained().await?;
    system.hear(&[customer(1).text("a", T, "at last")]).await?;
    let waiting = system.sql("select event_id from bustia.outbox order by 1").await?;
    assert_eq!(waiting.lines().count(), 2);

    system.restore(&backup).await?;
    system.shows("select event_id from bustia.outbox order by 1", &waiting).await
}

#[tokio::test]
async fn an_event_that_a_catch_up_queued_under_another_copy_survives_the_next_restore() -> Outcome {
    const WAITING: &str = "select distinct event_id from bustia.outbox order by 1";
    let mut system = System::start().await?;
    let (listener, message) =
        (system.listener(&["message.received"]).await?, customer(1).text("a", T, "twice"));
    listener.answer_with(503);
    system.meta.deliver(webhook([&message, &customer(2).text("b", T, "beside it")])).await?;
    system.meta.deliver(webhook([&message, &customer(3).status("c", T, "sent")])).await?;
    system.drained().await?;
    // As if another processor had stored the second copy first.
    let to_last_copy =
        "update bustia.outbox set stream_seq = (select upper(applied) - 1 from bustia.stream_progress)";
    system.sql(&format!("{to_last_copy} where wamid = '{}'", message.wamid())).await?;
    let is_on_record =
        "select heard_stream <> '' and not heard @> (select max(stream_seq) from bustia.outbox)
                               and not exists (table bustia.facts) from bustia.destinations";
    system.shows(is_on_record, "t").await?;
    let (waiting, backup) = (system.sql(WAITING).await?, system.backup().await?);

    system.restore("").await?;
    system.hear(&[customer(3).status("d", T, "sent")]).await?;
    let is_on_record = "select heard @> upper(applied) - 1 and not exists (table bustia.facts) from bustia.destinations, bustia.stream_progress";
    system.shows(is_on_record, "t").await?;
    system.restore(&backup).await?;
    system.shows("select has_webhooks_in = bustia.incarnation() from bustia.journal", "t").await?;
    assert_eq!(system.sql(WAITING).await?, waiting);
    Ok(())
}

#[tokio::test]
async fn a_fact_from_a_database_that_was_still_catching_up_moves_no_time_back() -> Outcome {
    const TIMES: &str = "select last_inbound_at from bustia.leads";
    let mut system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "first"), customer(1).text("b", T + 60, "second")]).await?;
    system.shows("select count(*) from bustia.facts", "0").await?;
    let (times, backup) = (system.sql(TIMES).await?, system.backup().await?);
    // As a decision would write it, if it came before the second webhook was stored again.
    let stale = format!(
        "update bustia.identities set profile = (profile::jsonb || '{{\"last_inbound\": {T}}}')::json"
    );
    system.sql(&stale).await?;
    system.shows("select count(*) from bustia.facts", "0").await?;

    system.restore(&backup).await?;
    system.shows("select has_webhooks_in = bustia.incarnation() from bustia.journal", "t").await?;
    assert_eq!(system.sql(TIMES).await?, times);
    Ok(())
}

#[tokio::test]
async fn no_job_decides_anything_on_a_database_that_may_have_been_restored() -> Outcome {
    let mut system = System::start().await?;
    let listener = system.listener(&["lead.updated"]).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    system.sql("update bustia.leads set status = 'first'").await?;
    assert_eq!(system.event_types(&listener).await?.len(), 1);

    // With no NATS, the database cannot show that it has the whole journal.
    system.nats.servers[0].end(Signal::SIGKILL).await?;
    system
        .sql("update bustia.journal set has_journal_in = ''; update bustia.leads set status = 'second'")
        .await?;
    system.processor.logs(r#"may have been restored job="lead updates""#).await?;
    assert_eq!(system.sql("select count(*) from bustia.lead_changes").await?, "1");
    system.nats.resume().await?;
    assert_eq!(system.event_types(&listener).await?.len(), 2);
    Ok(())
}
