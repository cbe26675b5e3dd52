use crate::testing::*;

const HANDLERS: &str = "select bustia.handled_by(lead_id, phone_number_id) from bustia.conversations";

fn announced(listener: &Receiver) -> Vec<String> {
    listener
        .events()
        .iter()
        .map(|event| text(&event["data"]["conversation"]["handled_by"]).to_owned())
        .collect()
}

#[tokio::test]
async fn staff_have_a_conversation_from_their_reply_until_they_are_silent_for_a_day() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let listener = system.listener(&["conversation.updated"]).await?;
    system.hear(&[person.text("a", now(), "hello"), person.echo("old", now() - 90_000, "yesterday")]).await?;
    assert_eq!(system.sql(HANDLERS).await?, "bot");

    system.hear(&[person.echo("b", now(), "a reply")]).await?;
    system.hear(&[person.echo("c", now(), "another")]).await?;
    assert_eq!(system.sql(HANDLERS).await?, "human");

    system.sql("update bustia.handovers set lapses_at = now()").await?;
    assert_eq!(system.sql(HANDLERS).await?, "bot");
    system.hear(&[person.text("d", now(), "anyone?")]).await?;
    wait::holds("both events", async || Ok(announced(&listener) == ["human", "bot"])).await
}

#[tokio::test]
async fn a_handover_by_the_api_does_not_lapse_and_a_replay_does_not_undo_a_hand_back() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let (api, listener) = (Api::start(&system).await?, system.listener(&["conversation.updated"]).await?);
    system.hear(&[person.text("a", now(), "hello")]).await?;
    let lead = api.lead_of(&person).await?;

    assert_eq!(api.hand_over(&lead, "human").await?.1["handled_by"], "human");
    system.hear(&[person.echo("b", now(), "a reply")]).await?;
    assert_eq!(system.sql("select count(lapses_at) from bustia.handovers").await?, "0");
    assert_eq!(api.hand_over(&lead, "robot").await?.0, 400);
    assert_eq!(api.hand_over(&json!({"id": 1}), "bot").await?.0, 404);

    api.hand_over(&lead, "bot").await?;
    system.json(&["replay"]).await?;
    assert_eq!(api.lead_of(&person).await?["conversations"][0]["handled_by"], "bot");
    system.event_types(&listener).await?;
    assert_eq!(announced(&listener), ["human", "bot"]);

    system.json(&["erase", "--phone", "+34600000001", "--yes"]).await?;
    system.shows("select count(*) from bustia.handovers", "0").await
}
