use crate::testing::*;

#[tokio::test]
async fn one_persons_burst_stops_at_the_pair_limit_and_holds_up_nobody_else() -> Outcome {
    let sender = Sender::start(&[]).await?;
    for number in 0..70 {
        sender.notify(1, &number.to_string()).await?;
    }
    sender.taken(45).await?;
    sender.reaches(&sender.notify(2, "other").await?, "accepted").await?;
    assert!(sender.graph.taken().len() < 71);
    assert_eq!(sender.graph.world().messaging.throttled, 0);
    Ok(())
}

#[tokio::test]
async fn a_refused_token_pauses_sending_with_an_alarm_and_it_resumes_by_itself() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.world().refusal = Some(190);
    let ids = [sender.notify(1, "first").await?, sender.notify(1, "second").await?];
    assert!(sender.raises("sending_paused").await?.contains("(#190) Simulated"));
    sender.reaches(&ids[0], "queued").await?;

    sender.graph.world().refusal = None;
    assert_eq!(sender.taken(2).await?, ["first", "second"]);
    assert_eq!(sender.alarms().await?, [""; 0]);
    Ok(())
}
