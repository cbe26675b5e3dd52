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
async fn a_restored_database_sends_only_what_surely_never_went() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    sender.graph.world().messaging.gateway = None;
    sender.processor.end(Signal::SIGTERM).await?;
    let (before, kept_back) = (sender.notify(1, "before").await?, sender.notify(2, "kept back").await?);
    let backup = sender.backup().await?;
    sender
        .sql(&format!(
            "update bustia.send_rows set due_at = now() + interval '1 hour' where id = '{kept_back}'"
        ))
        .await?;
    sender.processor.resume().await?;
    let after = sender.notify(3, "after").await?;
    sender.taken(2).await?;

    sender.restore(&backup).await?;
    sender.reaches(&before, "unknown").await?;
    assert_eq!(sender.notify(3, "after").await?, after);
    sender.reaches(&after, "unknown").await?;
    sender.reaches(&kept_back, "accepted").await?;
    deliver_statuses(&sender).await?;
    sender.shows("select count(body), count(*) filter (where state = 'accepted') from bustia.sends join bustia.messages using (wamid)", "3|3").await?;
    assert_eq!(sender.graph.taken().len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_staging_copy_with_a_namespace_of_its_own_sends_none_of_productions_queue() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    sender.reaches(&sender.notify(1, "first").await?, "accepted").await?;
    sender.processor.end(Signal::SIGTERM).await?;
    let id = sender.notify(2, "queued").await?;
    let staging = sender.another_database("staging").await?;
    sender.load_dump(&sender.backup().await?, &staging).await?;
    sender.sql_on(&staging, "update bustia.installation set namespace = 'staging'").await?;
    sender.set("DATABASE_URL", &staging);
    sender.set("BUSTIA_NAMESPACE", "staging");
    let copy = sender.service(Role::Processor).await?;
    copy.logs("will not be sent again").await?;
    let may_be_put_back = "select count(called_at) from bustia.send_rows";
    wait::holds(may_be_put_back, async || Ok(sender.sql_on(&staging, may_be_put_back).await? == "0")).await?;

    sender.processor.resume().await?;
    sender.reaches(&id, "accepted").await?;
    assert_eq!(sender.taken(2).await?, ["first", "queued"]);
    Ok(())
}
