use crate::testing::*;

const OPTED_OUT: &str =
    "select string_agg(right(phone, 1), '' order by phone) from bustia.leads where marketing_opt_out";

#[tokio::test]
async fn the_latest_choice_wins_whoever_made_it() -> Outcome {
    let system = System::start().await?;
    let (api, listener) = (Api::start(&system).await?, system.listener(&["lead.opt_out_changed"]).await?);
    system.hear(&[customer(1).text("a", T, "hello"), customer(1).preference(T + 1, "stop")]).await?;
    let lead = api.lead_of(&customer(1)).await?;

    let consented_at = chrono::Utc::now() - chrono::TimeDelta::seconds(5);
    api.patch(&lead, json!({"marketing_opt_out": false, "consented_at": consented_at})).await?;
    system.hear(&[customer(1).preference(T + 2, "stop")]).await?;
    system.json(&["replay", "--rewrite"]).await?;
    assert_eq!(system.sql(OPTED_OUT).await?, "", "a stop from before the CRM's choice");
    system
        .hear(&[customer(1).status("b", now(), "failed").with("errors", json!([{"code": 131_050}]))])
        .await?;
    assert_eq!(system.sql(OPTED_OUT).await?, "1");
    system.hear(&[customer(1).preference(now() + 400 * DAY, "resume")]).await?;
    assert_eq!(system.sql(OPTED_OUT).await?, "1", "a choice from the future");
    assert_eq!(system.event_types(&listener).await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_stop_word_or_button_counts_only_as_the_whole_answer() -> Outcome {
    let mut system = System::start().await?;
    let button = |payload| json!({"text": "No more offers", "payload": payload});
    system
        .hear(&[
            customer(1).text("a", T, " Stop! "),
            customer(2).text("a", T, "do not stop"),
            customer(3).message("a", T, "button", button("opt-out")),
            customer(4).message("a", T, "interactive", json!({"button_reply": {"id": "7", "title": "BAJA"}})),
            customer(5).echo("a", T, "stop"),
            customer(6).text("a", T, "stop").with("group_id", "g"),
            customer(7).text("a", T, "cancel"),
            customer(8).text("a", T, "Стоп"),
            customer(8).text("b", T + 1, "START"),
            customer(1).message(
                "b",
                T + 1,
                "interactive",
                json!({"button_reply": {"id": "start", "title": "Start"}}),
            ),
        ])
        .await?;
    assert_eq!(system.sql(OPTED_OUT).await?, "134");
    system.set("BUSTIA_STOP_WORDS", "enough, cancel");
    system.json(&["replay"]).await?;
    assert_eq!(system.sql(OPTED_OUT).await?, "1347");
    Ok(())
}

#[tokio::test]
async fn the_api_and_a_file_take_an_opt_out_and_a_file_lifts_none() -> Outcome {
    let system = System::start().await?;
    Api::start(&system)
        .await?
        .post("/v1/leads", json!({"phone": "34600000001", "marketing_opt_out": true}))
        .await?;
    system.hear(&[customer(2).preference(T, "stop")]).await?;
    let file = system.file(
        "leads.csv",
        "phone,Opt out\n+34600000002,no\n+34600000003,TRUE\n+34600000004,\n+34600000005,maybe\n",
    )?;
    let report = system.run(&["import", &file, "--json"]).await?.json()?;
    assert!(text(&report["problems"][0]["cause"]).contains("opt-out \"maybe\""), "{report}");
    assert_eq!(system.sql(OPTED_OUT).await?, "123");
    Ok(())
}

#[tokio::test]
async fn an_erased_person_is_added_again_only_with_their_consent() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    system.hear(&[1, 2].map(|number| customer(number).text("a", T, "hello"))).await?;
    system.json(&["erase", "--phone", "34600000001", "--yes"]).await?;
    let erased = json!({"phone": "34600000001"});
    assert_eq!(api.patch(&api.lead_of(&customer(2)).await?, erased.clone()).await?.0, 409);
    assert_eq!(api.post("/v1/leads", erased.clone()).await?.0, 409);
    assert_eq!(api.post("/v1/leads", json!({"phone": "34600000001", "consented_again": true})).await?.0, 201);
    assert_eq!(api.post("/v1/leads", erased).await?.0, 200);
    Ok(())
}

#[tokio::test]
async fn a_bare_false_lifts_only_what_the_business_set() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    let sync = async |number: u8, choice: bool| {
        let lead =
            json!({"phone": format!("+3460000000{number}"), "marketing_opt_out": choice, "status": "synced"});
        api.post("/v1/leads", lead).await
    };
    system.hear(&[customer(1).preference(T, "stop"), customer(4).preference(T, "stop")]).await?;
    sync(2, true).await?;
    for number in 1..=4 {
        sync(number, false).await?;
    }
    // Meta was slow to deliver this one.
    system.hear(&[customer(3).preference(T, "stop")]).await?;
    system.sql("update bustia.leads set marketing_opt_out = false").await?;
    assert_eq!(system.sql(OPTED_OUT).await?, "134");
    assert_eq!(system.sql("select distinct status from bustia.leads").await?, "synced");

    let consent = |at: i64, phone| {
        format!("update bustia.leads set consented_at = to_timestamp({at}) where phone = '{phone}'")
    };
    system.sql(&consent(T - 1, "34600000001")).await?;
    system.sql(&consent(T + 5, "34600000003")).await?;
    assert!(system.sql(&consent(now() + DAY, "34600000001")).await.is_err());
    let lead = api.lead_of(&customer(4)).await?;
    assert_eq!(api.patch(&lead, json!({"consented_at": "2100-01-01T00:00:00Z"})).await?.0, 422);
    api.patch(&lead, json!({"consented_at": chrono::Utc::now()})).await?;
    system.json(&["replay", "--rewrite"]).await?;
    assert_eq!(system.sql(OPTED_OUT).await?, "1");
    Ok(())
}

#[tokio::test]
async fn a_stop_outlives_an_erasure_until_they_resume() -> Outcome {
    let system = System::start().await?;
    system.hear(&[1, 2].map(|number| customer(number).text("a", T, "hello"))).await?;
    system.hear(&[customer(1).preference(T, "stop")]).await?;
    for phone in ["+34600000001", "+34600000002"] {
        system.json(&["erase", "--phone", phone, "--yes"]).await?;
    }
    system.hear(&[1, 2].map(|number| customer(number).text("b", now() + 1, "me again"))).await?;
    assert_eq!(system.sql(OPTED_OUT).await?, "1");
    system.hear(&[customer(1).preference(now() + 2, "resume")]).await?;
    system.hear(&[customer(1).text("c", now() + 3, "thanks")]).await?;
    assert_eq!(system.sql(OPTED_OUT).await?, "");
    Ok(())
}
