use crate::testing::*;

#[tokio::test]
async fn a_split_gives_back_the_id_the_fields_and_the_messages_for_good() -> Outcome {
    let system = System::start().await?;
    let (api, listener) =
        (Api::start(&system).await?, system.listener(&["lead.merged", "lead.split"]).await?);
    let people = [1, 2, 3].map(|number| customer(number).with_user_id(&format!("ES.{number}")));
    system
        .hear(
            &[("one", 0), ("two", 1), ("three", 2)]
                .map(|(body, n)| people[n].named(body).text("a", T + n as i64, body)),
        )
        .await?;
    let (one, two, three) =
        tokio::try_join!(api.lead_of(&people[0]), api.lead_of(&people[1]), api.lead_of(&people[2]))?;
    api.patch(
        &two,
        json!({"name": "Set", "status": "won", "external_id": "crm-2", "marketing_opt_out": true}),
    )
    .await?;
    api.decide(&two, "merge", json!({"other_id": three["id"]})).await?;
    let rows = "select id, phone, name, status, external_id, merged_into, marketing_opt_out, pinned, created_at from bustia.leads order by 1";
    let before = system.sql(rows).await?;

    let (_, merged) = api.decide(&one, "merge", json!({"other_id": two["id"]})).await?;
    assert_eq!(
        json!([merged["id"], merged["name"], merged["status"], merged["marketing_opt_out"]]),
        json!([one["id"], "Set", "won", true])
    );
    assert_eq!(system.sql(OWNERS).await?, "34600000003||one two three");
    let (status, revived) = api.decide(&one, "split", json!({"merged_id": two["id"]})).await?;
    assert_eq!((status, &revived["id"], &revived["merged_ids"]), (200, &two["id"], &json!([three["id"]])));
    assert_eq!(system.sql(rows).await?, before);

    system.hear(&[customer(1).with_user_id("ES.2").status("b", T + 9, "sent")]).await?;
    system.json(&["replay", "--rewrite"]).await?;
    assert_eq!(system.sql(OWNERS).await?, "34600000001||one\n34600000003|crm-2|two three");
    assert_eq!(api.decide(&one, "split", json!({"merged_id": two["id"]})).await?.0, 409);

    assert_eq!(system.event_types(&listener).await?, ["lead.merged", "lead.merged", "lead.split"]);
    let of_one = |member| {
        listener
            .events()
            .iter()
            .filter(|event| event["data"]["lead"]["id"] == one["id"])
            .any(|event| event["data"][member] == "crm-2")
    };
    assert!(of_one("merged_external_id") && of_one("split_external_id"));
    Ok(())
}

#[tokio::test]
async fn the_commands_split_off_one_identity_and_merge_it_back() -> Outcome {
    let (system, both) = (System::start().await?, customer(1).with_user_id("ES.1"));
    system.hear(&[both.text("a", T, "by id"), customer(1).text("b", T + 1, "by phone")]).await?;
    let id = system.sql("select id from bustia.leads").await?;

    let new = system.json(&["split", &id, "--phone", "+34600000001"]).await?["id"].to_string();
    system.hear(&[both.text("c", T + 2, "again")]).await?;
    assert_eq!(system.sql(OWNERS).await?, "34600000001||by phone\n||by id again");
    let refused = system.run(&["split", &id, "--user-id", "ES.1"]).await?;
    assert!(refused.code == Some(1) && refused.stderr.contains("no phone and no user id"), "{refused:?}");

    assert_eq!(system.json(&["merge", &new, &id]).await?["id"].to_string(), new);
    assert_eq!(system.sql(OWNERS).await?, "34600000001||by id by phone again");
    Ok(())
}

#[tokio::test]
async fn erasing_either_holder_of_a_recycled_number_leaves_the_other_whole_and_apart() -> Outcome {
    let system = System::start().await?;
    for number in [1, 2] {
        let holder = |turn| customer(number).with_user_id(&format!("ES.{number}{turn}"));
        let late = holder(1).status("late", T + 91 * DAY, "read");
        system
            .hear(&[holder(2).text("b", T + 90 * DAY, "heir"), holder(1).text("a", T, "first"), late])
            .await?;
    }
    assert_eq!(system.sql(OWNERS).await?, "34600000001||heir\n34600000002||heir\n||first\n||first");
    for (flag, whom) in [("--user-id", "ES.11"), ("--phone", "34600000002"), ("--phone", "34600000002")] {
        system.json(&["erase", flag, whom, "--yes"]).await?;
    }
    system.hear(&[customer(2).text("c", now() + 1, "third")]).await?;
    system.json(&["replay", "--rewrite"]).await?;
    assert_eq!(system.sql(OWNERS).await?, "34600000001||heir\n34600000002||third\n||first");
    let dump = system.backup().await?;
    assert!(!dump.contains("ES.11") && !dump.contains("ES.22"));
    Ok(())
}
