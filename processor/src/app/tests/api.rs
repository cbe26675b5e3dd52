use crate::testing::*;

#[tokio::test]
async fn every_route_needs_the_token_and_serve_needs_one_to_start() -> Outcome {
    let mut stack = Stack::start().await?;
    let Api(serve) = Api::start(&stack).await?;
    for path in
        ["/", "/lookup?q=1", "/raw?wamid=a", "/dead-letters", "/openapi.json", "/v1/leads/1", "/%761/leads/1"]
    {
        let request = || bustia_devkit::http().get(serve.url(path));
        for request in [
            request(),
            request().bearer_auth("wrong"),
            request().header("cookie", "bustia_session=99999999999.00"),
        ] {
            assert_eq!(request.send().await?.status(), 401, "{path}");
        }
    }
    let refusal = bustia_devkit::http().post(serve.url("/v1/leads")).send().await?;
    assert_eq!(refusal.headers()["content-type"], "application/problem+json");

    stack.set("BUSTIA_API_TOKEN", "");
    let refused = stack.run(&["serve"]).await?;
    assert!(refused.code == Some(2) && refused.stderr.contains("BUSTIA_API_TOKEN"), "{refused:?}");
    Ok(())
}

#[tokio::test]
async fn a_session_cookie_reads_and_cannot_post() -> Outcome {
    let stack = Stack::start().await?;
    let Api(serve) = Api::start(&stack).await?;
    let browser = bustia_devkit::http();
    let login = browser.post(serve.url("/login")).form(&[("token", API_TOKEN)]).send().await?;
    let cookie = login.headers()["set-cookie"].to_str()?.split(';').next().unwrap();

    let read = browser.get(serve.url("/openapi.json")).header("cookie", cookie);
    let write =
        browser.post(serve.url("/v1/leads")).header("cookie", cookie).json(&json!({"phone": "+34612345678"}));
    assert_eq!([read.send().await?.status(), write.send().await?.status()], [200, 401]);
    assert_eq!(stack.sql("select count(*) from bustia.leads").await?, "0");
    Ok(())
}

#[tokio::test]
async fn a_lead_from_a_form_is_matched_when_it_writes_and_found_through_a_merge() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    system.hear(&[Person::user("ES.77").text("a", T, "no number yet")]).await?;
    let (_, absorbed) = api.get("/v1/users/ES.77/lead").await?;

    let form =
        json!({"phone": "612 34 56 78", "region": "ES", "external_id": "crm-1", "name": "From the form"});
    let (status, lead) = api.post("/v1/leads", form).await?;
    assert_eq!((status, text(&lead["phone"]), text(&lead["source"])), (201, "34612345678", "api"));
    assert_eq!(api.post("/v1/leads", json!({"phone": "+34612345678", "status": "won"})).await?.0, 200);
    assert_eq!(api.post("/v1/leads", json!({"phone": "+34699999999", "external_id": "crm-1"})).await?.0, 409);
    assert_eq!(api.post("/v1/leads", json!({"phone": "call me"})).await?.0, 422);
    assert_eq!(api.post("/v1/leads", json!({"name": "x".repeat(300_000)})).await?.0, 413);

    let both = Person::phone("34612345678").with_user_id("ES.77").named("Profile name");
    system.hear(&[both.text("b", T + 60, "now with a number")]).await?;
    let by_old_id = format!("/v1/leads/{}", absorbed["id"]);
    for path in ["/v1/phones/+34%20612%20345%20678/lead", "/v1/users/ES.77/lead", &by_old_id] {
        let (_, found) = api.get(path).await?;
        assert_eq!((&found["id"], &found["merged_ids"]), (&lead["id"], &json!([absorbed["id"]])), "{path}");
        assert_eq!((text(&found["name"]), text(&found["status"])), ("From the form", "won"));
        assert_eq!(found["window_closes_at"], "2026-06-02T00:01:00Z");
    }
    assert_eq!(api.get("/v1/phones/34699999999/lead").await?.0, 404);
    Ok(())
}

#[tokio::test]
async fn paging_gives_each_message_once_though_they_share_a_second_and_more_arrive() -> Outcome {
    let system = System::start().await?;
    let (api, person) = (Api::start(&system).await?, customer(1));
    let sent: Vec<_> =
        (0..25).map(|number| person.text(&number.to_string(), T + number / 10, "hi")).collect();
    system.hear(&sent).await?;

    let first_page =
        format!("/v1/leads/{}/messages?limit=4", system.sql("select id from bustia.leads").await?);
    let (mut path, mut seen) = (first_page.clone(), Vec::new());
    loop {
        let (_, page) = api.get(&path).await?;
        seen.extend(
            page["messages"].as_array().unwrap().iter().map(|message| text(&message["wamid"]).to_owned()),
        );
        let Some(cursor) = page["next_cursor"].as_str() else { break };
        path = format!("{first_page}&cursor={cursor}");
        system.hear(&[person.text(cursor, T + DAY, "a newer one")]).await?;
    }
    let newest_first =
        "select wamid from bustia.messages where body = 'hi' order by occurred_at desc, received_at desc";
    assert_eq!(seen.join("\n"), system.sql(newest_first).await?);
    itertools::assert_equal(&seen, sent.iter().rev().map(Item::wamid));
    Ok(())
}

#[tokio::test]
async fn a_recorded_message_keeps_the_statuses_that_came_first() -> Outcome {
    let system = System::start().await?;
    let (api, person) = (Api::start(&system).await?, customer(1));
    let question = person.text("question", T, "Has it shipped?");
    system.hear(&[question.clone(), person.status("answer", T + 9, "read")]).await?;

    let content = json!({"type": "text", "text": {"body": "It has"}});
    let sent = |wamid: &str| json!({"wamid": wamid, "recipient": "34600000001", "content": content});
    assert_eq!(api.post("/v1/messages", sent(&person.wamid("answer"))).await?.0, 201);
    assert_eq!(api.post("/v1/messages", sent(&person.wamid("answer"))).await?.0, 200);
    assert_eq!(api.post("/v1/messages", sent(question.wamid())).await?.0, 409);

    let (_, message) = api.get(&format!("/v1/messages/{}", escaped(&person.wamid("answer")))).await?;
    let shown = ["body", "status", "read_at"].map(|member| text(&message[member]));
    assert_eq!(shown, ["It has", "read", "2026-06-01T00:00:09Z"]);
    assert_eq!(system.sql("select count(*), count(distinct lead_id) from bustia.activities").await?, "2|1");
    Ok(())
}

#[tokio::test]
async fn a_value_that_cannot_be_read_is_answered_with_what_it_takes() -> Outcome {
    let sender = Sender::start(&[]).await?;
    let (api, day) = (&sender.api, "2026-06-01");
    for (name, (status, problem)) in [
        ("consented_at", api.post("/v1/leads", json!({"consented_at": day})).await?),
        ("consented_at", api.patch(&json!({"id": 1}), json!({"consented_at": day})).await?),
        ("expires_at", sender.caller.post("key", &json!({"expires_at": day})).await?),
        ("sent_at", api.post("/v1/messages", json!({"sent_at": day})).await?),
        ("position", api.get("/v1/messages/wamid.1/media?position=70000").await?),
    ] {
        assert!(
            status == 400 && text(&problem["detail"]).contains(&format!("{name}: it takes")),
            "{problem}"
        );
    }
    Ok(())
}
