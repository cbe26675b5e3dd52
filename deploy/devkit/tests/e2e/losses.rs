//! Every webhook is applied, parked, waiting, or reported lost.

use bustia_devkit::stack::nats::NatsKind;

use crate::system::*;

fn from(numbers: std::ops::Range<u32>) -> Vec<Item> {
    numbers.map(|number| customer(number).text("a", T, "hello")).collect()
}

const COUNT: &str = "select count(*) from bustia.messages";

#[tokio::test]
async fn a_rewound_stream_that_has_outgrown_its_old_end_and_its_consumer_is_stored_with_its_events() -> Outcome
{
    for kind in [NatsKind::Installed, NatsKind::Recent] {
        let mut system = System::on(Stack::start_on(kind).await?).await?;
        let listener = system.listener(&["message.received"]).await?;
        system.hear(&from(0..5)).await?;
        system.nats.back_up().await?;
        system.hear(&from(5..15)).await?;
        system.processor.end(Signal::SIGTERM).await?;
        let backup = system.backup().await?;

        // As in a copy that was made while NATS ran, the consumer is newer than the stream.
        system.nats.servers[0].end(Signal::SIGINT).await?;
        let [now, then] = ["jetstream", "backup"]
            .map(|store| system.dir.join(format!("nats-0/{store}/$G/streams/WHATSAPP")));
        tool("cp", |cp| cp.arg("-R").arg(now.join("obs")).arg(then)).await?;
        system.nats.resume().await?;
        system.nats.restore().await?;
        system.meta.send(&from(20..35)).await?;
        system.processor.resume().await?;
        system.shows(COUNT, "30").await?;
        assert_eq!(system.event_types(&listener).await?.len(), 30);
        assert!(system.raises("data_lost").await?.contains("went back"));

        system.restore(&backup).await?;
        system.shows(COUNT, "30").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_rewind_that_only_the_gateway_saw_is_reported() -> Outcome {
    let mut system = System::start().await?;
    system.hear(&from(0..2)).await?;
    system.processor.end(Signal::SIGTERM).await?;
    system.nats.back_up().await?;
    system.meta.send(&from(2..9)).await?;
    system.nats.restore().await?;
    system.processor.resume().await?;
    assert!(system.raises("data_lost").await?.contains("Up to 7"));
    Ok(())
}

#[tokio::test]
async fn webhooks_removed_before_they_were_processed_are_counted_until_acknowledged() -> Outcome {
    let mut system = System::start().await?;
    system.hear(&from(0..2)).await?;
    system.processor.end(Signal::SIGTERM).await?;
    system.meta.send(&from(2..12)).await?;
    let stream = system.stream().await?;
    stream.purge().sequence(7).await?;
    for sequence in [9, 12] {
        stream.delete_message(sequence).await?;
    }
    system.processor.resume().await?;
    system.shows("select sum(webhooks) from bustia.incidents", "6").await?;
    assert_eq!(system.sql(COUNT).await?, "6");

    system.processor.end(Signal::SIGKILL).await?;
    system.processor.resume().await?;
    assert!(system.raises("data_lost").await?.starts_with("6 received between"));
    system.json(&["alarms", "ack", "data_lost"]).await?;
    assert_eq!(system.alarms().await?, [""; 0]);
    assert_eq!(system.run(&["alarms", "ack", "backlog"]).await?.code, Some(2));
    Ok(())
}

#[tokio::test]
async fn a_recreated_stream_is_reported() -> Outcome {
    let system = System::start().await?;
    system.hear(&from(0..2)).await?;
    system.nats.jetstream().await?.delete_stream("WHATSAPP").await?;
    assert!(system.raises("data_lost").await?.contains("recreated"));
    Ok(())
}

#[tokio::test]
async fn a_restore_reports_what_was_trimmed_but_not_what_was_erased() -> Outcome {
    let mut system = System::start().await?;
    let _listener = system.listener(&[]).await?;
    let backup = system.backup().await?;
    system.hear(&from(0..10)).await?;
    system.json(&["erase", "--phone", "34600000006", "--yes"]).await?;
    system.stream().await?.purge().sequence(4).await?;

    system.restore(&backup).await?;
    assert!(system.raises("data_lost").await?.starts_with("3 received before"));
    assert_eq!(system.sql(COUNT).await?, "6");
    system.json(&["alarms", "ack", "data_lost"]).await?;
    assert_eq!(system.alarms().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_database_restored_under_a_processor_delivers_nothing_until_it_has_the_erasures() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.set("BUSTIA_EVENT_RETRY_WAITS", ["1s"; 100].join(","));
    let mut system = System::on(stack).await?;
    let listener = system.listener(&["message.received"]).await?;
    listener.answer_with(503);
    system.hear(&from(0..3)).await?;
    let backup = system.backup().await?;
    system.json(&["erase", "--phone", "34600000001", "--yes"]).await?;

    system.nats.servers[0].end(Signal::SIGKILL).await?;
    system.processor.logs("waiting, and will retry").await?;
    system.load_dump(&format!("drop schema bustia cascade;\n{backup}"), &system.postgres.url()).await?;
    system.sql("update bustia.outbox set next_attempt_at = now()").await?;
    listener.answer_with(200);
    // Time for the mistake to be made.
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    system.nats.resume().await?;
    assert_eq!(system.event_types(&listener).await?.len(), 2);
    assert!(!json!(listener.events()).to_string().contains("34600000001"));
    Ok(())
}
