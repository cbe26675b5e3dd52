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

#[tokio::test]
async fn forgeries_only_warn_and_one_wrong_secret_of_two_is_told() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.set("WHATSAPP_APP_SECRET", format!("{},second app", bustia_devkit::stack::APP_SECRET));
    let system = System::on(stack).await?;
    let fails_between_matches = async || {
        for _ in 0..3 {
            system.meta.with_secret("another").post(hello("a")).await?;
            system.meta.deliver(hello("a")).await?;
        }
        system.alarms().await
    };
    assert_eq!(fails_between_matches().await?, ["forged_signatures"]);
    system.meta.with_secret("second app").deliver(hello("a")).await?;
    assert_eq!(fails_between_matches().await?, ["wrong_secret", "forged_signatures"]);
    Ok(())
}
