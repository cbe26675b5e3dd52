use bustia_devkit::caller::{self, Caller, template, to};
use bustia_devkit::graph::Fate;

use crate::recipes::{recipe, shell};
use crate::system::*;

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
async fn the_window_the_opt_out_and_the_address_are_those_at_dispatch() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    let (stale, hidden, mover) = (customer(1), Person::user("ES.2"), customer(3));
    sender
        .hear(&[
            stale.text("a", now() - 2 * DAY, "old"),
            hidden.text("a", now(), "hi"),
            mover.text("a", now(), "hi"),
        ])
        .await?;
    let listener = sender.listener(&["send.failed"]).await?;
    sender.processor.end(Signal::SIGTERM).await?;
    let reply = async |person, body: &str| {
        let request =
            json!({"lead_id": sender.api.lead_of(person).await?["id"], "content": caller::text(body)});
        sender.caller.send(body, &request).await
    };
    let too_late = reply(&stale, "too late").await?;
    reply(&hidden, "by id").await?;
    reply(&mover, "moved").await?;
    let unwanted = sender.caller.send("offer", &to("+34600000004", template("offer", "10%"))).await?;
    sender.notify(4, "A7").await?;
    sender
        .meta
        .send(&[customer(4).preference(now(), "stop"), mover.moves_to("b", now(), &customer(5))])
        .await?;
    sender.json(&["replay"]).await?;
    sender.processor.resume().await?;

    assert_eq!(sender.reaches(&too_late, "failed").await?["error_code"], 131_047);
    assert_eq!(sender.reaches(&unwanted, "failed").await?["error_code"], 131_050);
    sender
        .shows(OUTBOUND, "Order A7 has shipped.|delivered||f\nby id|delivered||t\nmoved|delivered||t")
        .await?;
    let address_of = |body, member: &str| {
        sender.graph.taken().into_iter().find(|taken| said(&taken.request) == body).unwrap().request[member]
            .clone()
    };
    assert_eq!([address_of("by id", "recipient"), address_of("moved", "to")], ["ES.2", "+34600000005"]);
    assert_eq!(sender.event_types(&listener).await?, ["send.failed"; 2]);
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
async fn a_queued_send_can_be_cancelled_can_expire_and_goes_with_its_person() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    let gone = sender.notify(1, "gone").await?;
    sender.shows(OUTBOUND, "Order gone has shipped.|delivered||f").await?;
    sender.processor.end(Signal::SIGTERM).await?;
    let (cancelled, _) = (sender.notify(2, "cancelled").await?, sender.notify(1, "erased").await?);
    let mut urgent = to("+34600000002", template("shipped", "expired"));
    urgent["expires_at"] = chrono::Utc::now().to_rfc3339().into();
    let expired = sender.caller.send("expired", &urgent).await?;
    for (id, status) in [(&cancelled, 200), (&cancelled, 200), (&gone, 409)] {
        assert_eq!(sender.api.post(&format!("/v1/sends/{id}/cancel"), json!({})).await?.0, status);
    }
    let exported = sender.run(&["export", "--phone", "+34600000001"]).await?.json()?;
    assert_eq!(exported["sends"].as_array().unwrap().len(), 2);
    sender.json(&["erase", "--phone", "+34600000001", "--yes"]).await?;
    assert!(!sender.backup().await?.contains("34600000001"));
    assert_eq!(sender.caller.post("again", &to("+34600000001", template("shipped", "again"))).await?.0, 409);

    sender.notify(2, "last").await?;
    sender.processor.resume().await?;
    assert!(text(&sender.reaches(&expired, "failed").await?["reason"]).contains("expired"));
    assert_eq!(sender.taken(2).await?, ["gone", "last"]);

    sender.set("BUSTIA_RETENTION", "1s");
    let _purging = sender.service(Role::Processor).await?;
    sender.shows("select count(*) from bustia.sends", "0").await
}

#[tokio::test]
async fn a_message_is_marked_read_and_the_documented_request_works() -> Outcome {
    let sender = Sender::start(&[]).await?;
    let message = Person::phone("34612345678").text("a", now(), "hello");
    sender.hear(std::slice::from_ref(&message)).await?;
    let mark = |token: &str| {
        let url = sender.api.0.url(&format!("/v1/messages/{}/read", escaped(message.wamid())));
        bustia_devkit::http().post(url).bearer_auth(token).json(&json!({"typing": true})).send()
    };
    let token = async |scope| {
        anyhow::Ok(
            text(&sender.json(&["tokens", "add", scope, "--scopes", scope]).await?["token"]).to_owned(),
        )
    };
    let (may, may_not) = (token("send").await?, token("write").await?);
    assert_eq!([mark(&may_not).await?.status(), mark(&may).await?.status()], [403, 204]);
    assert_eq!(Caller::of(&sender.api.0).with_token(&may_not).post("key", &json!({})).await?.0, 403);
    let [receipt] = sender.graph.world().messaging.read_receipts.clone().try_into().unwrap();
    assert!(receipt["message_id"] == message.wamid() && receipt["typing_indicator"]["type"] == "text");

    let script =
        recipe("sending.md", "Sending", "sh").replace("http://127.0.0.1:8081", &sender.api.0.url(""));
    shell(&sender, &script, &[("NO_PROXY", "127.0.0.1")]).await?;
    assert_eq!(sender.taken(1).await?, ["We open at nine."]);
    sender.graph.world().refusal = Some(190);
    assert_eq!(mark(&may).await?.status(), 502);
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
