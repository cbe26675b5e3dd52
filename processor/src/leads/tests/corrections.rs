use crate::testing::*;

#[tokio::test]
async fn a_mistyped_phone_leaves_with_the_stranger_who_answered_it() -> Outcome {
    let system = System::start().await?;
    let (api, stranger, real) = (Api::start(&system).await?, customer(1).with_user_id("ES.1"), customer(2));
    let (_, lead) = api.post("/v1/leads", json!({"phone": "34600000001", "external_id": "crm-1"})).await?;
    system
        .hear(&[stranger.named("Stranger").text("a", now(), "wrong"), real.text("a", now(), "right")])
        .await?;
    let listener = system.listener(&["lead.created", "lead.merged", "lead.split"]).await?;

    let (status, changed) = api.patch(&lead, json!({"phone": "600 00 00 02", "region": "ES"})).await?;
    assert_eq!((status, &changed["id"], &changed["name"]), (200, &lead["id"], &Value::Null));
    system.json(&["replay", "--rewrite"]).await?;
    system.hear(&[stranger.text("b", now() + 1, "again")]).await?;
    assert_eq!(system.sql(OWNERS).await?, "34600000001||wrong again\n34600000002|crm-1|right");
    assert_eq!(system.event_types(&listener).await?, ["lead.created", "lead.merged", "lead.split"]);
    Ok(())
}

#[tokio::test]
async fn a_lead_that_came_from_whatsapp_keeps_its_history_and_can_be_corrected_back() -> Outcome {
    let system = System::start().await?;
    let (api, first) = (Api::start(&system).await?, customer(1).with_user_id("ES.1"));
    system.hear(&[first.text("a", T, "mine")]).await?;
    let lead = api.lead_of(&first).await?;
    for phone in ["34600000002", "34600000001", "34600000003"] {
        assert_eq!(api.patch(&lead, json!({"phone": phone})).await?.1["phone"], phone);
    }
    for freed in ["34600000001", "34600000002"] {
        assert_eq!(api.get(&format!("/v1/phones/{freed}/lead")).await?.0, 404, "{freed}");
    }
    system
        .hear(&[
            customer(1).with_user_id("ES.2").text("b", T + 9, "stranger"),
            customer(3).text("a", T + 9, "moved"),
        ])
        .await?;
    system.json(&["replay", "--rewrite"]).await?;
    assert_eq!(system.sql(OWNERS).await?, "34600000001||stranger\n34600000003||mine moved");
    Ok(())
}

#[tokio::test]
async fn a_change_sets_and_clears_fields_and_takes_nothing_from_another_crm_lead() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    system.hear(&[customer(1).named("Profile").text("a", T, "hello")]).await?;
    api.post("/v1/leads", json!({"phone": "34600000002", "external_id": "other"})).await?;
    let lead = api.lead_of(&customer(1)).await?;
    let shown = |(_, lead): (u16, Value)| json!([lead["name"], lead["status"], lead["external_id"]]);

    let set = api.patch(&lead, json!({"name": "Set", "status": "won", "external_id": "own"})).await?;
    assert_eq!(shown(set), json!(["Set", "won", "own"]));
    for taken in [json!({"phone": "34600000002", "status": "lost"}), json!({"external_id": "other"})] {
        assert_eq!(api.patch(&lead, taken).await?.0, 409);
    }
    assert_eq!(
        shown(api.patch(&lead, json!({"name": null, "external_id": null})).await?),
        json!(["Profile", "won", null])
    );
    assert_eq!(api.patch(&lead, json!({"phone": "call me"})).await?.0, 422);
    assert_eq!(api.patch(&json!({"id": 1}), json!({})).await?.0, 404);
    Ok(())
}

#[tokio::test]
async fn sql_corrects_a_phone_and_is_refused_what_it_could_only_half_do() -> Outcome {
    let system = System::start().await?;
    system.hear(&[1, 2].map(|number| customer(number).text("a", T, "first"))).await?;
    system.sql("update bustia.leads set external_id = right(phone, 1);
                create role crm_that_corrects; grant usage on schema bustia to crm_that_corrects; grant select, update, delete on bustia.leads to crm_that_corrects").await?;
    let as_crm = async |statement| {
        system.sql(&format!("set role crm_that_corrects; {statement} where external_id = '1'")).await
    };
    for (statement, remedy) in [
        ("update bustia.leads set phone = '+34 600000002'", "merge"),
        ("update bustia.leads set merged_into = id", "merge"),
        ("delete from bustia.leads", "erase --lead"),
    ] {
        let refusal = format!("{:#}", as_crm(statement).await.unwrap_err());
        assert!(refusal.contains(&format!("`bustia-processor {remedy}")), "{refusal}");
    }

    as_crm("update bustia.leads set phone = '+34 600 00 00 03'").await?;
    system.shows("select phone, pinned from bustia.leads where external_id = '1'", "34600000003|{}").await?;
    system.hear(&[customer(1).text("b", T + 9, "stranger"), customer(3).text("b", T + 9, "moved")]).await?;
    assert_eq!(
        system.sql(OWNERS).await?,
        "34600000001||stranger\n34600000002|2|first\n34600000003|1|first moved"
    );
    Ok(())
}

#[tokio::test]
async fn a_number_that_meta_uses_is_accepted_though_no_plan_has_it() -> Outcome {
    let system = System::start().await?;
    let (api, odd) = (Api::start(&system).await?, json!({"phone": "+3412345"}));
    assert_eq!(api.post("/v1/leads", odd.clone()).await?.0, 422);
    system.hear(&["3412345", "3412346"].map(|phone| Person::phone(phone).status("a", T, "sent"))).await?;
    assert_eq!(api.post("/v1/leads", odd).await?.0, 201);
    let file = system.file("odd.csv", "phone\n3412346\n3412347\n")?;
    let report = system.run(&["import", &file, "--json"]).await?.json()?;
    assert_eq!([&report["new"], &report["invalid"]], [1, 1]);
    Ok(())
}

#[tokio::test]
async fn a_second_external_id_for_one_phone_is_refused() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    for (id, status) in [("first", 201), ("second", 409), ("first", 200)] {
        assert_eq!(
            api.post("/v1/leads", json!({"phone": "+34600000001", "external_id": id})).await?.0,
            status
        );
    }
    Ok(())
}
