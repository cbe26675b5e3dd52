//! Erasure and retention reach every place that holds words.

use crate::system::*;

const BODIES: &str = "select string_agg(body, ' ' order by body) from bustia.messages";

/// Every body in the stream, once all of it has been stored.
pub async fn stream_text(system: &System) -> anyhow::Result<String> {
    system.drained().await?;
    let (stream, mut text) = (system.stream().await?, String::new());
    for sequence in 1..=stream.cached_info().state.last_sequence {
        if let Ok(webhook) = stream.get_raw_message(sequence).await {
            text += std::str::from_utf8(&webhook.payload)?;
        }
    }
    Ok(text)
}

async fn erase(system: &System, number: u8) -> anyhow::Result<Value> {
    system.json(&["erase", "--phone", &format!("+3460000000{number}"), "--yes"]).await
}

/// From the stream alone.
pub async fn rebuild(system: &mut System) -> Outcome {
    system.processor.end(Signal::SIGTERM).await?;
    system.sql("drop schema bustia cascade").await?;
    system.json(&["migrate"]).await?;
    system.processor.resume().await?;
    Ok(())
}

#[tokio::test]
async fn a_shared_webhook_is_cut_down_to_the_others_also_when_meta_resends_it() -> Outcome {
    let mut system = System::start().await?;
    let items = [customer(1).text("a", T, "private"), customer(2).text("a", T, "order")];
    system.meta.deliver(packed(&items)).await?;
    system.drained().await?;
    assert_eq!(erase(&system, 1).await?["stream"]["shared"], 1);
    system
        .meta
        .deliver(packed(&[customer(1).text("a", T, "private"), customer(3).text("a", T, "question")]))
        .await?;
    system.shows(BODIES, "order question").await?;
    let text = stream_text(&system).await?;
    assert!(!text.contains("private") && !text.contains("34600000001"), "{text}");

    rebuild(&mut system).await?;
    system.shows(BODIES, "order question").await
}

#[tokio::test]
async fn a_file_is_deleted_though_its_row_says_that_it_is_pending() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = bustia_devkit::graph::Graph::serve(&mut stack)?;
    let mut system = System::on(stack).await?;
    system.hear(&[graph.document(&customer(1), "file", T, bustia_devkit::graph::File::of("photo"))]).await?;
    system.shows("select state from bustia.media", "stored").await?;
    system.env.remove("WHATSAPP_GRAPH_TOKEN");
    system.processor.end(Signal::SIGTERM).await?;
    system.sql("update bustia.media set state = 'pending', attempts = 0").await?;
    erase(&system, 1).await?;
    assert!(files_under(&system.dir.join("media")).is_empty());
    Ok(())
}

#[tokio::test]
async fn the_api_exports_and_erases_someone_with_no_lead_and_a_poller_keeps_its_id() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    system.hear(&[customer(1).status("offer", T, "delivered")]).await?;
    assert_eq!(api.get("/v1/phones/34600000001/export").await?.1["messages"][0]["status"], "delivered");
    assert_eq!(api.post("/v1/phones/34600000001/erase", json!({})).await?.1["rows"]["messages"], 1);
    assert_eq!(api.get("/v1/phones/34600000001/export").await?.0, 404);

    api.post("/v1/leads", json!({"phone": "+34600000002", "external_id": "crm-2"})).await?;
    erase(&system, 2).await?;
    wait::holds("the erased lead's id", async || {
        let row = api.get("/v1/leads").await?.1["leads"][0].take();
        Ok(row["status"] == "erased" && row["external_id"] == "crm-2")
    })
    .await
}

#[tokio::test]
async fn erasures_that_come_together_all_finish() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    let messages: Vec<_> =
        (1..=9).map(|number| customer(number).text("a", T, &format!("words-{number}"))).collect();
    system.meta.deliver(packed(&messages)).await?;
    system.drained().await?;
    let erase = async |number| api.post(&format!("/v1/phones/3460000000{number}/erase"), json!({})).await;
    let answers = futures_util::future::try_join_all((1..=8).map(erase)).await?;
    assert!(answers.iter().all(|(status, _)| *status == 200), "{answers:?}");
    assert_eq!(stream_text(&system).await?.matches("words-").count(), 1);
    assert_eq!(system.sql(BODIES).await?, "words-9");
    Ok(())
}

