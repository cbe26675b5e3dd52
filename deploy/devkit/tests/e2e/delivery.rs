//! Order, limits, and what a destination's answers mean.

use bustia_devkit::receiver::Receiver;

use crate::system::*;

async fn with_waits(waits: &str) -> anyhow::Result<(System, Receiver)> {
    let mut stack = Stack::start().await?;
    stack.set("BUSTIA_EVENT_RETRY_WAITS", waits);
    let system = System::on(stack).await?;
    let listener = system.listener(&["message.received"]).await?;
    Ok((system, listener))
}

#[tokio::test]
async fn a_persons_events_follow_their_webhooks_even_in_one_commit() -> Outcome {
    let mut system = System::start().await?;
    let listener = system.listener(&[]).await?;
    system.processor.end(Signal::SIGTERM).await?;
    // Neither their times nor their wamids give this order.
    let person = customer(1);
    system
        .meta
        .send(&[person.text("z", T, "1"), person.echo("b", T, "2"), person.status("b", T, "read")])
        .await?;
    system.meta.deliver(packed(&[person.text("y", T, "3"), person.text("a", T, "4")])).await?;
    system.processor.resume().await?;
    system.drained().await?;
    system.event_types(&listener).await?;

    let events = listener.events();
    let kinds: Vec<_> =
        events.iter().map(|event| text(&event["type"])).filter(|kind| *kind != "lead.updated").collect();
    assert_eq!(
        kinds,
        [
            "lead.created",
            "message.received",
            "message.sent",
            "message.status_changed",
            "message.received",
            "message.received"
        ]
    );
    assert_eq!(bodies(&listener), ["1", "2", "2", "3", "4"]);
    assert!(events.is_sorted_by(|a, b| a["sequence"].as_i64() < b["sequence"].as_i64()));
    Ok(())
}

#[tokio::test]
async fn an_event_waits_for_an_earlier_webhook_that_another_processor_holds_but_not_for_ever() -> Outcome {
    let (system, listener) = with_waits("1s").await?;
    let _second = system.service(Role::Processor).await?;
    // It holds up the message "held" for as long as the test holds the lock.
    let trigger = "create function hold() returns trigger language plpgsql as $$ begin perform pg_advisory_xact_lock(1); return new; end $$;
                   create trigger hold before insert on bustia.message_rows for each row when (new.body = 'held') execute function hold()";
    system.sql(trigger).await?;
    let (holder, person) = (system.client().await?, customer(1));
    let overtake = async |round: &str| {
        holder.batch_execute("select pg_advisory_lock(1)").await?;
        system.meta.send(&[person.text(round, T, "held")]).await?;
        system
            .shows("select count(*) from pg_locks where locktype = 'advisory' and not granted", "1")
            .await?;
        // Some go to the processor that is held, and some to the other.
        let later: Vec<_> = (0..8).map(|index| person.text(&format!("{round}{index}"), T, round)).collect();
        system.meta.send(&later).await?;
        system.shows(&format!("select count(*) > 0 from bustia.messages where body = '{round}'"), "t").await
    };

    let started = std::time::Instant::now();
    overtake("waits").await?;
    holder.batch_execute("select pg_advisory_unlock(1)").await?;
    system.drained().await?;
    system.event_types(&listener).await?;
    // On a busy machine the test itself can be so slow that the wait rightly ends.
    let waited = listener.requests()[0].at - started;
    assert!(bodies(&listener)[0] == "held" || waited.as_millis() >= 1900, "overtaken after {waited:?}");

    overtake("goes").await?;
    wait::holds("a later message", async || Ok(bodies(&listener).contains(&"goes".into()))).await
}

#[tokio::test]
async fn another_processor_takes_a_destination_from_one_that_is_frozen_which_then_posts_nothing() -> Outcome {
    let (system, listener) = with_waits("1h").await?;
    listener
        .answer_by(|body| if String::from_utf8_lossy(body).contains("refused") { 500 } else { 200 }.into());
    system.hear(&[customer(1).text("a", T, "refused"), customer(1).text("b", T, "behind it")]).await?;
    system.shows("select count(last_error), count(*) from bustia.outbox", "1|2").await?;

    let _second = system.service(Role::Processor).await?;
    system.processor.signal(Signal::SIGSTOP);
    listener.answer_with(200);
    system.json(&["events", "retry"]).await?;
    system.event_types(&listener).await?;
    system.processor.signal(Signal::SIGCONT);
    system.hear(&[customer(1).text("c", T, "later")]).await?;
    system.event_types(&listener).await?;
    assert_eq!(
        (bodies(&listener).join(", "), listener.requests().len()),
        ("refused, behind it, later".into(), 4)
    );
    Ok(())
}
