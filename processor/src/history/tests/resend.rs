use std::time::Duration;

use bustia_devkit::meta::sign;
use bustia_devkit::receiver::{Answer, Receiver};
use bustia_devkit::stack::APP_SECRET;

use crate::testing::*;

#[tokio::test]
async fn one_destination_is_told_again_in_order_and_under_lasting_ids() -> Outcome {
    let system = System::start().await?;
    let (stays, goes) = (customer(1), customer(2));
    let statuses = ["sent", "read"].map(|status| stays.status("out", T + 1, status));
    system.hear(&[stays.text("a", T, "hello"), goes.text("a", T, "erased")]).await?;
    system.hear(&[&statuses[..], &[stays.preference(T + 2, "stop")]].concat()).await?;
    system.json(&["erase", "--phone", "+34600000002", "--yes"]).await?;
    let (bot, other) = (system.listener(&[]).await?, system.listener(&[]).await?);

    assert_eq!(system.json(&["replay", "--to", &bot.url, "--dry-run"]).await?["resent"], 5);
    assert_eq!(system.event_types(&bot).await?, [""; 0]);
    for _ in 0..2 {
        system.json(&["replay", "--to", &bot.url]).await?;
        system.event_types(&bot).await?;
    }
    let told: Vec<_> =
        bot.events().iter().map(|event| format!("{} {}", text(&event["type"]), event["replayed"])).collect();
    let kinds = [
        "lead.created",
        "message.received",
        "message.status_changed",
        "lead.opt_out_changed",
        "notice.received",
    ];
    assert_eq!(told, kinds.map(|kind| format!("{kind} true")));
    assert_eq!((bot.requests().len(), other.requests().len()), (10, 0));
    assert_eq!(system.run(&["replay", "--to", "nobody"]).await?.code, Some(2));
    Ok(())
}

#[tokio::test]
async fn a_tool_gets_metas_own_bodies_again_with_their_signatures() -> Outcome {
    let (system, tool) = (System::start().await?, Receiver::start()?);
    let items = [1, 2].map(|number| customer(number).text("a", T, "hello"));
    system.hear(&items).await?;
    system.json(&["destinations", "add", "tool", &tool.url, "--format", "meta"]).await?;
    system.json(&["replay", "--to", "tool", "--phone", "+34600000002"]).await?;
    system.shows("select count(*) from bustia.outbox", "0").await?;

    let [request] = tool.requests().try_into().ok().unwrap();
    assert_eq!(request.body, webhook([&items[1]]));
    assert_eq!(request.header("x-hub-signature-256"), Some(sign(APP_SECRET, &request.body).as_str()));
    Ok(())
}

#[tokio::test]
async fn a_live_event_overtakes_the_same_persons_replayed_ones() -> Outcome {
    let system = System::start().await?;
    system
        .meta
        .deliver(packed(&Vec::from_iter((0..50).map(|key| customer(1).text(&key.to_string(), T, "old")))))
        .await?;
    system.drained().await?;
    let bot = system.listener(&["message.received"]).await?;
    let is_old = |body: &[u8]| String::from_utf8_lossy(body).contains("replayed");
    bot.answer_by(move |body| Answer { delay: Duration::from_secs(is_old(body).into()), ..200.into() });
    system.json(&["replay", "--to", &bot.url]).await?;
    system.hear(&[customer(1).text("new", T + 1, "live")]).await?;
    wait::holds("the live event", async || Ok(bodies(&bot).contains(&"live".into()))).await?;
    assert!(bodies(&bot).len() < 50);
    Ok(())
}
