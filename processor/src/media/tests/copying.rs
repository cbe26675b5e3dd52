use bustia_devkit::graph::{File, Graph};
use bustia_devkit::receiver::Receiver;

use crate::testing::*;

const STATES: &str = "select media_id, state, attempts, last_error from bustia.media order by 1";

#[tokio::test]
async fn a_file_is_stored_only_whole_and_a_failure_never_costs_the_message() -> Outcome {
    let (mut stack, elsewhere) = (Stack::start().await?, Receiver::start()?);
    let graph = Graph::serve(&mut stack)?;
    stack.set("BUSTIA_MEDIA_MAX_BYTES", "1MB");
    let system = System::on(stack).await?;
    let files = [
        ("corrupted", File { corrupted: 1, ..File::of("second try") }),
        ("expired", File { expired: 1, ..File::of("fresh url") }),
        ("large", File::of(vec![0; 1_000_001])),
        ("moved", File { moved_to: Some(elsewhere.url.clone()), ..File::default() }),
    ];
    system.hear(&files.map(|(id, file)| graph.document(&customer(1), id, T, file))).await?;

    let expected = "corrupted|stored|2|\nexpired|stored|1|\n\
                    large|failed|1|the file is over BUSTIA_MEDIA_MAX_BYTES\n\
                    moved|failed|1|the file's URL is not on one of Meta's hosts";
    system.shows(STATES, expected).await?;
    let mut stored = files_under(&system.dir.join("media"));
    stored.sort();
    assert_eq!(stored, [b"fresh url".as_slice(), b"second try"]);
    assert_eq!(elsewhere.requests().len(), 0);
    assert_eq!(system.sql("select count(*) from bustia.activities").await?, "4");
    assert_eq!(system.sql("select bool_and(path ~ '^[0-9a-f]{2}/[0-9a-f]+$') from bustia.media").await?, "t");
    Ok(())
}

#[tokio::test]
async fn a_missing_permission_is_an_alarm_in_metas_words_and_retry_fetches_the_file() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    graph.world().refusal = Some(200);
    let system = System::on(stack).await?;
    system.hear(&[graph.document(&customer(1), "file", now(), File::of("waited"))]).await?;
    assert!(system.raises("graph_token").await?.contains("The details of 200"));
    assert!(text(&system.json(&["media", "list"]).await?[0]["last_error"]).contains("(#200)"));

    graph.world().refusal = None;
    assert_eq!(system.json(&["media", "retry", "--all"]).await?["queued"], 1);
    system.shows(STATES, "file|stored|1|").await?;

    system.hear(&[customer(1).message("unknown", now(), "image", json!({"id": "404"}))]).await?;
    assert!(system.raises("media_failing").await?.contains("(#100)"));
    Ok(())
}

#[tokio::test]
async fn a_dead_id_costs_no_look_up_and_a_file_that_is_there_counts_only_by_its_checksum() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    let system = System::on(stack).await?;
    system
        .hear(
            &["cut", "cut-and-dead", "whole-and-dead"]
                .map(|id| graph.document(&customer(1), id, T, File::of(id))),
        )
        .await?;
    system.shows("select count(*) from bustia.media where state = 'stored'", "3").await?;
    for path in system.sql("select path from bustia.media where media_id like 'cut%'").await?.lines() {
        std::fs::write(system.dir.join("media").join(path), "cu")?;
    }
    graph.world().calls.clear();
    system.sql("update bustia.media set state = 'failed', offered_at = case when media_id like '%dead' then occurred_at else now() end").await?;
    system.json(&["media", "retry", "--all"]).await?;
    system
        .shows(STATES, "cut|stored|1|\ncut-and-dead|failed|1|Meta's id has expired\nwhole-and-dead|stored|1|")
        .await?;
    assert_eq!(graph.world().calls, ["GET /v26.0/cut"]);
    Ok(())
}

#[tokio::test]
async fn each_file_in_a_flows_reply_is_copied_and_a_nameless_one_gets_an_extension() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    graph.world().files.extend(["1", "2"].map(|id| (id.into(), File::of(id))));
    let sheet = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
    let answers = json!({"flow_token": "t", "proof": [{"id": 1, "mime_type": "image/jpeg", "file_name": "front.jpg"}, {"id": 2, "mime_type": sheet}]});
    let reply = json!({"type": "nfm_reply", "nfm_reply": {"response_json": answers.to_string()}});
    let (system, message) = (System::on(stack).await?, customer(1).message("a", T, "interactive", reply));
    system.hear(std::slice::from_ref(&message)).await?;
    system.shows(STATES, "1|stored|1|\n2|stored|1|").await?;

    let (api, path) = (Api::start(&system).await?, format!("/v1/messages/{}", escaped(message.wamid())));
    assert_eq!(api.get(&path).await?.1["files"][0]["filename"], "front.jpg");
    let second = api.fetch(&format!("{path}/media?position=1")).await?;
    assert!(second.headers()["content-disposition"].to_str()?.ends_with("media.xlsx"));
    assert_eq!(second.text().await?, "2");
    Ok(())
}
