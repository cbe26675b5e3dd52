use bustia_devkit::caller::{self, Caller, template, to};
use bustia_devkit::graph::{Fate, Graph};
use futures_util::future::try_join_all;

use crate::testing::*;

const OUTBOUND: &str = "select body, status, callback_data, lead_id is not null from bustia.messages where direction = 'outbound' order by body";

#[tokio::test]
async fn a_reply_goes_once_for_its_key_and_shows_with_its_ticks() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.hear(&[customer(1).text("a", now(), "hello")]).await?;
    let (listener, lead) =
        (sender.listener(&["message.sent"]).await?, sender.api.lead_of(&customer(1)).await?);
    let mut reply = json!({"lead_id": lead["id"], "content": caller::text("hi")});
    reply["content"]["biz_opaque_callback_data"] = "mine".into();

    let (id, again) = tokio::try_join!(sender.caller.send("key", &reply), sender.caller.send("key", &reply))?;
    let send = sender.reaches(&id, "accepted").await?;
    assert_eq!((&again, &sender.caller.send("key", &reply).await?), (&id, &id));
    reply["content"]["text"]["body"] = "something else".into();
    assert_eq!(sender.caller.post("key", &reply).await?.0, 409);

    sender.shows(OUTBOUND, "hi|delivered|mine|t").await?;
    let [taken] = sender.graph.taken().try_into().ok().unwrap();
    assert_eq!((text(&taken.request["to"]), text(&send["wamid"])), ("+34600000001", taken.wamid.as_str()));
    sender.hear(&[customer(1).echo("b", now(), "hi").with("id", taken.wamid)]).await?;
    assert_eq!(sender.sql("select count(*) from bustia.activities").await?, "2");
    assert_eq!(sender.event_types(&listener).await?, ["message.sent"]);
    Ok(())
}

#[tokio::test]
async fn marketing_takes_its_own_route_and_the_answer_teaches_the_wa_id() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.world().messaging.wa_ids.insert("34600000001".into(), "34600000002".into());
    let lead =
        sender.api.post("/v1/leads", json!({"phone": "+34600000001", "external_id": "crm-1"})).await?.1;
    let long_data = "é".repeat(512);
    let mut offer = json!({"lead_id": lead["id"], "content": template("offer", "10%")});
    assert_eq!(sender.caller.post("key", &offer).await?.0, 422);
    offer["phone_number_id"] = bustia_devkit::meta::item::NUMBER_ID.into();
    offer["content"]["biz_opaque_callback_data"] = long_data.as_str().into();
    sender.caller.send("key", &offer).await?;

    sender.shows(OUTBOUND, &format!("Save 10% this week.|delivered|{long_data}|t")).await?;
    assert_eq!(sender.graph.taken()[0].route, "marketing_messages");
    sender.hear(&[customer(2).text("a", now() + 1, "yes please")]).await?;
    assert_eq!(sender.sql(OWNERS).await?, "34600000002|crm-1|yes please");
    Ok(())
}

#[tokio::test]
async fn a_failure_keeps_metas_reason_whether_it_comes_in_the_answer_or_in_a_status() -> Outcome {
    let sender = Sender::start(&[]).await?;
    let listener = sender.listener(&["send.failed"]).await?;
    sender.graph.decide_by(|request| {
        if said(request) == "now" { Fate::Refused(132_012) } else { Fate::FailsLater(131_026) }
    });
    for (value, code) in [("now", 132_012), ("later", 131_026)] {
        let send = sender.reaches(&sender.notify(1, value).await?, "failed").await?;
        assert!(
            send["error_code"] == code && text(&send["reason"]).ends_with(&format!("The details of {code}")),
            "{send}"
        );
        assert_eq!(send["wamid"].is_string(), value == "later");
    }
    sender
        .shows("select count(*) from bustia.send_rows where needs_follow_up or claim is not null", "0")
        .await?;
    assert_eq!(sender.event_types(&listener).await?, ["send.failed"; 2]);
    Ok(())
}

#[tokio::test]
async fn requests_that_come_together_keep_one_order_for_each_person() -> Outcome {
    let mut stack = Stack::start().await?;
    let _graph = Graph::serve(&mut stack)?;
    let api = Api::start(&stack).await?;
    let caller = Caller::of(&api.0);
    let queue = async |key: String, person: u32, content: Value| {
        caller.send(&key, &to(&format!("+346{person:08}"), content)).await
    };
    // Each key comes twice, and each person has four keys.
    let offer = |number: u32| queue(format!("offer {}", number / 2), number / 8, template("offer", "10%"));
    try_join_all((0..80).map(offer)).await?;
    let reply = |person: u32| queue(format!("reply {person}"), person, caller::text("hi"));
    try_join_all((0..4).map(reply)).await?;

    let by_person = "
        select sends, places, is_bulk, count(*) from (
            select count(*) as sends, count(distinct created_at) as places, bool_or(is_bulk) as is_bulk
            from bustia.send_rows where order_key = party group by party) person
        group by 1, 2, 3 order by 1";
    assert_eq!(stack.sql(by_person).await?, "4|4|t|6\n5|5|f|4");
    Ok(())
}

#[tokio::test]
async fn without_a_graph_token_sending_is_off() -> Outcome {
    let stack = Stack::start().await?;
    let api = Api::start(&stack).await?;
    let (status, problem) = Caller::of(&api.0).post("key", &to("+34600000001", caller::text("hi"))).await?;
    assert!(status == 409 && text(&problem["detail"]).contains("WHATSAPP_GRAPH_TOKEN"), "{problem}");
    Ok(())
}

#[tokio::test]
async fn a_reply_to_a_lead_and_a_repeat_need_no_erasure_key() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    sender.hear(&[1, 2].map(|number| customer(number).text("a", now(), "hello"))).await?;
    let first = sender.notify(3, "first").await?;
    // Only the command has the key, and `serve` goes on without.
    sender.set("BUSTIA_ERASURE_KEY", "kept in a vault");
    sender.json(&["erase", "--phone", "+34600000002", "--yes"]).await?;

    sender.notify(1, "to a lead").await?;
    assert_eq!(sender.notify(3, "first").await?, first);
    assert!(sender.notify(2, "to whoever was erased").await.is_err());
    Ok(())
}
