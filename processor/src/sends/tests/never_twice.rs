use std::time::Duration;

use crate::testing::*;

#[tokio::test]
async fn a_status_that_outruns_the_answer_makes_the_same_one_message() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.world().messaging.latency = Duration::from_secs(2);
    sender.notify(1, "raced").await?;
    sender
        .shows("select state, claim is null, needs_follow_up from bustia.send_rows", "accepted|t|f")
        .await?;
    sender.shows("select body, status from bustia.messages", "Order raced has shipped.|delivered").await
}
