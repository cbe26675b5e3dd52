use crate::system::*;

#[tokio::test]
async fn a_worker_that_outlasted_its_claim_settles_nothing() -> Outcome {
    let system = System::start().await?;
    let slow = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", slow.local_addr()?);
    system.json(&["destinations", "add", "slow", &url, "--types", "lead.created"]).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    let (request, _) = slow.accept().await?;

    system.sql("update bustia.outbox set claim = 7, next_attempt_at = now() + interval '1 hour'").await?;
    drop(request);
    // One lane settles in the order that jobs end, so the first is done with once the second is.
    system.processor.logs("cannot deliver an event").await?;
    drop(slow);
    system.hear(&[customer(2).text("a", T, "hello")]).await?;
    system.shows("select claim, last_error is null from bustia.outbox order by id", "7|t\n|f").await
}
