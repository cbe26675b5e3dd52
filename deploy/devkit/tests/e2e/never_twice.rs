use std::time::Duration;

use bustia_devkit::graph::Fate;

use crate::system::*;

async fn deliver_statuses(sender: &Sender) -> Outcome {
    let held = std::mem::take(&mut sender.graph.world().messaging.held_statuses);
    sender.hear(&held).await
}

#[tokio::test]
async fn after_a_server_error_a_send_is_unknown_until_a_status_settles_it() -> Outcome {
    let sender = Sender::start(&[]).await?;
    let listener = sender.listener(&["send.unknown", "message.sent"]).await?;
    sender.graph.world().messaging.gateway = None;
    sender.graph.decide_by(|request| {
        if said(request) == "went" { Fate::TakenWithError(131_000) } else { Fate::Refused(2) }
    });
    let (went, lost) = (sender.notify(1, "went").await?, sender.notify(2, "lost").await?);
    sender.reaches(&went, "unknown").await?;
    sender.reaches(&lost, "unknown").await?;

    deliver_statuses(&sender).await?;
    assert_eq!(sender.reaches(&went, "accepted").await?["reason"], Value::Null);
    sender.shows("select body, status from bustia.messages", "Order went has shipped.|delivered").await?;
    assert_eq!(sender.event_types(&listener).await?, ["message.sent", "send.unknown", "send.unknown"]);
    assert_eq!(sender.graph.world().calls.iter().filter(|call| call.starts_with("POST")).count(), 2);
    Ok(())
}

#[tokio::test]
async fn a_processor_that_is_killed_in_mid_call_leaves_the_send_unknown() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    sender.graph.world().messaging.gateway = None;
    sender.graph.world().messaging.latency = Duration::from_secs(10);
    let id = sender.notify(1, "once").await?;
    sender.taken(1).await?;
    sender.processor.end(Signal::SIGKILL).await?;
    sender.sql("update bustia.send_rows set due_at = now()").await?;
    sender.processor.resume().await?;
    sender.reaches(&id, "unknown").await?;
    deliver_statuses(&sender).await?;
    sender.reaches(&id, "accepted").await?;
    assert_eq!(sender.taken(1).await?, ["once"]);
    Ok(())
}

#[tokio::test]
async fn a_restored_database_knows_what_went_what_was_cancelled_and_what_still_waits() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    sender.graph.world().messaging.gateway = None;
    sender.processor.end(Signal::SIGTERM).await?;
    let (before, cancelled) = (sender.notify(1, "before").await?, sender.notify(2, "cancelled").await?);
    let backup = sender.backup().await?;
    assert_eq!(sender.api.post(&format!("/v1/sends/{cancelled}/cancel"), Value::Null).await?.0, 200);
    sender.processor.resume().await?;
    let after = sender.notify(3, "after").await?;
    sender.reaches(&before, "accepted").await?;
    sender.reaches(&after, "accepted").await?;
    sender.processor.end(Signal::SIGTERM).await?;
    let waiting = sender.notify(4, "waiting").await?;

    sender.restore(&backup).await?;
    assert_eq!(sender.notify(3, "after").await?, after);
    sender.reaches(&waiting, "accepted").await?;
    sender.reaches(&cancelled, "cancelled").await?;
    deliver_statuses(&sender).await?;
    sender.shows("select count(body), count(*) filter (where state = 'accepted') from bustia.sends join bustia.messages using (wamid)", "3|3").await?;
    assert_eq!(sender.graph.taken().len(), 3);
    Ok(())
}
