use bustia_devkit::receiver::Receiver;

use crate::testing::*;

const QUEUES: &str = "select count(distinct order_key), count(*) from bustia.outbox";

/// The event of each message has failed once, and waits an hour. The destination accepts all from then on.
async fn with_failed_events(messages: &[Item]) -> anyhow::Result<(System, Receiver)> {
    let mut stack = Stack::start().await?;
    stack.set("BUSTIA_EVENT_RETRY_WAITS", "1h");
    let system = System::on(stack).await?;
    let listener = system.listener(&["message.received"]).await?;

    listener.answer_with(503);
    system.hear(messages).await?;
    system.shows("select count(last_error) from bustia.outbox", &messages.len().to_string()).await?;
    listener.answer_with(200);
    Ok((system, listener))
}

#[tokio::test]
async fn a_failing_event_holds_back_only_those_with_its_key() -> Outcome {
    let (system, listener) = with_failed_events(&[customer(1).text("a", T, "first")]).await?;
    system.hear(&[customer(1).text("b", T, "second"), customer(2).text("a", T, "other")]).await?;
    system.shows("select count(*) from bustia.outbox", "2").await?;
    assert_eq!(bodies(&listener), ["other"]);

    system.json(&["events", "retry"]).await?;
    system.event_types(&listener).await?;
    assert_eq!(bodies(&listener), ["other", "first", "second"]);
    Ok(())
}

#[tokio::test]
async fn a_merge_leaves_no_event_behind_even_one_that_is_being_settled() -> Outcome {
    let (phone, user) = (customer(1), Person::user("ES.1"));
    let (system, listener) =
        with_failed_events(&[phone.text("a", T, "first"), user.text("b", T, "first")]).await?;
    let settler = system.client().await?;
    settler.batch_execute("begin; select from bustia.outbox for update").await?;

    // By the time that the other person's message is out, the merge has met the lock.
    let both = phone.with_user_id("ES.1");
    system.meta.send(&[both.text("c", T, "second"), customer(2).text("a", T, "other")]).await?;
    wait::holds("the other message", async || Ok(bodies(&listener) == ["other"])).await?;
    settler.batch_execute("commit").await?;
    system.drained().await?;
    system.shows(QUEUES, "1|3").await?;

    system.json(&["events", "retry"]).await?;
    system.event_types(&listener).await?;
    assert_eq!(bodies(&listener), ["other", "first", "first", "second"]);
    Ok(())
}

#[tokio::test]
async fn a_lead_that_is_split_off_again_takes_its_waiting_events_along() -> Outcome {
    let (system, listener) = with_failed_events(&[customer(2).text("a", T, "first")]).await?;
    let api = Api::start(&system).await?;
    system.hear(&[customer(1).text("a", T, "other")]).await?;
    let (one, two) = (api.lead_of(&customer(1)).await?, api.lead_of(&customer(2)).await?);
    api.decide(&one, "merge", json!({"other_id": two["id"]})).await?;
    assert_eq!(api.decide(&one, "split", json!({"merged_id": two["id"]})).await?.0, 200);

    system.hear(&[customer(2).text("b", T, "second")]).await?;
    system.shows(QUEUES, "1|2").await?;
    system.json(&["events", "retry"]).await?;
    system.event_types(&listener).await?;
    assert_eq!(bodies(&listener), ["other", "first", "second"]);
    Ok(())
}