#[tokio::test]
async fn what_meta_says_beside_a_message_is_its_senders() -> Outcome {
    let system = System::start().await?;
    let change = |number, summary| {
        let mut body: Value =
            serde_json::from_slice(&packed(&[customer(number).text("a", T, "hello")])).unwrap();
        body["entry"][0]["changes"][0]["value"]["conversation_context"] = json!({"summary": summary});
        body["entry"][0].take()
    };
    let body =
        json!({"object": "whatsapp_business_account", "entry": [change(1, "a loan"), change(2, "a refund")]});
    system.meta.deliver(body.to_string().into()).await?;
    system.drained().await?;
    let exported = system.json(&["export", "--phone", "+34600000001"]).await?["notices"].to_string();
    assert!(exported.contains("a loan") && !exported.contains("a refund"), "{exported}");

    for (number, summary) in [(1, "a loan"), (2, "a refund")] {
        assert!(stream_text(&system).await?.contains(summary));
        erase(&system, number).await?;
        assert!(!stream_text(&system).await?.contains(summary) && !system.backup().await?.contains(summary));
    }

    // Meta delivers another only now, though it is as old.
    let mut late = json!({"object": "whatsapp_business_account", "entry": [change(1, "a debt")]});
    late["entry"][0]["changes"][0]["value"]["messages"][0]["id"] = "wamid.late".into();
    late["entry"][0]["time"] = (now() + 1).into();
    system.meta.deliver(late.to_string().into()).await?;
    assert!(!stream_text(&system).await?.contains("a debt") && !system.backup().await?.contains("a debt"));
    Ok(())
}

#[tokio::test]
async fn the_waiting_events_of_a_numbers_next_owner_are_not_the_firsts() -> Outcome {
    let system = System::start().await?;
    let nowhere = format!("http://127.0.0.1:{}", bustia_devkit::stack::ports::free());
    system.json(&["destinations", "add", "down", &nowhere, "--types", "message.received"]).await?;
    let by = |user: &str, name, at, words| customer(1).text(name, at, words).with("from_user_id", user);
    system.hear(&[by("ES.1", "a", T - 90 * DAY, "first owner")]).await?;
    system.hear(&[by("ES.2", "b", T, "next owner"), customer(1).text("c", T + 1, "next owner")]).await?;
    let exported = system.json(&["export", "--user-id", "ES.1"]).await?.to_string();
    assert!(exported.contains("first owner") && !exported.contains("next owner"), "{exported}");
    system.json(&["erase", "--user-id", "ES.1", "--yes"]).await?;
    assert_eq!(system.sql("select count(*) from bustia.outbox").await?, "2");
    Ok(())
}

#[tokio::test]
async fn old_words_leave_the_stream_whenever_they_came() -> Outcome {
    let mut system = System::start().await?;
    let mixed = |name| {
        packed(&[
            customer(1).text(name, now() - 40 * DAY, "forgotten"),
            customer(2).text(name, now(), "wanted"),
        ])
    };
    system.meta.deliver(mixed("before")).await?;
    system.drained().await?;
    system.set("BUSTIA_RETENTION", "30d");
    let _purging = system.service(Role::Processor).await?;
    let is_gone = async || Ok(!stream_text(&system).await?.contains("forgotten"));
    wait::holds("the sweep", is_gone).await?;
    system.meta.deliver(mixed("after")).await?;
    wait::holds("the cut", is_gone).await?;
    assert_eq!(stream_text(&system).await?.matches("wanted").count(), 2);
    Ok(())
}

#[tokio::test]
async fn a_rebuild_knows_a_stop_that_retention_took_out_of_the_stream() -> Outcome {
    let mut system = System::start().await?;
    system
        .hear(&[customer(1).text("a", now() - 40 * DAY, "STOP"), customer(1).text("b", now(), "a question")])
        .await?;
    system.set("BUSTIA_RETENTION", "30d");
    let mut purging = system.service(Role::Processor).await?;
    wait::holds("the sweep", async || Ok(!stream_text(&system).await?.contains("STOP"))).await?;
    purging.end(Signal::SIGTERM).await?;
    rebuild(&mut system).await?;
    system.shows(BODIES, "a question").await?;
    assert_eq!(system.sql("select marketing_opt_out from bustia.leads").await?, "t");
    Ok(())
}
