use crate::testing::*;

const HOURS: &str =
    "select extract(epoch from window_closes_at - '2026-06-01Z')::int / 3600 from bustia.conversations";

#[tokio::test]
async fn the_window_opens_for_a_message_or_a_call_and_not_for_a_group_a_notice_or_history() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    system
        .hear(&[
            person.text("a", T, "hello"),
            person.text("b", T + DAY, "to all").with("group_id", "g"),
            person.message("c", T + DAY, "system", json!({"type": "customer_identity_changed"})),
            person.history(&[person.text("d", T + DAY, "synced")]),
            person.echo("e", T + 2 * DAY, "anyone?"),
        ])
        .await?;
    assert_eq!(system.sql(HOURS).await?, "24");

    let call = |status, at| {
        let status = json!({"id": "wacid.1", "type": "call", "status": status, "timestamp": at, "recipient_id": person.phone});
        Item { field: "calls", list: Some("statuses"), json: status, contact: None }
    };
    system.hear(&[call("ACCEPTED", T + 3 * DAY), call("REJECTED", T + 4 * DAY)]).await?;
    assert_eq!(system.sql(HOURS).await?, "96");
    let lead = Api::start(&system).await?.lead_of(&person).await?;
    assert_eq!(
        [&lead["window_closes_at"], &lead["conversations"][0]["window_closes_at"]],
        ["2026-06-05T00:00:00Z"; 2]
    );
    assert_eq!(lead["conversations"][0]["last_wamid"], person.wamid("e"));

    system.json(&["erase", "--phone", "34600000001", "--yes"]).await?;
    assert_eq!(system.sql(HOURS).await?, "");
    Ok(())
}

#[tokio::test]
async fn a_time_in_the_future_wins_nothing() -> Outcome {
    let (system, person, future) = (System::start().await?, customer(1), now() + 400 * DAY);
    let hello = person.named("True").text("a", T, "hello");
    let edits = [
        person.named("False").edit("b", future, hello.wamid(), "false"),
        person.edit("c", T + 1, hello.wamid(), "true"),
    ];
    system.hear(&[&[hello, person.text("d", future, "early")], edits.as_slice()].concat()).await?;
    let shown = "select name, (select body from bustia.messages where edited_at is not null), window_closes_at <= now() + '1 day'
                 from bustia.leads join bustia.conversations on lead_id = id";
    assert_eq!(system.sql(shown).await?, "True|true|t");
    Ok(())
}

#[tokio::test]
async fn a_stranger_cannot_edit_or_revoke_a_message_nor_cause_its_event() -> Outcome {
    let system = System::start().await?;
    let (listener, hello, reply) = (
        system.listener(&["message.updated"]).await?,
        customer(1).text("a", T, "hello"),
        customer(1).echo("b", T, "hi"),
    );
    system
        .hear(&[
            hello.clone(),
            reply.clone(),
            customer(2).edit("c", T + 1, hello.wamid(), "forged"),
            customer(2).message("d", T + 1, "revoke", json!({"original_message_id": hello.wamid()})),
            customer(1).edit("e", T + 1, reply.wamid(), "forged"),
        ])
        .await?;
    let texts = "select body, edited_at, revoked_at from bustia.messages where type = 'text' order by 1";
    assert_eq!(system.sql(texts).await?, "hello||\nhi||");
    assert_eq!(system.event_types(&listener).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn what_decides_identity_does_not_grow_with_every_message() -> Outcome {
    let system = System::start().await?;
    for person in [customer(1), customer(2).with_user_id("ES.2")] {
        for round in 0..3 {
            let texts: Vec<_> =
                (0..100).map(|n| person.text(&format!("{round} {n}"), T + 60 * n + round, "hi")).collect();
            system.meta.deliver(webhook(&texts)).await?;
            system.drained().await?;
        }
    }
    assert_eq!(
        system
            .sql("select (select count(*) from bustia.links), count(*) from bustia.phone_sightings")
            .await?,
        "1|1"
    );
    Ok(())
}
