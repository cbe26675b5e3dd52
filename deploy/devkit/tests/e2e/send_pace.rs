use std::time::Duration;

use bustia_devkit::caller::{self, Caller, to};
use bustia_devkit::graph::Graph;

use crate::system::*;

#[tokio::test]
async fn two_processors_share_the_rate_keep_each_order_and_let_a_reply_overtake() -> Outcome {
    let mut sender = Sender::start(&[("BUSTIA_SEND_RATE", "1000,100200300400500=20")]).await?;
    sender.hear(&[customer(99).text("a", now(), "hello")]).await?;
    sender.processor.end(Signal::SIGTERM).await?;
    for number in 0..80 {
        sender.notify(number % 20, &format!("{number:02}")).await?;
    }
    sender.caller.send("reply", &to("+34600000099", caller::text("reply"))).await?;
    // So that a busy machine cannot delay a call's arrival into the next second.
    sender.graph.world().messaging.statuses.clear();
    let _processors = sender.services(Role::Processor, 2).await?;

    let taken = sender.taken(81).await?;
    assert!(taken[..40].contains(&"reply".into()), "{taken:?}");
    for recipient in 0..20 {
        assert!(
            taken
                .iter()
                .filter_map(|value| value.parse::<u32>().ok())
                .filter(|number| number % 20 == recipient)
                .is_sorted()
        );
    }
    // The exact peak is the benchmark's to measure. Four full seconds and one more send cannot fit in three.
    let times: Vec<_> = sender.graph.taken().iter().map(|taken| taken.at).collect();
    assert!(times[80] - times[0] > Duration::from_secs(3));
    Ok(())
}

#[tokio::test]
async fn throttling_slows_sends_down_and_fails_none() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    sender.processor.end(Signal::SIGTERM).await?;
    sender.graph.world().messaging.per_second = 10;
    for number in 0..30 {
        sender.notify(number, &number.to_string()).await?;
    }
    sender.processor.resume().await?;
    sender.shows("select state, count(*) from bustia.sends group by 1", "accepted|30").await?;
    assert_eq!(
        (
            sender.graph.taken().len(),
            sender.sql("select slowed_to <= 40 from bustia.senders").await?.as_str()
        ),
        (30, "t")
    );
    Ok(())
}

#[tokio::test]
async fn text_waits_for_the_status_of_the_file_before_it() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.hear(&[customer(1).text("a", now(), "hello")]).await?;
    sender.graph.world().messaging.gateway = None;
    let image = sender
        .caller
        .send("image", &to("+34600000001", json!({"type": "image", "image": {"id": "1"}})))
        .await?;
    sender.reaches(&image, "accepted").await?;
    sender.sql("update bustia.send_rows set holds_until = holds_until + interval '1 hour'").await?;
    sender.caller.send("text", &to("+34600000001", caller::text("text"))).await?;
    sender.notify(2, "other").await?;
    assert_eq!(sender.taken(2).await?, ["a file", "other"]);

    let statuses = sender.graph.world().messaging.held_statuses.clone();
    sender.hear(&statuses).await?;
    assert_eq!(sender.taken(3).await?[2], "text");
    Ok(())
}

#[tokio::test]
async fn queueing_a_send_does_not_read_the_campaign_that_waits() -> Outcome {
    const CAMPAIGN: usize = 300;
    let mut stack = Stack::start().await?;
    let _graph = Graph::serve(&mut stack)?;
    stack.json(&["migrate"]).await?;
    let mut serve = stack.service(Role::Serve).await?;
    let (caller, started) = (Caller::of(&serve), std::time::Instant::now());
    for number in 0..CAMPAIGN {
        // Autovacuum may do this at any moment, and plans made for a short queue must suit a long one.
        if number == 30 {
            stack.sql("analyze bustia.send_rows").await?;
        }
        let phone = format!("+346{number:08}");
        caller.send(&format!("offer {number}"), &to(&phone, caller::template("offer", "10%"))).await?;
        caller.send(&format!("reply {number}"), &to(&phone, caller::text("hello"))).await?;
    }
    // PostgreSQL publishes a session's counts when it ends.
    serve.end(Signal::SIGTERM).await?;
    stack.shows("select count(*) from pg_stat_activity where application_name = 'bustia'", "0").await?;
    let counts = "select sum(idx_tup_read) from pg_stat_user_indexes where relname = 'send_rows'";
    let rows_read: usize = stack.sql(counts).await?.parse()?;
    let by_index = "select indexrelname, idx_tup_read from pg_stat_user_indexes where relname = 'send_rows'";
    // The alarms also read the queue, every few seconds.
    let by_alarms = started.elapsed().as_secs() as usize * 4 * CAMPAIGN;
    assert!((CAMPAIGN..50 * CAMPAIGN + by_alarms).contains(&rows_read), "{}", stack.sql(by_index).await?);
    Ok(())
}
