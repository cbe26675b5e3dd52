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
async fn what_a_customer_deleted_leaves_the_events_that_still_wait() -> Outcome {
    let (system, person, down) = (System::start().await?, customer(1), Receiver::start()?);
    down.answer_with(500);
    let types = "message.received,message.updated,turn.ready";
    system.json(&["destinations", "add", "bot", &down.url, "--types", types, "--quiet-for", "0s"]).await?;
    let said = person.text("a", now() - 9, "mistake one");
    system.hear(&[said.clone(), person.text("b", now() - 8, "meant")]).await?;
    system.shows("select count(*) from bustia.outbox where type = 'turn.ready'", "1").await?;
    system.hear(&[person.edit("c", now() - 7, said.wamid(), "mistake two")]).await?;
    system
        .hear(&[person.message("d", now(), "revoke", json!({"original_message_id": said.wamid()}))])
        .await?;

    let waiting = "select count(*), count(*) filter (where payload like '%mistake%'), count(*) filter (where payload like '%meant%'),
                          count(payload::jsonb #>> '{data,message,revoked_at}') from bustia.outbox";
    assert_eq!(system.sql(waiting).await?, "5|0|2|3");
    Ok(())
}

#[tokio::test]
async fn it_also_leaves_anothers_reaction_an_edit_that_came_alone_and_a_turn_from_before_a_merge() -> Outcome
{
    let (system, down) = (System::start().await?, Receiver::start()?);
    let (person, survivor) = (customer(1), customer(2));
    down.answer_with(500);
    let types = "message.updated,turn.ready";
    system.json(&["destinations", "add", "bot", &down.url, "--types", types, "--quiet-for", "0s"]).await?;
    let (said, in_group) = (
        person.text("a", now() - 9, "mistake one"),
        person.text("b", now() - 9, "mistake two").with("group_id", "group"),
    );
    system.hear(&[said.clone(), in_group.clone(), survivor.text("a", now() - 9, "hello")]).await?;
    system.shows("select count(*) from bustia.outbox where type = 'turn.ready'", "2").await?;
    let liking = json!({"message_id": in_group.wamid(), "emoji": "👍"});
    let reaction = customer(3).message("a", now() - 8, "reaction", liking).with("group_id", "group");
    system.hear(&[reaction, person.edit("c", now() - 8, &person.wamid("lost"), "mistake three")]).await?;
    let api = Api::start(&system).await?;
    let other_id = api.lead_of(&person).await?["id"].clone();
    assert_eq!(
        api.decide(&api.lead_of(&survivor).await?, "merge", json!({"other_id": other_id})).await?.0,
        200
    );
    let leaking = "select count(*) from bustia.outbox where payload like '%mistake%'";
    assert_eq!(system.sql(leaking).await?, "3");

    let revoke = |key: &str| {
        person.message(
            &format!("revoke {key}"),
            now(),
            "revoke",
            json!({"original_message_id": person.wamid(key)}),
        )
    };
    system.hear(&["a", "b", "lost"].map(revoke)).await?;
    assert_eq!(system.sql(leaking).await?, "0");
    Ok(())
}

#[tokio::test]
async fn a_file_that_is_copied_after_its_message_was_deleted_gives_no_event() -> Outcome {
    let (sender, person) = (Sender::start(&[]).await?, customer(1));
    let crm = sender.listener(&["media.stored"]).await?;
    let file = sender.graph.document(&person, "77", now(), File::of("scan"));
    let revoke = person.message("b", now(), "revoke", json!({"original_message_id": file.wamid()}));
    sender.meta.deliver(packed(&[file, revoke])).await?;
    sender.shows("select state from bustia.media", "stored").await?;
    assert_eq!(sender.event_types(&crm).await?, [""; 0]);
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
