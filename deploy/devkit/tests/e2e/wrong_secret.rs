use crate::system::*;

async fn refuse_three(system: &System) -> Outcome {
    for name in ["a", "b", "c"] {
        let body = packed(&[customer(1).text(name, now(), "hello")]);
        let post = bustia_devkit::http().post(system.gateway.url("/webhook")).body(body);
        let post = post.header("X-Hub-Signature-256", format!("sha256={}", "0".repeat(64)));
        assert_eq!(post.send().await?.status(), 401);
    }
    Ok(())
}

async fn is_raised(system: &System) -> anyhow::Result<bool> {
    Ok(system.alarms().await?.contains(&"wrong_secret".into()))
}

#[tokio::test]
async fn it_stands_through_old_retries_and_restarts_until_a_newer_webhook_matches() -> Outcome {
    let mut system = System::start().await?;
    refuse_three(&system).await?;
    system.hear(&[customer(1).text("retry", now() - 3600, "signed before the reset")]).await?;
    assert!(is_raised(&system).await?);

    system.gateway.end(Signal::SIGTERM).await?;
    system.gateway.resume().await?;
    system.hear(&[customer(1).text("another", now() - 3600, "signed before the reset")]).await?;
    assert!(is_raised(&system).await?);

    system.hear(&[customer(1).text("a", now(), "hello")]).await?;
    assert!(!is_raised(&system).await?);
    Ok(())
}
