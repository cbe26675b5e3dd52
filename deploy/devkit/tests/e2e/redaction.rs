use bustia_devkit::graph::{File, Graph};

use crate::reach::{rebuild, stream_text};
use crate::system::*;

const ROWS: &str = "select string_agg(concat(type, ':', body, ':', redacted_at is not null), ' ' order by occurred_at) \
                    from bustia.messages";

#[tokio::test]
async fn a_messages_words_edits_and_files_go_for_good_and_its_row_stays() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    let mut system = System::on(stack).await?;
    let (api, listener) = (Api::start(&system).await?, system.listener(&["message.updated"]).await?);
    let (card, file) =
        (customer(1).text("a", T, "secret one"), graph.document(&customer(1), "d", T + 3, File::of("scan")));
    let edit = json!({"original_message_id": card.wamid(), "message": {"type": "text", "text": {"body": "secret two"}}});
    let all = [
        card.clone(),
        customer(1).message("b", T + 1, "edit", edit),
        customer(1).text("c", T + 2, "thanks"),
        file.clone(),
    ];
    system.meta.deliver(packed(&all)).await?;
    system.shows("select state from bustia.media", "stored").await?;
    let backup = system.backup().await?;

    let delete = bustia_devkit::http().delete(api.0.url(&format!("/v1/messages/{}", escaped(card.wamid()))));
    let writer = system.json(&["tokens", "add", "writer", "--scopes", "write"]).await?;
    assert_eq!(delete.try_clone().unwrap().bearer_auth(text(&writer["token"])).send().await?.status(), 403);
    assert_eq!(delete.bearer_auth(bustia_devkit::stack::API_TOKEN).send().await?.status(), 200);
    system.json(&["erase", "--wamid", file.wamid(), "--yes"]).await?;
    assert!(files_under(&system.dir.join("media")).is_empty());
    let is_told = async || {
        Ok(listener.events().iter().any(|event| event["data"]["message"]["redacted_at"].is_string()))
    };
    wait::holds("message.updated", is_told).await?;

    let rows = "text::t edit::t text:thanks:f document::t";
    system.hear(&[card]).await?;
    system.json(&["replay", "--rewrite"]).await?;
    assert_eq!(system.sql(ROWS).await?, rows);
    assert!(
        !stream_text(&system).await?.contains("secret ") && !system.backup().await?.contains("secret two")
    );

    rebuild(&mut system).await?;
    system.shows(ROWS, rows).await?;

    system.processor.end(Signal::SIGTERM).await?;
    system.sql("drop schema bustia cascade").await?;
    system.load_dump(&backup, &system.env["DATABASE_URL"]).await?;
    system.processor.resume().await?;
    system.shows(ROWS, rows).await?;
    system.shows("select count(*) from bustia.media", "0").await
}
