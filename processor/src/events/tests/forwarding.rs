use bustia_devkit::meta::sign;
use bustia_devkit::receiver::Receiver;
use bustia_devkit::stack::APP_SECRET;
use bytes::Bytes;

use crate::testing::*;

async fn forward_to(system: &System, url: &str) -> Outcome {
    system.json(&["destinations", "add", "tool", url, "--format", "meta"]).await.map(drop)
}

#[tokio::test]
async fn each_webhook_is_forwarded_once_with_its_own_bytes_and_signature() -> Outcome {
    let (system, tool) = (System::start().await?, Receiver::start()?);
    forward_to(&system, &tool.url).await?;
    let spaced = [b"  ".as_slice(), &webhook([&customer(1).text("a", T, "año")]), b"\r\n"].concat();
    let sent = [Bytes::from(spaced), Bytes::from_static(b"\xff\0 not JSON")];
    for body in &sent {
        system.meta.deliver(body.clone()).await?;
        wait::holds("it is forwarded", async || {
            Ok(tool.requests().iter().any(|request| request.body == *body))
        })
        .await?;
    }
    system.json(&["replay", "--emit-events"]).await?;
    system.shows("select count(*) from bustia.outbox", "0").await?;

    let seen =
        tool.requests().into_iter().map(|request| request.header("x-hub-signature-256").map(str::to_owned));
    assert_eq!(seen.collect::<Vec<_>>(), sent.map(|body| Some(sign(APP_SECRET, &body))));
    Ok(())
}

#[tokio::test]
async fn a_body_that_holds_an_erased_person_is_cut_down_signed_anew_and_forwarded_once() -> Outcome {
    let (system, tool) = (System::start().await?, Receiver::start()?);
    tool.answer_with(410);
    forward_to(&system, &tool.url).await?;
    let (stays, erased) = (customer(1).text("a", T, "stays"), customer(2).text("a", T, "secret"));
    system.meta.deliver(webhook([&stays, &erased])).await?;
    system.drained().await?;
    assert!(!system.run(&["export", "--phone", "34600000001"]).await?.succeeded()?.stdout.contains("secret"));
    assert_eq!(
        system.json(&["erase", "--phone", "34600000002", "--yes"]).await?["rows"]["pending_events"],
        1
    );

    system.meta.deliver(webhook([&customer(3).text("a", T, "shares"), &erased])).await?;
    system.hear(&[customer(1).text("b", T, "alone")]).await?;
    system.raises("destination_gone").await?;
    tool.answer_with(200);
    system.json(&["events", "retry"]).await?;
    system.shows("select count(*) from bustia.outbox", "0").await?;
    let heard = json!(tool.accepted()).to_string();
    let counts =
        ["stays", "shares", "alone", "secret", "34600000002"].map(|words| heard.matches(words).count());
    assert_eq!(counts, [1, 1, 1, 0, 0]);
    for request in tool.requests() {
        assert_eq!(request.header("x-hub-signature-256"), Some(sign(APP_SECRET, &request.body).as_str()));
    }
    Ok(())
}
