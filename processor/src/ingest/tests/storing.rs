use crate::testing::*;

#[tokio::test]
async fn first_contact_makes_a_lead_and_every_message_one_activity() -> Outcome {
    let (system, sender) = (System::start().await?, Person::phone("+34 600-000-001").named("First name"));
    let first = sender.text("a", T, "hello");
    system.hear(&[first.clone(), sender.named("Second name").text("b", T + 60, "again")]).await?;
    // Grouped otherwise, so only the database can tell that it is a duplicate.
    system.meta.deliver(webhook([&first, &first])).await?;
    system.drained().await?;

    let lead =
        "select phone, name, status, source, created_at::time, last_inbound_at::time from bustia.leads";
    assert_eq!(system.sql(lead).await?, "34600000001|Second name|new|whatsapp|00:00:00|00:01:00");
    let activities = "select kind, body from bustia.activities a join bustia.messages using (wamid, lead_id) order by a.occurred_at";
    assert_eq!(system.sql(activities).await?, "message_received|hello\nmessage_received|again");
    Ok(())
}

#[tokio::test]
async fn amendments_wait_for_their_target_under_either_form_of_its_wamid() -> Outcome {
    let (system, person) = (System::start().await?, customer(1).with_user_id("ES.1"));
    let (target, other_form) = (person.text("a", T, "helo"), Person::user("ES.1").wamid("a"));
    let reaction = |key, at, emoji| {
        person.message(key, at, "reaction", json!({"message_id": other_form, "emoji": emoji}))
    };
    let revoke = person.message("revoke", T + 9, "revoke", json!({"original_message_id": target.wamid()}));
    system
        .hear(&[
            person.edit("late", T + 2, &other_form, "hello!"),
            person.edit("early", T + 1, target.wamid(), "hello"),
        ])
        .await?;
    system.hear(&[reaction("like", T + 3, "👍"), target]).await?;
    let row =
        "select body, edited_at::time, revoked_at::time, reactions from bustia.messages where type = 'text'";
    assert_eq!(system.sql(row).await?, "hello!|00:00:02||{👍}");
    system.hear(&[reaction("unlike", T + 4, ""), revoke]).await?;
    assert_eq!(system.sql(row).await?, "|00:00:02|00:00:09|");
    assert_eq!(system.sql("select count(body) from bustia.messages where type = 'edit'").await?, "0");
    Ok(())
}

#[tokio::test]
async fn history_and_echoes_make_leads_and_leave_the_window_shut() -> Outcome {
    let system = System::start().await?;
    let old: Vec<_> = (0..3000).map(|key| customer(1).text(&key.to_string(), T - key, "long ago")).collect();
    let standby = Item { field: "standby", ..customer(3).text("a", T, "hello") };
    system.hear(&[customer(1).history(&old), customer(2).echo("a", T, "hello"), standby]).await?;
    let leads =
        "select source, last_inbound_at::date, (select count(*) from bustia.activities where lead_id = l.id)
                 from bustia.leads l order by phone";
    assert_eq!(system.sql(leads).await?, "whatsapp_history||3000\nwhatsapp||1\nwhatsapp|2026-06-01|1");
    Ok(())
}

#[tokio::test]
async fn a_3_mb_body_is_stored_whole_with_unstorable_characters_replaced() -> Outcome {
    let system = System::start().await?;
    let words = format!("a\0b{}", "ñ".repeat(1350));
    let body = packed(&(0..1000).map(|number| customer(number).text("a", T, &words)).collect::<Vec<_>>());
    assert!(body.len() > 2_800_000);
    system.meta.deliver(body).await?;
    system.drained().await?;
    let rows =
        "select count(distinct lead_id), left(body, 4), length(body) from bustia.messages group by 2, 3";
    assert_eq!(system.sql(rows).await?, "1000|a\u{fffd}bñ|1353");
    Ok(())
}

#[tokio::test]
async fn a_message_of_a_thread_that_another_party_holds_says_so() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let listener = system.listener(&["message.received"]).await?;
    system.hear(&[person.text("a", T, "theirs").on_standby(), person.text("b", T + 1, "ours")]).await?;
    // The thread can change hands after a message.
    system.hear(&[person.echo("c", T + 2, "reply"), person.status("c", T + 3, "read").on_standby()]).await?;

    system.event_types(&listener).await?;
    let events = listener.events();
    assert_eq!(
        events.iter().map(|event| &event["data"]["message"]["standby"]).collect::<Vec<_>>(),
        [true, false]
    );
    assert_eq!(system.sql("select body from bustia.messages where standby").await?, "theirs");
    Ok(())
}

#[tokio::test]
async fn of_two_copies_of_a_dead_letter_the_earlier_is_kept_whole_whichever_is_stored_first() -> Outcome {
    let system = System::start().await?;
    let broken = customer(1).text("a", T, "hello").without("id");
    system.meta.deliver(resent(&broken, T + 1)).await?;
    system.drained().await?;
    // As if this copy had come later, and another processor had stored it first.
    system.sql("update bustia.dead_letter_rows set stream_seq = 3").await?;
    system.meta.deliver(resent(&broken, T + 2)).await?;
    system.drained().await?;

    let kept =
        "select stream_seq, convert_from(raw, 'utf8')::json #>> '{entry,0,time}' from bustia.dead_letters";
    assert_eq!(system.sql(kept).await?, format!("2|{}", T + 2));
    Ok(())
}
