//! What an operator or a support agent reads must be so.

use bustia_devkit::caller;
use bustia_devkit::graph::Fate;
use itertools::Itertools;

use crate::testing::*;

async fn page(console: &Api, path: &str) -> anyhow::Result<String> {
    Ok(console.fetch(path).await?.text().await?)
}

/// Waits until the page holds all the texts, and returns it.
async fn shows(console: &Api, path: &str, texts: &[&str]) -> anyhow::Result<String> {
    let look = async || {
        let page = page(console, path).await?;
        let missing: Vec<_> = texts.iter().filter(|text| !page.contains(**text)).collect();
        anyhow::ensure!(missing.is_empty(), "{missing:?} not in {page}");
        Ok(page)
    };
    wait::until(path, look).await
}

fn lookup(query: &str) -> String {
    format!("/lookup?q={}", crate::console::layout::escaped(query))
}

#[tokio::test]
async fn sends_that_fail_are_counted_with_their_reasons_and_raise_a_warning() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.decide_by(|_| Fate::Refused(132_015));
    for number in 0..12 {
        sender.notify(number, &number.to_string()).await?;
    }
    sender.caller.send("late", &caller::to("+34600000099", caller::text("hello"))).await?;
    shows(
        &sender.api,
        "/",
        &["<code>132015</code>", "<strong>12</strong>", "<code>131047</code>", "13 of its latest 13 failed"],
    )
    .await
    .map(drop)
}

#[tokio::test]
async fn every_destination_that_is_stalled_is_named() -> Outcome {
    let system = System::start().await?;
    let (console, refusing) = (Api::start(&system).await?, Receiver::start()?);
    refusing.answer_with(500);
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    for (name, url) in [("crm", &refusing.url), ("bot", &format!("http://{}/", silent.local_addr()?))] {
        system.json(&["destinations", "add", name, url]).await?;
    }
    system.hear(&[customer(1).text("a", now(), "hello")]).await?;
    let page =
        shows(&console, "/", &["2 waiting for crm", "answered 500", "2 waiting for bot, the oldest for"])
            .await?;
    assert!(!page.contains(">up<"));
    Ok(())
}

#[tokio::test]
async fn the_last_day_is_a_whole_day_and_a_failure_counts_when_it_happens() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let console = Api::start(&system).await?;
    system
        .hear(&[person.text("a", now() - DAY + 900, "early"), person.status("b", now() - DAY - 7200, "sent")])
        .await?;
    system
        .hear(&[person.status("b", now(), "failed"), person.status("c", now() - 3 * DAY, "failed")])
        .await?;
    shows(
        &console,
        "/",
        &["Inbound: 1 in all", "Of the 1 outbound", "<code>131047</code>", "Peak 1 in 30 min"],
    )
    .await?;

    system.json(&["erase", "--phone", "+34600000001", "--yes"]).await?;
    assert_eq!(system.sql("select coalesce(sum(count), 0) from bustia.message_counts where minute > now() - interval '1 day'").await?, "0");
    Ok(())
}

#[tokio::test]
async fn a_number_that_changed_hands_is_shown_as_it_is_now() -> Outcome {
    let system = System::start().await?;
    let (console, old, new) = (Api::start(&system).await?, customer(1).named("Former holder"), customer(2));
    system
        .hear(&[old.text("a", now() - 91 * DAY, "their words"), old.moves_to("b", now() - 90 * DAY, &new)])
        .await?;
    let status = customer(1).status("c", now(), "delivered");
    system.hear(std::slice::from_ref(&status)).await?;
    for query in [status.wamid(), "+34600000001"] {
        let page = shows(&console, &lookup(query), &["no lead", "another lead", "delivered"]).await?;
        assert!(!page.contains("Former holder") && !page.contains("their words"), "{page}");
    }
    Ok(())
}

