//! "All is well" needs evidence from every stage.

use crate::testing::*;

fn hello(key: &str) -> bytes::Bytes {
    webhook([&customer(1).text(key, T, "hello")])
}

#[tokio::test]
async fn events_that_wait_too_long_raise_an_alarm() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.set("BUSTIA_ALARM_BACKLOG_AGE", "3s");
    let system = System::on(stack).await?;
    let listener = system.listener(&[]).await?;
    listener.answer_with(503);
    system.meta.deliver(hello("a")).await?;
    assert!(system.raises("events_waiting").await?.contains("503"));
    Ok(())
}
