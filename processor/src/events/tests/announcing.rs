use bustia_devkit::receiver::Receiver;

use crate::testing::*;

#[tokio::test]
async fn each_change_makes_its_event_and_redeliveries_history_and_replay_make_none() -> Outcome {
    let system = System::start().await?;
    let listener = system.listener(&[]).await?;
    let (by_phone, by_id) = (customer(1), Person::user("ES.77"));
    let hello = by_phone.text("a", T, "hello");
    let items = [
        hello.clone(),
        by_phone.edit("b", T + 1, hello.wamid(), "hello again"),
        by_phone.echo("c", T + 2, "welcome"),
        by_phone.status("c", T + 3, "read"),
        by_phone.status("c", T + 2, "sent"),
        by_phone.preference(T + 4, "stop"),
        by_id.text("d", T + 5, "it is me"),
        by_phone.with_user_id("ES.77").status("c", T + 3, "delivered"),
    ];
    for item in &items {
        system.hear(std::slice::from_ref(item)).await?;
    }
    let expected = [
        "lead.created",
        "lead.created",
        "lead.merged",
        "lead.opt_out_changed",
        "lead.updated",
        "message.received",
        "message.received",
        "message.sent",
        "message.status_changed",
        "message.updated",
        "notice.received",
    ];
    assert_eq!(system.event_types(&listener).await?, expected);

    let updated = listener.events().into_iter().find(|event| event["type"] == "message.updated").unwrap();
    assert_eq!(updated["timestamp"], "2026-06-01T00:00:01+00:00");
    assert_eq!(updated["data"]["lead"]["phone"], "34600000001");
    assert_eq!(updated["data"]["message"]["body"], "hello again");
    assert_eq!(updated["data"]["change"]["type"], "edit");

    system.meta.deliver(webhook(&items)).await?;
    system.hear(&[customer(2).history(&[customer(2).text("old", T - DAY, "last year")])]).await?;
    system.json(&["replay"]).await?;
    assert_eq!(system.event_types(&listener).await?, expected);
    Ok(())
}

#[tokio::test]
async fn nothing_is_queued_for_a_type_that_nobody_wants() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "before any destination")]).await?;
    let listener = system.listener(&["lead.created"]).await?;
    system.hear(&[customer(2).text("a", T, "hello"), customer(2).status("b", T, "sent")]).await?;

    assert_eq!(system.event_types(&listener).await?, ["lead.created"]);
    assert_eq!(system.sql("select last_value from bustia.outbox_id_seq").await?, "1");
    Ok(())
}

#[tokio::test]
async fn a_hung_destination_and_a_campaign_hold_up_no_new_lead() -> Outcome {
    let system = System::start().await?;
    // It accepts connections and never answers.
    let hung = std::net::TcpListener::bind("127.0.0.1:0")?;
    system.json(&["destinations", "add", "hung", &format!("http://{}/", hung.local_addr()?)]).await?;
    let listener = system.listener(&["lead.created"]).await?;

    let campaign: Vec<_> = (100..1100).map(|number| customer(number).status("offer", T, "sent")).collect();
    system.meta.deliver(packed(&campaign)).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;

    wait::holds("the new lead", async || Ok(listener.events().len() == 1)).await?;
    let to_hung = "from bustia.outbox where destination = 'hung'";
    system.shows(&format!("select bool_or(attempts > 0) {to_hung} and not in_bulk"), "t").await?;
    assert_eq!(system.sql(&format!("select bool_or(attempts = 0) {to_hung} and in_bulk")).await?, "t");
    assert_eq!(system.json(&["destinations", "remove", "hung"]).await?["dropped_events"], 1002);
    Ok(())
}

#[tokio::test]
async fn an_exhausted_delivery_raises_the_alarm_and_is_retried_under_the_same_id() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.set("BUSTIA_EVENT_RETRY_WAITS", "1s,1s");
    let system = System::on(stack).await?;
    let listener = system.listener(&["lead.created"]).await?;
    listener.answer_with(500);
    system.hear(&[customer(1).text("a", T, "hello")]).await?;

    system.shows("select attempts from bustia.outbox where next_attempt_at is null", "3").await?;
    assert!(text(&system.json(&["events", "list"]).await?[0]["last_error"]).contains("500"));
    assert_eq!(system.alarms().await?, ["events_exhausted"]);

    listener.answer_with(200);
    assert_eq!(system.json(&["events", "retry"]).await?["queued"], 1);
    assert_eq!(system.event_types(&listener).await?, ["lead.created"]);
    assert_eq!(webhook_ids(&listener), [text(&listener.events()[0]["id"]); 4]);
    assert_eq!(system.alarms().await?, [""; 0]);
    Ok(())
}

fn webhook_ids(receiver: &Receiver) -> Vec<String> {
    let headers = receiver.requests().into_iter().flat_map(|request| request.headers);
    headers.filter(|(name, _)| name == "webhook-id").map(|(_, id)| id).collect()
}
