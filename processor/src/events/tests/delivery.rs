//! Order, limits, and what a destination's answers mean.

use std::time::Duration;

use bustia_devkit::receiver::{Answer, Receiver};

use crate::testing::*;

async fn with_waits(waits: &str) -> anyhow::Result<(System, Receiver)> {
    let mut stack = Stack::start().await?;
    stack.set("BUSTIA_EVENT_RETRY_WAITS", waits);
    let system = System::on(stack).await?;
    let listener = system.listener(&["message.received"]).await?;
    Ok((system, listener))
}

fn crowd(count: u32) -> Vec<Item> {
    (0..count).map(|number| customer(number).text("a", T, "hello")).collect()
}

async fn state(system: &System) -> anyhow::Result<String> {
    Ok(text(&system.json(&["destinations", "list"]).await?[0]["state"]).to_owned())
}

#[tokio::test]
async fn the_limit_holds_across_processors_and_a_person_has_one_request_at_a_time() -> Outcome {
    let (system, listener) = with_waits("1s").await?;
    let _second = system.service(Role::Processor).await?;
    system.json(&["destinations", "add", &listener.url, &listener.url, "--max-in-flight", "3"]).await?;
    listener.answer_by(|_| Answer { delay: Duration::from_millis(100), ..200.into() });
    let most_at_once = |from| listener.requests()[from..].iter().map(|request| request.in_flight).max();

    system.meta.deliver(packed(&crowd(20))).await?;
    system.drained().await?;
    assert_eq!(system.event_types(&listener).await?, ["message.received"; 20]);
    assert_eq!(most_at_once(0), Some(3));

    system.hear(&["b", "c", "d", "e"].map(|key| customer(1).text(key, T, key))).await?;
    system.event_types(&listener).await?;
    assert_eq!(most_at_once(20), Some(1));
    Ok(())
}

#[tokio::test]
async fn events_that_were_read_ahead_keep_the_limit_and_do_not_wait_for_a_request_that_hangs() -> Outcome {
    let (system, listener) = with_waits("1h").await?;
    let _second = system.service(Role::Processor).await?;
    system.json(&["destinations", "add", &listener.url, &listener.url, "--max-in-flight", "2"]).await?;
    listener.answer_by(|body| {
        let hangs = String::from_utf8_lossy(body).contains("hangs");
        Answer { delay: Duration::from_millis(if hangs { 60_000 } else { 2 }), ..200.into() }
    });
    let mut items = crowd(300);
    items.insert(150, customer(999).text("a", T, "hangs"));
    system.meta.deliver(packed(&items)).await?;

    wait::holds("all were posted", async || Ok(listener.requests().len() == items.len())).await?;
    system.shows("select count(*) from bustia.outbox", "1").await?;
    assert_eq!(listener.requests().iter().map(|request| request.in_flight).max(), Some(2));
    Ok(())
}

#[tokio::test]
async fn events_that_were_read_ahead_are_not_posted_once_the_destination_asks_to_wait() -> Outcome {
    let (system, listener) = with_waits("1h").await?;
    system.json(&["destinations", "add", &listener.url, &listener.url, "--max-in-flight", "1"]).await?;
    listener.answer_by(|body| match String::from_utf8_lossy(body).contains("too many") {
        true => Answer { retry_after: Some(3600), ..429.into() },
        false => 200.into(),
    });
    let mut items = crowd(200);
    items.insert(100, customer(999).text("a", T, "too many"));
    system.meta.deliver(packed(&items)).await?;

    wait::holds("it is paused", async || Ok(state(&system).await? == "paused")).await?;
    system.shows("select count(*), sum(attempts) from bustia.outbox", "101|0").await?;
    assert_eq!(listener.requests().len(), 101);
    Ok(())
}

#[tokio::test]
async fn one_that_is_down_is_probed_and_drains_when_it_is_back() -> Outcome {
    let (system, listener) = with_waits("1h").await?;
    listener.answer_with(503);
    system.meta.deliver(packed(&crowd(300))).await?;
    wait::holds("it is down", async || Ok(state(&system).await? == "down")).await?;
    let tried = listener.requests().len();
    wait::holds("two probes", async || Ok(listener.requests().len() >= tried + 2)).await?;
    assert!(listener.requests().len() < 100);

    listener.answer_with(200);
    assert_eq!(system.event_types(&listener).await?.len(), 300);
    Ok(())
}

