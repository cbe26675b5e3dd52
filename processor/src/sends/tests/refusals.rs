//! Each of Meta's errors stops just what it concerns, whether it comes in an answer or in a status.

use bustia_devkit::caller::{self, to};
use bustia_devkit::graph::Fate;

use crate::testing::*;

/// Gives each fate once, to the send that says `value`. All else is taken.
fn at_first(
    sender: &Sender,
    value: &'static str,
    fates: impl IntoIterator<Item = Fate, IntoIter: Send + 'static>,
) {
    let mut fates = fates.into_iter();
    sender.graph.decide_by(move |request| {
        (said(request) == value).then(|| fates.next()).flatten().unwrap_or(Fate::Taken)
    });
}

async fn end_the_waits(sender: &Sender) -> Outcome {
    let now = "update bustia.senders set paused_until = now();
               update bustia.send_rows set due_at = now() where state = 'queued' and claim is null";
    sender.sql(now).await.map(drop)
}

#[tokio::test]
async fn a_barred_country_fails_its_own_send_and_pauses_nothing() -> Outcome {
    let sender = Sender::start(&[]).await?;
    at_first(&sender, "barred", [Fate::Refused(130_497)]);
    let id = sender.notify(1, "barred").await?;
    wait::holds(
        "a call",
        async || Ok(sender.sql("select count(error_code) from bustia.sends").await? == "1"),
    )
    .await?;
    assert_eq!(sender.sql("select count(*) from bustia.senders").await?, "0");
    sender.reaches(&id, "failed").await.map(drop)
}

#[tokio::test]
async fn a_limit_on_calls_fails_no_send() -> Outcome {
    let sender = Sender::start(&[]).await?;
    at_first(&sender, "1", [80_008, 17, 32, 613].map(Fate::Refused));
    sender.notify(1, "1").await?;
    sender.shows("select count(*) from bustia.sends where state <> 'queued'", "1").await?;
    assert_eq!(sender.sql("select state, calls from bustia.send_rows").await?, "accepted|5");
    Ok(())
}

#[tokio::test]
async fn a_payment_fault_holds_only_what_is_paid_for_and_loses_nothing() -> Outcome {
    let sender = Sender::start(&[]).await?;
    let listener = sender.listener(&["send.failed"]).await?;
    sender.hear(&[customer(1).text("a", now(), "hello")]).await?;
    at_first(&sender, "paid", [Fate::FailsLater(131_042); 2]);
    let paid = sender.notify(1, "paid").await?;
    assert!(sender.raises("sending_paused").await?.contains("paid messages"));
    sender.notify(2, "waits").await?;

    // It passes the same person's template, which is held.
    sender.caller.send("reply", &to("+34600000001", caller::text("reply"))).await?;
    assert_eq!(sender.taken(2).await?, ["paid", "reply"]);
    assert_eq!(sender.reaches(&paid, "queued").await?["error_code"], 131_042);

    let all_went = async || {
        end_the_waits(&sender).await?;
        Ok(sender
            .sql("select count(*) from bustia.send_rows where state = 'accepted' and has_status")
            .await?
            == "3")
    };
    wait::holds("the held sends", all_went).await?;
    assert_eq!(sender.graph.taken().len(), 5);
    assert_eq!(sender.event_types(&listener).await?, [""; 0]);
    wait::holds("the alarm to clear", async || Ok(sender.alarms().await?.is_empty())).await
}

#[tokio::test]
async fn a_login_code_is_no_probe_while_another_send_can_be() -> Outcome {
    let sender = Sender::start(&[]).await?;
    at_first(&sender, "paid", [Fate::FailsLater(131_042)]);
    sender.notify(1, "paid").await?;
    sender.raises("sending_paused").await?;
    let mut code = to("+34600000002", caller::template("shipped", "739140"));
    let button = json!({"type": "button", "parameters": [{"type": "text", "text": "739140"}]});
    code["content"]["template"]["components"].as_array_mut().unwrap().push(button);
    code["bulk"] = false.into();
    sender.caller.send("code", &code).await?;

    end_the_waits(&sender).await?;
    assert_eq!(sender.taken(2).await?[..2], ["paid", "paid"]);
    Ok(())
}

#[tokio::test]
async fn a_status_that_puts_a_send_back_counts_once_however_often_or_early_it_comes() -> Outcome {
    let sender = Sender::start(&[]).await?;
    // The status outruns the answer.
    sender.graph.world().messaging.latency = std::time::Duration::from_millis(500);
    at_first(&sender, "1", [Fate::FailsLater(130_429)]);
    let id = sender.notify(1, "1").await?;
    sender
        .shows("select count(*) from bustia.send_rows where state <> 'queued' and claim is null", "1")
        .await?;
    assert_eq!(sender.sql("select state from bustia.sends").await?, "accepted");

    sender.drained().await?;
    sender.json(&["replay", "--rewrite"]).await?;
    let refused = customer(1).status("x", now(), "failed").with("id", sender.graph.taken()[0].wamid.as_str());
    sender
        .hear(&[refused.with("errors", json!([{"code": 130_429}])).with("biz_opaque_callback_data", id)])
        .await?;
    let row = "select state, calls, wamid from bustia.send_rows";
    assert_eq!(sender.sql(row).await?, format!("accepted|2|{}", sender.graph.taken()[1].wamid));
    Ok(())
}

#[tokio::test]
async fn a_refusal_that_comes_in_the_answer_and_again_as_a_status_counts_once() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.world().messaging.latency = std::time::Duration::from_millis(700);
    at_first(&sender, "1", [Fate::Refused(130_429)]);
    let id = sender.notify(1, "1").await?;
    // Between the calls, during the second, and after it.
    for (moment, reached) in
        ["error_code is not null or calls > 1", "calls > 1", "state = 'accepted'"].into_iter().enumerate()
    {
        sender.shows(&format!("select {reached} from bustia.send_rows"), "t").await?;
        let refused = customer(1).status(&format!("first-{moment}"), now(), "failed");
        let refused = refused.with("errors", json!([{"code": 130_429}]));
        sender.meta.deliver(packed(&[refused.with("biz_opaque_callback_data", id.as_str())])).await?;
    }
    sender.drained().await?;
    assert_eq!(sender.sql("select state, calls from bustia.send_rows").await?, "accepted|2");
    assert_eq!(sender.graph.taken().len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_campaign_that_one_route_refuses_takes_the_other_or_waits() -> Outcome {
    let sender = Sender::start(&[]).await?;
    let offer =
        async |key| sender.caller.send(key, &to("+34600000001", caller::template("offer", key))).await;
    let settled = "select state, error_code from bustia.send_rows where calls > 0 and claim is null order by created_at desc limit 1";
    for (key, code) in [("not onboarded", 134_102), ("syncing", 134_101)] {
        sender.graph.world().messaging.closed_routes.insert("marketing_messages", code);
        offer(key).await?;
        sender
            .shows("select count(*) from bustia.send_rows where calls = 0 or claim is not null", "0")
            .await?;
        assert_eq!(sender.sql(settled).await?, "accepted|");
    }
    assert!(sender.graph.taken().iter().all(|taken| taken.route == "messages"));

    sender.graph.world().messaging.closed_routes =
        [("marketing_messages", 134_102), ("messages", 131_063)].into();
    let id = offer("neither").await?;
    assert!(sender.raises("sending_paused").await?.contains("134102"));
    sender.graph.world().messaging.closed_routes.remove("marketing_messages");
    sender.reaches(&id, "accepted").await.map(drop)
}
