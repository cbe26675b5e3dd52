use crate::testing::*;

/// Every page of a list, whose path already has a query.
async fn all(api: &Api, path: &str, list: &str) -> anyhow::Result<Vec<Value>> {
    let (mut rows, mut cursor) = (Vec::new(), String::new());
    loop {
        let (status, page) = api.get(&format!("{path}{cursor}")).await?;
        anyhow::ensure!(status == 200, "{page}");
        rows.extend(page[list].as_array().unwrap().clone());
        let Some(next) = page["next_cursor"].as_str() else { return Ok(rows) };
        cursor = format!("&cursor={next}");
    }
}

fn each<'a>(rows: &'a [Value], pointer: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row.pointer(pointer).and_then(Value::as_str).unwrap_or("-")).collect()
}

#[tokio::test]
async fn the_inbox_and_a_history_are_paged_and_narrowed() -> Outcome {
    let system = System::start().await?;
    let (api, first) = (Api::start(&system).await?, customer(1).text("a", T, "first"));
    for item in [
        first.clone(),
        customer(2).text("a", T, "tie"),
        customer(3).text("a", T, "tie too"),
        customer(1).edit("b", T + 1, first.wamid(), "edited"),
    ] {
        system.hear(&[item]).await?;
    }
    let elsewhere = String::from_utf8(webhook([&customer(1).text("c", T + 5, "elsewhere")]).into())?;
    system.meta.deliver(elsewhere.replace("100200300400500", "7").into()).await?;
    system.drained().await?;

    let inbox = all(&api, "/v1/conversations?limit=1", "conversations").await?;
    assert_eq!(each(&inbox, "/last_message/body"), ["elsewhere", "tie too", "tie", "edited"]);
    let narrowed = all(&api, "/v1/conversations?phone_number_id=7", "conversations").await?;
    assert_eq!(each(&narrowed, "/lead/phone"), ["34600000001"]);

    let history = format!("/v1/leads/{}/messages?limit=1", inbox[0]["lead"]["id"]);
    assert_eq!(each(&all(&api, &history, "messages").await?, "/type"), ["text", "edit", "text"]);
    let plain =
        all(&api, &format!("{history}&amendments=false&phone_number_id=100200300400500"), "messages").await?;
    assert_eq!(each(&plain, "/body"), ["edited"]);
    Ok(())
}

#[tokio::test]
async fn polling_misses_no_change_that_commits_late() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    system.hear(&[customer(1).text("a", T, "hello"), customer(2).text("a", T, "hello")]).await?;
    let poll =
        async |since: &str| all(&api, &format!("/v1/leads?limit=1&updated_since={since}"), "leads").await;

    let slow = system.client().await?;
    slow.batch_execute("begin; update bustia.leads set status = 'slow' where phone = '34600000001'").await?;
    system.sql("update bustia.leads set status = 'quick' where phone = '34600000002'").await?;
    let before = poll("2000-01-01T00:00:00Z").await?;
    slow.batch_execute("commit").await?;
    let after = poll(each(&before, "/updated_at").last().unwrap_or(&"2000-01-01T00:00:00Z")).await?;
    assert_eq!(each(&after, "/status"), ["slow", "quick"]);
    Ok(())
}

#[tokio::test]
async fn a_crm_exports_and_erases_and_its_poll_shows_merged_and_erased_leads() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    system.hear(&[1, 2, 3].map(|number| customer(number).text("a", T, "private"))).await?;
    let [kept, absorbed, erased] = [
        api.lead_of(&customer(1)).await?,
        api.lead_of(&customer(2)).await?,
        api.lead_of(&customer(3)).await?,
    ];
    api.patch(&absorbed, json!({"external_id": "crm-2"})).await?;
    api.decide(&kept, "merge", json!({"other_id": absorbed["id"]})).await?;
    assert_eq!(all(&api, "/v1/leads?external_id=crm-2", "leads").await?[0]["id"], kept["id"]);

    let export = format!("/v1/leads/{}/export", erased["id"]);
    assert_eq!(api.get(&export).await?.1["messages"][0]["body"], "private");
    let (status, report) = api.decide(&erased, "erase", json!({})).await?;
    assert_eq!(
        (status, &report["rows"]["messages"], &report["stream"]["overwritten"]),
        (200, &json!(1), &json!(1))
    );
    assert_eq!([api.get(&export).await?.0, api.decide(&erased, "erase", json!({})).await?.0], [404, 200]);

    let polled = all(&api, "/v1/leads?limit=2", "leads").await?;
    let listed = |lead: &Value| polled.iter().find(|row| row["id"] == lead["id"]).unwrap();
    assert_eq!(listed(&absorbed)["merged_into"], kept["id"]);
    assert!(
        listed(&erased)["erased_at"].is_string()
            && listed(&erased)["phone"].is_null()
            && listed(&kept)["erased_at"].is_null()
    );
    Ok(())
}