#[tokio::test]
async fn a_merge_shows_the_evidence_that_caused_it() -> Outcome {
    let system = System::start().await?;
    let (console, old, new) = (Api::start(&system).await?, customer(1), customer(2));
    system.hear(&[old.text("a", T, "one"), new.text("b", T + 20, "two")]).await?;
    system.hear(&[old.moves_to("c", T + 10, &new)]).await?;
    system.hear(&[new.with_user_id("ES.77").text("d", T + DAY, "three")]).await?;
    shows(&console, &lookup("es.77"), &["Meta announced a change between +34600000001 and +34600000002"])
        .await
        .map(drop)
}

#[tokio::test]
async fn undoing_one_merge_leaves_the_evidence_for_another() -> Outcome {
    let system = System::start().await?;
    let (console, [old, new, stranger]) = (Api::start(&system).await?, [1, 2, 3].map(customer));
    system
        .hear(&[old.text("a", T, "one"), new.text("b", T + 20, "two"), stranger.text("c", T, "three")])
        .await?;
    system.hear(&[old.moves_to("d", T + 10, &new)]).await?;
    let living = system.sql("select id from bustia.leads where merged_into is null order by phone").await?;
    let [lead, other] = living.lines().collect_array().unwrap();
    system.json(&["merge", lead, other]).await?;
    system.json(&["split", lead, "--merged-id", other]).await?;

    let page = shows(&console, &lookup("+34600000002"), &["Meta announced a change"]).await?;
    assert!(!page.contains("Somebody said"), "{page}");
    Ok(())
}

#[tokio::test]
async fn a_refused_message_leads_to_its_dead_letter_until_that_is_gone() -> Outcome {
    let system = System::start().await?;
    let console = Api::start(&system).await?;
    system.sql("alter table bustia.message_rows add constraint polite check (body <> 'rude')").await?;
    let refused = customer(2).text("b", T, "rude");
    system.hear(&[customer(1).text("a", T, "rude")]).await?;
    system.hear(std::slice::from_ref(&refused)).await?;
    let id = system.sql("select max(id) from bustia.dead_letter_rows").await?;
    let path = format!("/dead-letters?id={id}");
    shows(&console, &lookup(&format!("\"{}\"", refused.wamid())), &[&path]).await?;

    system.sql("alter table bustia.message_rows drop constraint polite").await?;
    system.json(&["dead-letters", "retry", &id]).await?;
    assert!(!shows(&console, &path, &["is gone"]).await?.contains("dead-letters discard"));
    system.meta.deliver("not JSON".into()).await?;
    shows(&console, "/dead-letters", &["no retry can store it"]).await.map(drop)
}

#[tokio::test]
async fn people_are_found_by_name_by_words_and_by_what_was_pasted() -> Outcome {
    let (system, person) = (System::start().await?, customer(1).named("Óptica Sol"));
    let (console, first) = (Api::start(&system).await?, person.text("a", T, "first draft"));
    let items = [
        first.clone(),
        person.edit("b", T + 1, first.wamid(), "second draft"),
        person.edit("c", T + 2, first.wamid(), "order 48213"),
        person.message("d", T + 3, "reaction", json!({"message_id": first.wamid(), "emoji": "👍"})),
        Person::phone("5491155550000").status("e", T, "sent"),
        Person::phone("5215512345678").status("e", T, "sent"),
        Person::phone("5521999990000").status("e", T, "sent"),
        Person::phone(bustia_devkit::meta::item::BUSINESS_PHONE).status("f", T, "sent"),
        person
            .status("g", T, "failed")
            .with("recipient_type", "group")
            .with("recipient_id", "group")
            .with("recipient_participant_id", "34600000001"),
    ];
    system.hear(&items).await?;
    for (query, texts) in [
        ("óptica", &["Leads with that name", "+34600000001"][..]),
        ("ORDER 48213 ", &["Messages with those words", "Óptica Sol"]),
        ("Tel. 600000001", &["first draft", "second draft", "👍 from <a", "<code>131047</code>"]),
        (&person.wamid("g"), &["It did not reach", "<code>131047</code>"]),
        ("+5521999990000", &["+5521999990000 <span"]),
        ("+5491155550000", &["+5491155550000 <span"]),
        ("+525512345678", &["+5215512345678 <span"]),
        ("+15550100000", &["own numbers"]),
    ] {
        shows(&console, &lookup(query), texts).await?;
    }
    Ok(())
}

