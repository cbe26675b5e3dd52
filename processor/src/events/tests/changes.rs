//! Events that come from no message: changes to a lead, files and notices.

use bustia_devkit::graph::{File, Graph};

use crate::testing::*;

#[tokio::test]
async fn a_lead_is_updated_by_sql_the_api_or_a_new_name_and_not_by_a_message_or_an_import() -> Outcome {
    let system = System::start().await?;
    let (api, listener) = (Api::start(&system).await?, system.listener(&["lead.updated"]).await?);
    let told = async || {
        system.event_types(&listener).await?;
        let shown = |event: &Value| {
            ["name", "status"].map(|member| event["data"]["lead"][member].as_str().unwrap_or("-")).join(" ")
        };
        anyhow::Ok(listener.events().iter().map(shown).collect::<Vec<_>>())
    };
    let person = customer(1).named("Shop");
    system.hear(&[person.text("a", T, "hello")]).await?;
    system.hear(&[person.text("b", T + 1, "again")]).await?;
    api.post("/v1/leads", json!({"phone": "+34600000002", "name": "Form"})).await?;
    let file = system.file("leads.csv", "phone,id\n+34600000001,crm-1\n")?;
    system.json(&["import", &file]).await?;
    assert_eq!(told().await?, [""; 0]);

    system.hear(&[customer(1).named("Bakery").text("c", T + 2, "renamed")]).await?;
    told().await?;
    let as_crm = "create role crm_that_renames; grant usage on schema bustia to crm_that_renames; grant select, update on bustia.leads to crm_that_renames; set role crm_that_renames";
    system.sql(&format!("{as_crm}; update bustia.leads set status = 'won' where name = 'Bakery'")).await?;
    told().await?;
    api.post("/v1/leads", json!({"phone": "+34600000002", "status": "lost"})).await?;
    assert_eq!(told().await?, ["Bakery new", "Bakery won", "Form lost"]);
    Ok(())
}

#[tokio::test]
async fn a_file_is_announced_when_it_is_stored_or_given_up_and_the_api_tells_its_state() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    stack.set("BUSTIA_MEDIA_MAX_BYTES", "1MB");
    let system = System::on(stack).await?;
    let (api, listener) =
        (Api::start(&system).await?, system.listener(&["media.stored", "media.failed"]).await?);
    let typed = |id, mime_type, file| {
        graph.document(&customer(1), id, T, file).with("document", json!({"id": id, "mime_type": mime_type}))
    };
    let files = [
        typed("voice", "audio/ogg; codecs=opus", File::of("sound")),
        typed("drawing", "image/svg+xml", File::of("<svg/>")),
        typed("large", "image/png", File::of(vec![0; 1_000_001])),
        typed("slow", "image/png", File { corrupted: 9, ..File::of("later") }),
    ];
    system.hear(&files).await?;
    system.shows("select count(*) from bustia.media where state <> 'pending'", "3").await?;
    assert_eq!(system.event_types(&listener).await?, ["media.failed", "media.stored", "media.stored"]);
    let failed = listener.events().into_iter().find(|event| event["type"] == "media.failed").unwrap();
    assert_eq!(
        [&failed["data"]["message"]["wamid"], &failed["data"]["media"]["state"]],
        [files[2].wamid(), "failed"]
    );

    let mut answers = Vec::new();
    for wamid in files.iter().map(Item::wamid).chain(["unknown"]) {
        let answer = api.fetch(&format!("/v1/messages/{}/media", escaped(wamid))).await?;
        answers.push(format!("{} {}", answer.status().as_u16(), answer.headers()["content-type"].to_str()?));
    }
    let refusals = ["410", "409", "404"].map(|status| format!("{status} application/problem+json"));
    assert_eq!(answers[..2], ["200 audio/ogg", "200 application/octet-stream"]);
    assert_eq!(answers[2..], refusals);
    let (_, page) = api.get(&format!("/v1/leads/{}/messages?limit=1", failed["data"]["lead"]["id"])).await?;
    assert_eq!(page["messages"][0]["media"]["state"], "pending");
    Ok(())
}

#[tokio::test]
async fn a_notice_is_announced_once() -> Outcome {
    let system = System::start().await?;
    let listener = system.listener(&["notice.received"]).await?;
    let notice = Item::notice(
        "message_template_status_update",
        json!({"event": "APPROVED", "message_template_name": "offer"}),
    );
    system.meta.deliver(webhook([&notice])).await?;
    system.meta.deliver(webhook([&notice, &customer(1).text("a", T, "hello")])).await?;
    system.drained().await?;
    assert_eq!(system.event_types(&listener).await?, ["notice.received"]);
    assert_eq!(listener.events()[0]["data"]["notice"]["payload"], notice.json);
    Ok(())
}

#[tokio::test]
async fn a_lead_keeps_its_first_and_its_latest_ad_and_an_update_names_what_changed() -> Outcome {
    let system = System::start().await?;
    let listener = system.listener(&["lead.updated"]).await?;
    for (ad, at) in [("second", T + 2), ("third", T + 3), ("first", T + 1)] {
        let referral = json!({"source_id": ad, "ctwa_clid": format!("{ad} click")});
        system.hear(&[customer(1).text(ad, at, "hi").with("referral", referral)]).await?;
        system.event_types(&listener).await?;
    }
    let ads = "select ad_id, last_ad_id, last_ctwa_clid, last_ad_at::time from bustia.leads";
    assert_eq!(system.sql(ads).await?, "first|third|third click|00:00:03");
    let changed: Vec<_> = listener.events().iter().map(|event| event["data"]["changed"].clone()).collect();
    assert_eq!(
        changed,
        [json!(["last_ad_at", "last_ad_id", "last_ctwa_clid"]), json!(["ad_id", "ctwa_clid"])]
    );
    Ok(())
}
