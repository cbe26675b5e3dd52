use bustia_devkit::caller;
use bustia_devkit::graph::Fate;

use crate::testing::*;

#[tokio::test]
async fn an_operator_finds_a_campaign_and_cancels_what_is_left_of_it() -> Outcome {
    let sender = Sender::start(&[]).await?;
    let first = sender.notify(9, "gone").await?;
    sender.reaches(&first, "accepted").await?;
    sender.shows("select author from bustia.messages where type = 'template'", "main").await?;

    sender.graph.decide_by(|_| Fate::Refused(190));
    sender.notify(8, "probe").await?;
    sender.shows("select count(trouble) from bustia.senders", "1").await?;
    for (number, campaign) in [(1, "spring"), (2, "spring"), (3, "summer")] {
        let mut content = caller::template("shipped", "x");
        content["biz_opaque_callback_data"] = campaign.into();
        sender
            .caller
            .send(&number.to_string(), &caller::to(&format!("+3460000000{number}"), content))
            .await?;
    }
    assert_eq!(sender.json(&["sends", "cancel", "--callback-data", "spring"]).await?["cancelled"], 2);
    assert_eq!(sender.run(&["sends", "cancel", &first]).await?.code, Some(1));
    assert_eq!(sender.json(&["sends", "list", "--state", "queued"]).await?[0]["recipient"], "34600000003");

    let path = "/v1/sends?state=cancelled&callback_data=spring&limit=1";
    let (_, newer) = sender.api.get(path).await?;
    let (_, older) = sender.api.get(&format!("{path}&cursor={}", text(&newer["next_cursor"]))).await?;
    let recipients = [&newer, &older].map(|page| text(&page["sends"][0]["recipient"]));
    assert_eq!((recipients, &older["next_cursor"]), (["34600000002", "34600000001"], &Value::Null));
    Ok(())
}

#[tokio::test]
async fn requests_that_share_a_transaction_each_get_their_own_answer() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.sql("alter table bustia.send_rows add check (recipient <> '34600000007')").await?;
    let request = async |number: u32| {
        let content = if number == 3 { json!({"type": "text"}) } else { caller::template("shipped", "x") };
        sender
            .caller
            .send(&(number % 20).to_string(), &caller::to(&format!("+346{:08}", number % 20), content))
            .await
            .is_ok()
    };
    let answers = futures_util::future::join_all((0..23).map(request)).await;
    let refused: Vec<_> = (0..23).filter(|number| !answers[*number]).collect();
    assert_eq!((refused, sender.sql("select count(*) from bustia.sends").await?), (vec![3, 7], "18".into()));
    Ok(())
}
