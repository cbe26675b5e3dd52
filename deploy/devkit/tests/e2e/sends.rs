use bustia_devkit::caller::{self, Caller, template, to};

use crate::recipes::{recipe, shell};
use crate::system::*;

const OUTBOUND: &str = "select body, status, callback_data, lead_id is not null from bustia.messages where direction = 'outbound' order by body";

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

    sender.sql("update bustia.send_rows set created_at = created_at - interval '2 days'").await?;
    sender.set("BUSTIA_RETENTION", "1d");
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
