use bustia_devkit::meta::sign;
use bustia_devkit::receiver::Receiver;
use bustia_devkit::stack::APP_SECRET;

use crate::testing::*;

#[tokio::test]
async fn a_rotated_secret_signs_beside_the_new_one_until_the_overlap_ends() -> Outcome {
    let (stack, receiver) = (Stack::start().await?, Receiver::start()?);
    let signatures = async || {
        stack.json(&["destinations", "test", "bot"]).await?;
        anyhow::Ok(
            receiver.requests().last().unwrap().header("webhook-signature").unwrap().split(' ').count(),
        )
    };
    let added = stack.json(&["destinations", "add", "bot", &receiver.url]).await?;
    assert_eq!(signatures().await?, 1);

    assert_ne!(stack.json(&["destinations", "rotate", "bot"]).await?["secret"], added["secret"]);
    assert_eq!(signatures().await?, 2);
    assert_eq!(stack.sql("select previous_secret from bustia.destinations").await?, text(&added["secret"]));

    stack.json(&["destinations", "rotate", "bot", "--overlap", "1s"]).await?;
    wait::holds("the overlap's end", async || Ok(signatures().await? == 1)).await
}

#[tokio::test]
async fn a_sample_shows_how_a_destination_answers_in_either_format() -> Outcome {
    let (stack, receiver) = (Stack::start().await?, Receiver::start()?);
    stack.json(&["destinations", "add", "crm", &receiver.url, "--types", "lead.merged"]).await?;
    stack.json(&["destinations", "test", "crm"]).await?;
    let sample = &receiver.events()[0];
    assert_eq!(
        (text(&sample["type"]), &sample["test"], &sample["data"]["merged_id"]),
        ("lead.merged", &json!(true), &json!(0))
    );

    stack.json(&["destinations", "add", "tool", &receiver.url, "--format", "meta"]).await?;
    receiver.answer_with(401);
    let refused = stack.run(&["destinations", "test", "tool"]).await?;
    assert!(refused.code == Some(1) && refused.stdout.contains("401"), "{refused:?}");
    let request = &receiver.requests()[1];
    assert_eq!(request.header("x-hub-signature-256"), Some(sign(APP_SECRET, &request.body).as_str()));
    Ok(())
}

#[tokio::test]
async fn the_list_hides_credentials_and_a_change_of_url_keeps_the_types() -> Outcome {
    let stack = Stack::start().await?;
    stack.json(&["destinations", "add", "bot", "http://127.0.0.1:1/", "--types", "lead.created"]).await?;
    stack.json(&["destinations", "add", "bot", "http://me:hunter2@127.0.0.1:1/in?key=hunter2"]).await?;
    let listed = &stack.json(&["destinations", "list"]).await?[0];
    assert_eq!(
        (text(&listed["url"]), &listed["types"]),
        ("http://***@127.0.0.1:1/***?***", &json!(["lead.created"]))
    );
    Ok(())
}
