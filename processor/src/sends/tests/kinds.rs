//! Sends other than a plain reply or a template.

use bustia_devkit::caller::{self, to};
use bustia_devkit::graph::Fate;
use bustia_devkit::meta::item::NUMBER_ID;

use crate::testing::*;

async fn ended(sender: &Sender, id: &str) -> anyhow::Result<Value> {
    sender.shows(&format!("select state <> 'queued' from bustia.sends where id = '{id}'"), "t").await?;
    Ok(sender.api.get(&format!("/v1/sends/{id}")).await?.1)
}

#[tokio::test]
async fn a_reply_leaves_by_the_number_whose_window_is_open() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.hear(&[customer(1).text("a", now() - 60, "help")]).await?;
    let from_sales = json!({"wamid": "wamid.sales", "recipient": "+34600000001", "phone_number_id": "77", "content": caller::text("offer")});
    assert_eq!(sender.api.post("/v1/messages", from_sales).await?.0 / 100, 2);
    let lead = sender.api.lead_of(&customer(1)).await?;
    assert_eq!(lead["conversations"][0]["phone_number_id"], "77");

    let id =
        sender.caller.send("key", &json!({"lead_id": lead["id"], "content": caller::text("hi")})).await?;
    let send = ended(&sender, &id).await?;
    assert_eq!([&send["phone_number_id"], &send["state"]], [NUMBER_ID, "accepted"]);
    Ok(())
}

#[tokio::test]
async fn a_direct_send_needs_no_window_and_obeys_an_opt_out_if_it_is_marketing() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.hear(&[customer(1).preference(T, "stop")]).await?;
    for (category, state) in [("utility", "accepted"), ("marketing", "failed")] {
        let content = json!({"type": "text", "text": {"body": category}, "category": category});
        let id = sender.caller.send(category, &to("+34600000001", content)).await?;
        assert_eq!(ended(&sender, &id).await?["state"], state);
    }
    assert_eq!(sender.graph.taken()[0].request["category"], "utility");
    Ok(())
}

#[tokio::test]
async fn a_group_is_answered_and_is_never_taken_for_a_phone() -> Outcome {
    const GROUP: &str = "120363040000000001";
    let sender = Sender::start(&[]).await?;
    sender.hear(&[customer(1).text("a", now(), "anyone?").with("group_id", GROUP)]).await?;
    let content = json!({"type": "text", "text": {"body": "here"}, "recipient_type": "group"});
    let id = sender.caller.send("key", &to(GROUP, content.clone())).await?;

    assert_eq!(ended(&sender, &id).await?["state"], "accepted");
    assert_eq!(sender.graph.taken()[0].request["to"], GROUP);
    let sent = "select group_id, lead_id, body, status from bustia.messages where direction = 'outbound'";
    sender.shows(sent, &format!("{GROUP}||here|delivered")).await?;
    let lead = sender.api.lead_of(&customer(1)).await?;
    assert_eq!(sender.caller.post("lead", &json!({"lead_id": lead["id"], "content": content})).await?.0, 422);
    Ok(())
}

#[tokio::test]
async fn a_message_that_meta_holds_says_so_until_its_status_comes() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.decide_by(|_| Fate::Held);
    let id = sender.notify(1, "1").await?;
    let send = sender.reaches(&id, "accepted").await?;
    assert!(send["reason"].to_string().contains("held_for_quality_assessment"), "{send}");

    let sent = customer(1).status("a", now(), "sent").with("id", send["wamid"].clone());
    sender.hear(&[sent.with("biz_opaque_callback_data", id)]).await?;
    assert_eq!(sender.sql("select state, reason from bustia.sends").await?, "accepted|");
    Ok(())
}