#[tokio::test]
async fn each_number_that_meta_has_flagged_is_named() -> Outcome {
    let system = System::start().await?;
    let flagged = |number| {
        Item::notice(
            "phone_number_quality_update",
            json!({"event": "FLAGGED", "display_phone_number": number}),
        )
    };
    system.hear(&["15550100001", "15550100002"].map(flagged)).await?;
    shows(&Api::start(&system).await?, "/", &["15550100001 is flagged", "15550100002 is flagged"])
        .await
        .map(drop)
}

#[tokio::test]
async fn an_older_page_of_a_timeline_leads_back_to_the_newest() -> Outcome {
    let system = System::start().await?;
    let console = Api::start(&system).await?;
    let message =
        |number: i64| customer(1).text(&number.to_string(), T + number, &format!("number {number}."));
    system.meta.deliver(packed(&(0..120).map(message).collect_vec())).await?;
    let link = |page: &str, text: &str| {
        let (before, _) = page.split_once(&format!(r#"">{text}"#))?;
        Some(before.rsplit_once(r#"href=""#)?.1.replace("&amp;", "&"))
    };

    let newest = shows(&console, &lookup("+34600000001"), &["number 119."]).await?;
    let older = page(&console, &link(&newest, "Older messages").unwrap()).await?;
    assert!(!older.contains("number 119."));
    assert!(page(&console, &link(&older, "Newest messages").unwrap()).await?.contains("number 119."));
    Ok(())
}

#[tokio::test]
async fn failures_show_however_long_their_sends_waited_and_however_many_wait_behind_them() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.hear(&[customer(1).text("a", now(), "hello")]).await?;
    let queueing = "
        insert into bustia.send_rows (id, state, recipient, party, order_key, phone_number_id, content, is_bulk, created_at, due_at, expires_at)
        select 'snd_' || n, 'queued', '346' || n, 'phone:346' || n, n, phone_number_id, '{}', true,
               now() - case when n <= 12 then interval '2 days' else '0' end, now() + interval '1 day',
               now() + case when n <= 12 then interval '0' else '2 days' end
        from generate_series(1, 2100) n, bustia.conversations;
        notify bustia_queue";
    sender.sql(queueing).await?;
    shows(&sender.api, "/", &["<strong>12</strong>", "12 of its latest 12 failed"]).await.map(drop)
}

#[tokio::test]
async fn a_number_that_only_a_refused_send_names_is_shown_as_it_was_given() -> Outcome {
    let sender = Sender::start(&[]).await?;
    let id = sender.caller.send("late", &caller::to("+5521999990000", caller::text("hello"))).await?;
    sender.reaches(&id, "failed").await?;
    shows(&sender.api, &lookup("+5521999990000"), &["+5521999990000 <span"]).await.map(drop)
}

#[tokio::test]
async fn sends_that_meta_fails_hours_later_are_judged_beside_those_that_went_with_them() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.world().messaging.statuses.clear();
    let mut failures = Vec::new();
    for number in 0..22 {
        let id = sender.notify(number, &number.to_string()).await?;
        let wamid = sender.reaches(&id, "accepted").await?["wamid"].clone();
        let failure = customer(number).status("a", now(), "failed");
        failures.push(failure.with("id", wamid).with("biz_opaque_callback_data", id));
    }
    sender.sql("update bustia.send_rows set (due_at, called_at) = (due_at - interval '3 hours', called_at - interval '3 hours')").await?;

    sender.hear(&failures[..10]).await?;
    assert_eq!(sender.alarms().await?, [""; 0]);
    sender.hear(&failures[10..12]).await?;
    assert!(sender.raises("sends_failing").await?.contains("12 of its latest 22 failed"));
    Ok(())
}
