use bustia_devkit::caller;
use bustia_devkit::graph::{Fate, File};

use crate::testing::*;

async fn bot_of(system: &System) -> anyhow::Result<Receiver> {
    let bot = Receiver::start()?;
    system
        .json(&["destinations", "add", "bot", &bot.url, "--types", "turn.ready", "--quiet-for", "0s"])
        .await?;
    Ok(bot)
}

/// The bodies in that list of each turn.
fn told(bot: &Receiver, list: &str) -> Value {
    let bodies = |event: &Value| {
        event["data"][list].as_array().unwrap().iter().map(|one| one["body"].clone()).collect()
    };
    bot.events().iter().map(bodies).collect::<Vec<Value>>().into()
}

async fn has_turns(bot: &Receiver, count: usize) -> Outcome {
    wait::holds("a turn", async || Ok(bot.events().len() >= count)).await
}

/// No turn is due until `let_go`, however slow the machine.
async fn hold(system: &System) -> Outcome {
    system
        .sql("alter table bustia.turn_messages alter noted_at set default now() + interval '1 hour'")
        .await
        .map(drop)
}

async fn let_go(system: &System) -> Outcome {
    let due = "alter table bustia.turn_messages alter noted_at set default now(); update bustia.turn_messages set noted_at = now()";
    system.sql(due).await.map(drop)
}

#[tokio::test]
async fn a_burst_is_one_turn_with_its_edits_and_the_next_has_it_and_a_queued_send_as_history() -> Outcome {
    let (sender, person) = (Sender::start(&[]).await?, customer(1));
    let (bot, other) = (bot_of(&sender).await?, Receiver::start()?);
    sender.json(&["destinations", "add", "crm", &other.url]).await?;
    let (typo, regret) =
        (person.text("b", now() - 8, "a qestion"), person.text("c", now() - 7, "never mind"));
    hold(&sender).await?;
    sender.hear(&[typo.clone(), regret.clone(), person.text("a", now() - 9, "hello")]).await?;
    let revoke = person.message("e", now() - 5, "revoke", json!({"original_message_id": regret.wamid()}));
    sender.hear(&[person.edit("d", now() - 6, typo.wamid(), "a question"), revoke]).await?;
    let_go(&sender).await?;
    has_turns(&bot, 1).await?;

    sender.graph.decide_by(|_| Fate::Refused(130_429));
    let reply = json!({"recipient": "+34600000001", "content": caller::text("One moment"), "author": "desk"});
    sender.caller.send("reply", &reply).await?;
    sender.hear(&[typo, person.text("f", now(), "thanks")]).await?;
    has_turns(&bot, 2).await?;
    assert_eq!(told(&bot, "messages"), json!([["hello", "a question", null], ["thanks"]]));
    assert_eq!(told(&bot, "history"), json!([[], ["hello", "a question", null, "One moment"]]));
    let queued = &bot.events()[1]["data"]["history"][3];
    assert_eq!((&queued["status"], &queued["author"]), (&json!("queued"), &json!("desk")));
    assert!(!sender.event_types(&other).await?.iter().any(|kind| kind == "turn.ready"));
    Ok(())
}

#[tokio::test]
async fn groups_standby_history_and_what_staff_handle_give_no_turn() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let (api, bot) = (Api::start(&system).await?, bot_of(&system).await?);
    let items = [
        person.history(&[person.text("a", now() - 9, "old").with("from", "34600000001")]),
        person.text("b", now() - 8, "in a group").with("group_id", "group"),
        person.text("c", now() - 7, "on standby").on_standby(),
        person.echo("d", now() - 6, "from staff"),
        person.text("e", now() - 5, "to staff"),
    ];
    system.hear(&items).await?;
    api.hand_over(&api.lead_of(&person).await?, "bot").await?;
    system.hear(&[person.text("f", now(), "to the bot")]).await?;
    has_turns(&bot, 1).await?;
    assert_eq!(told(&bot, "messages"), json!([["to the bot"]]));
    assert_eq!(told(&bot, "history"), json!([["old", "on standby", "from staff", "to staff"]]));
    Ok(())
}

#[tokio::test]
async fn a_turn_waits_for_its_file_keeps_its_id_and_loses_words_that_are_removed() -> Outcome {
    let (sender, person) = (Sender::start(&[]).await?, customer(1));
    let (bot, secret) = (bot_of(&sender).await?, person.text("a", now() - 1, "a card number"));
    bot.answer_with(500);
    let file = sender.graph.document(&person, "77", now(), File::of("a receipt"));
    sender.meta.deliver(packed(&[secret.clone(), file])).await?;
    sender.shows("select count(last_error) from bustia.outbox", "1").await?;
    let id = sender.sql("select event_id from bustia.outbox").await?;

    let url = sender.api.0.url(&format!("/v1/messages/{}", escaped(secret.wamid())));
    bustia_devkit::http().delete(url).bearer_auth(API_TOKEN).send().await?.error_for_status()?;
    bot.answer_with(200);
    sender.json(&["events", "retry"]).await?;
    has_turns(&bot, 1).await?;
    let turn = &bot.events()[0];
    assert_eq!(
        (text(&turn["id"]), told(&bot, "messages")),
        (id.as_str(), json!([[null, "../../page\r\n.html"]]))
    );
    assert_eq!(turn["data"]["messages"][1]["media"]["state"], "stored");
    Ok(())
}

#[tokio::test]
async fn late_content_gets_a_turn_and_a_reply_from_staff_drops_those_that_wait() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let bot = bot_of(&system).await?;
    system.hear(&[person.placeholder("a", now() - 9)]).await?;
    has_turns(&bot, 1).await?;
    system.hear(&[person.text("a", now() - 9, "the real question")]).await?;
    has_turns(&bot, 2).await?;
    assert_eq!(told(&bot, "messages")[1], json!(["the real question"]));

    bot.answer_with(500);
    system.hear(&[person.text("b", now() - 5, "anyone?")]).await?;
    system.shows("select count(last_error), count(*) from bustia.outbox", "1|1").await?;
    system.hear(&[person.echo("c", now(), "I am here")]).await?;
    assert_eq!(system.sql("select count(*) from bustia.outbox").await?, "0");
    Ok(())
}

#[tokio::test]
async fn a_bot_that_hands_over_does_not_get_the_turn_that_waited_behind() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let (api, bot) = (Api::start(&system).await?, bot_of(&system).await?);
    bot.answer_with(500);
    for (words, queued) in [("a person, please", "1"), ("anyone?", "2")] {
        system.hear(&[person.text(words, now(), words)]).await?;
        system.shows("select count(*) from bustia.outbox", queued).await?;
    }
    let lead = api.lead_of(&person).await?;

    // The bot answers the first turn only once the conversation has been handed over.
    let (asked, mut is_asked) = tokio::sync::mpsc::unbounded_channel();
    let (handing_over, handed_over) = std::sync::mpsc::channel::<()>();
    bot.answer_by(move |_| {
        asked.send(()).ok();
        handed_over.recv().ok();
        200.into()
    });
    system.json(&["events", "retry"]).await?;
    is_asked.recv().await;
    api.hand_over(&lead, "human").await?;
    drop(handing_over);
    wait::holds("the first turn", async || Ok(!bot.accepted().is_empty())).await?;

    api.hand_over(&lead, "bot").await?;
    system.hear(&[person.text("c", now(), "back again")]).await?;
    wait::holds("the next turn", async || Ok(bot.accepted().len() > 1)).await?;
    assert_eq!(bot.accepted()[1]["data"]["messages"][0]["body"], "back again");
    Ok(())
}
