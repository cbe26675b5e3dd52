use bustia_devkit::stack::APP_SECRET;
use sha2::{Digest, Sha256};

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

#[tokio::test]
async fn it_names_the_gateway_and_the_secret_that_has_fallen_silent() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.set("WHATSAPP_APP_SECRET", format!("{APP_SECRET},newer"));
    let system = System::on(stack).await?;
    let (_idle, newer) = (system.service(Role::Gateway).await?, system.meta.with_secret("newer"));
    system.meta.send(&[customer(1).text("old", now(), "hello")]).await?;
    newer.send(&[customer(1).text("new", now(), "hello")]).await?;
    refuse_three(&system).await?;
    newer.send(&[customer(1).text("newest", now(), "hello")]).await?;

    let (detail, silent) =
        (system.raises("wrong_secret").await?, hex::encode(&Sha256::digest(APP_SECRET)[..4]));
    assert!(
        detail.contains(&format!("{silent} has been silent")) && detail.contains("remove it"),
        "{detail}"
    );
    assert_eq!(detail.matches("Gateway ").count(), 1, "{detail}");
    Ok(())
}
