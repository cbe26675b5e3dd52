use bustia_devkit::meta::item::ACCOUNT_ID;
use bustia_devkit::meta::{Meta, sign};
use bustia_devkit::receiver::Receiver;
use bustia_devkit::stack::APP_SECRET;
use bytes::Bytes;

use crate::system::*;

const BODIES: &str = "select string_agg(body, ' ' order by body) from bustia.messages";

/// An entry for each account, with a message that says the word.
fn spanning(entries: &[(&str, &str)]) -> Bytes {
    let entry = |(account, word): &(&str, &str)| {
        let body = String::from_utf8_lossy(&webhook([&customer(1).text(word, T, word)]))
            .replace(ACCOUNT_ID, account);
        serde_json::from_str::<Value>(&body).unwrap()["entry"][0].take()
    };
    json!({"object": "whatsapp_business_account", "entry": Vec::from_iter(entries.iter().map(entry))})
        .to_string()
        .into()
}

/// The main business, with the stack left pointing at a second one, `bakery`, whose processor is returned.
async fn agency() -> anyhow::Result<(System, Service)> {
    let mut stack = Stack::start().await?;
    std::fs::write(stack.dir.join("routes"), "1=bakery")?;
    stack.set("BUSTIA_ROUTES_FILE", "routes");
    let mut system = System::on(stack).await?;
    let database = system.another_database("bakery").await?;
    system.set("DATABASE_URL", database);
    system.set("BUSTIA_NAMESPACE", "bakery");
    let processor = system.service(Role::Processor).await?;
    Ok((system, processor))
}

#[tokio::test]
async fn each_business_stores_and_forwards_only_its_own_entries() -> Outcome {
    let ((system, _bakery), tool) = (agency().await?, Receiver::start()?);
    system.json(&["destinations", "add", "tool", &tool.url, "--format", "meta"]).await?;
    let (own, shared) =
        (spanning(&[("1", "bread")]), spanning(&[("2", "unrouted"), ("1", "cake"), ("3", "other")]));
    for body in [&own, &shared, &shared] {
        system.meta.deliver(body.clone()).await?;
    }
    system.shows(BODIES, "other unrouted").await?;
    wait::holds("both webhooks", async || Ok(tool.requests().len() == 2)).await?;
    assert_eq!(system.sql_on(&system.env["DATABASE_URL"], BODIES).await?, "bread cake");

    let [first, second] = tool.requests().try_into().ok().unwrap();
    assert_eq!(first.body, own);
    assert_eq!(
        serde_json::from_slice::<Value>(&second.body)?,
        serde_json::from_slice::<Value>(&spanning(&[("1", "cake")]))?
    );
    assert_eq!(second.header("x-hub-signature-256"), Some(sign(APP_SECRET, &second.body).as_str()));
    assert_eq!(system.json(&["status"]).await?["nats"]["gateways"][0]["accepted"], 3);
    Ok(())
}

#[tokio::test]
async fn one_full_stream_stops_no_other_and_the_routes_are_read_again() -> Outcome {
    let (mut system, _bakery) = agency().await?;
    system.processor.end(Signal::SIGTERM).await?;
    system.meta.deliver(spanning(&[("2", "fills")])).await?;
    system.change_stream(|config, bytes| config.max_bytes = bytes + 1).await?;
    let refuses = async |meta: &Meta| Ok(meta.post(spanning(&[("2", "refused")])).await? == 503);
    wait::holds("a 503", async || refuses(&system.meta).await).await?;
    assert_eq!(system.meta.post(spanning(&[("1", "bread")])).await?, 200);
    assert!(refuses(&system.meta).await?);
    assert_eq!(system.alarms().await?, [""; 0]);

    std::fs::write(system.dir.join("routes"), "1=bakery\n2=Not valid")?;
    system.gateway.logs("keeping the old routes").await?;
    std::fs::write(system.dir.join("routes"), "1=bakery\n2=florist")?;
    system.meta.deliver(spanning(&[("2", "roses")])).await?;
    assert_eq!(system.nats.jetstream().await?.get_stream("FLORIST").await?.cached_info().state.messages, 1);
    Ok(())
}
