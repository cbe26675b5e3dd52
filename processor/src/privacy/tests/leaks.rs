use bustia_devkit::graph::{File, Graph};

use crate::testing::*;

#[tokio::test]
async fn what_a_customer_deleted_shows_only_in_their_export() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    let system = System::on(stack).await?;
    let api = Api::start(&system).await?;
    let (said, file) =
        (customer(1).text("a", T, "mistake one"), graph.document(&customer(1), "d", T, File::of("scan")));
    let edit = json!({"original_message_id": said.wamid(), "message": {"type": "text", "text": {"body": "mistake two"}}});
    system.hear(&[said.clone(), file.clone(), customer(1).message("b", T + 1, "edit", edit)]).await?;
    system.shows("select state from bustia.media", "stored").await?;
    let revoke =
        |name, wamid| customer(1).message(name, T + 2, "revoke", json!({"original_message_id": wamid}));
    system.hear(&[revoke("c", said.wamid()), revoke("e", file.wamid())]).await?;

    assert_eq!(
        system.sql("select count(*) from bustia.messages m where m::text like '%mistake%'").await?,
        "0"
    );
    assert_eq!(api.get(&format!("/v1/messages/{}/media", escaped(file.wamid()))).await?.0, 404);
    let exported = system.json(&["export", "--phone", "+34600000001"]).await?.to_string();
    assert!(["mistake one", "mistake two", "content_base64"].iter().all(|part| exported.contains(part)));
    Ok(())
}

#[tokio::test]
async fn a_list_of_destinations_shows_no_path() -> Outcome {
    let stack = Stack::start().await?;
    stack.json(&["destinations", "add", "flow", "http://127.0.0.1:9/hooks/catch/unguessable"]).await?;
    let listed = stack.json(&["destinations", "list"]).await?.to_string();
    assert!(listed.contains("127.0.0.1:9") && !listed.contains("unguessable"), "{listed}");
    Ok(())
}