#[tokio::test]
async fn a_mended_url_or_a_retry_hurries_what_waits() -> Outcome {
    let (system, listener) = with_waits("1h,1h").await?;
    let mended = Receiver::start()?;
    [&listener, &mended].iter().for_each(|receiver| receiver.answer_with(500));
    system.hear(&crowd(1)).await?;
    system.shows("select count(last_error) from bustia.outbox", "1").await?;

    system.json(&["destinations", "add", &listener.url, &mended.url]).await?;
    wait::holds("an attempt", async || Ok(mended.requests().len() == 1)).await?;
    system.shows("select attempts from bustia.outbox", "2").await?;
    mended.answer_with(200);
    assert_eq!(system.json(&["events", "retry"]).await?["hurried"], 1);
    assert_eq!(system.event_types(&mended).await?, ["message.received"]);
    Ok(())
}

#[tokio::test]
async fn retry_after_pauses_and_410_stops_and_neither_costs_an_attempt() -> Outcome {
    let (system, listener) = with_waits("1h").await?;
    listener.answer_by(|_| Answer { retry_after: Some(2), ..429.into() });
    system.hear(&crowd(1)).await?;
    wait::holds("three attempts", async || Ok(listener.requests().len() >= 3)).await?;
    assert!(listener.requests().is_sorted_by(|a, b| b.at - a.at >= Duration::from_secs(2)));

    listener.answer_with(410);
    assert!(system.raises("destination_gone").await?.contains(&listener.url));
    let tried = listener.requests().len();
    let other = system.listener(&["message.received"]).await?;
    system.hear(&[customer(2).text("a", T, "later")]).await?;
    wait::holds("the other's event", async || Ok(other.events().len() == 1)).await?;
    assert_eq!(listener.requests().len(), tried);

    listener.answer_with(200);
    system.json(&["events", "retry"]).await?;
    assert_eq!(system.event_types(&listener).await?.len(), 2);
    assert_eq!(system.alarms().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn events_that_are_always_refused_run_out_of_attempts_and_leave_the_destination_up() -> Outcome {
    let (system, listener) = with_waits("1s,1s").await?;
    listener.answer_by(|body| if String::from_utf8_lossy(body).contains("hello") { 500 } else { 200 }.into());
    system.meta.deliver(packed(&crowd(5))).await?;
    wait::holds("it is down", async || Ok(state(&system).await? == "down")).await?;

    system.hear(&[customer(9).text("a", T, "fine")]).await?;
    system
        .shows("select count(*), count(next_attempt_at), sum(attempts) from bustia.outbox", "5|0|15")
        .await?;
    assert_eq!((bodies(&listener), state(&system).await?), (vec!["fine".to_owned()], "up".to_owned()));
    Ok(())
}

#[tokio::test]
async fn one_persons_long_queue_drains_in_order_and_holds_up_nobody_else() -> Outcome {
    let (system, listener) = with_waits("1h").await?;
    listener.answer_by(|body| {
        if String::from_utf8_lossy(body).contains(r#""body":"0""#) { 500 } else { 200 }.into()
    });
    let numbers: Vec<_> = (0..4500).map(|number| number.to_string()).collect();
    for some in numbers.chunks(900) {
        system
            .meta
            .deliver(packed(
                &some.iter().map(|number| customer(1).text(number, T, number)).collect::<Vec<_>>(),
            ))
            .await?;
    }
    system.hear(&[customer(2).text("a", T, "other")]).await?;
    wait::holds("the other's event", async || Ok(bodies(&listener) == ["other"])).await?;

    listener.answer_with(200);
    system.json(&["events", "retry"]).await?;
    system.event_types(&listener).await?;
    assert!(bodies(&listener)[1..] == numbers);
    Ok(())
}

#[tokio::test]
async fn an_event_that_is_erased_while_it_waits_for_a_retry_holds_up_nothing() -> Outcome {
    let (system, listener) = (System::start().await?, Receiver::start()?);
    system
        .json(&["destinations", "add", "crm", &listener.url, "--types", "message.received,lead.erased"])
        .await?;
    listener.answer_with(500);
    system.hear(&crowd(1)).await?;
    system.shows("select count(last_error) from bustia.outbox", "1").await?;
    system
        .sql("update bustia.outbox set next_attempt_at = now() + interval '1 hour', place = default")
        .await?;

    listener.answer_with(200);
    let lead = system.sql("select id from bustia.leads").await?;
    system.json(&["erase", "--lead", &lead, "--yes"]).await?;
    assert_eq!(system.event_types(&listener).await?, ["lead.erased"]);
    Ok(())
}
