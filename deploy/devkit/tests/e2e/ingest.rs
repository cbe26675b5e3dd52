use bustia_devkit::faults::check;
use bustia_devkit::meta::Meta;
use bustia_devkit::meta::decision::Crm;
use bustia_devkit::meta::scenario::Scenario;

use crate::system::*;

const BLOCKED: &str =
    "select count(*) from pg_stat_activity where wait_event_type = 'Lock' and application_name = 'bustia'";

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

/// Promise 3.
#[tokio::test]
async fn the_same_webhooks_in_any_order_and_grouping_leave_the_same_facts() -> Outcome {
    for seed in 1..=2 {
        let (scenario, mut first_facts) = (Scenario::with_decisions(seed, 161), None);
        for (shuffle, disorder, processors) in [(1, 1, 1), (2, 30, 4), (3, 100_000, 3)] {
            let stack = Stack::start().await?;
            let (gateway, _processors) =
                tokio::try_join!(stack.service(Role::Gateway), stack.services(Role::Processor, processors))?;
            let (meta, crm) = (Meta::to([&gateway]), Crm::of(&stack));
            tokio::try_join!(
                meta.deliver_all(scenario.webhooks(shuffle, disorder)),
                crm.decide(&scenario.decisions, &meta)
            )?;
            stack.drained().await?;
            assert_eq!(check::stored(&stack, &scenario).await?, [""; 0], "seed {seed}, shuffle {shuffle}");
            let facts = stack.facts().await?;
            itertools::assert_equal(facts.lines(), first_facts.get_or_insert(facts.clone()).lines());
        }
    }
    Ok(())
}

#[tokio::test]
async fn four_processors_racing_on_one_new_sender_make_one_lead() -> Outcome {
    let system = System::start().await?;
    let _others = system.services(Role::Processor, 3).await?;
    // Holds each processor in mid-transaction, until all four have a message from the sender.
    let gate = system.client().await?;
    gate.batch_execute("begin; lock bustia.identities").await?;
    let mut sent = 0;
    let all_four_are_held = async || {
        sent += 1;
        system.meta.send(&[customer(1).text(&sent.to_string(), T, "hello")]).await?;
        Ok(system.sql(&format!("{BLOCKED} and backend_xid is not null")).await? == "4")
    };
    wait::holds("four open transactions", all_four_are_held).await?;
    gate.batch_execute("commit").await?;
    system.drained().await?;
    let counts = "select (select count(*) from bustia.leads), count(distinct lead_id), count(lead_id) from bustia.activities";
    assert_eq!(system.sql(counts).await?, format!("1|1|{sent}"));
    Ok(())
}

#[tokio::test]
async fn a_database_crash_in_mid_batch_loses_nothing_and_parks_nothing() -> Outcome {
    let mut system = System::start().await?;
    let gate = system.client().await?;
    gate.batch_execute("begin; lock bustia.leads").await?;
    system.meta.send(&[customer(1).text("a", T, "before")]).await?;
    system.shows(BLOCKED, "1").await?;
    system.postgres.crash().await?;
    system.meta.send(&[customer(2).text("b", T, "during")]).await?;
    system.processor.logs("waiting, and will retry").await?;
    assert_eq!(system.stream().await?.consumer_info("processor").await?.ack_floor.stream_sequence, 0);
    assert_eq!(system.processor.ops("/readyz").await?.status(), 503);

    system.postgres.resume().await?;
    system.drained().await?;
    assert_eq!(
        system.sql("select body from bustia.messages where lead_id is not null order by 1").await?,
        "before\nduring"
    );
    assert_eq!(system.sql("select count(*) from bustia.dead_letters").await?, "0");
    Ok(())
}

#[tokio::test]
async fn on_sigterm_the_processor_finishes_its_batch() -> Outcome {
    let mut system = System::start().await?;
    let gate = system.client().await?;
    gate.batch_execute("begin; lock bustia.leads").await?;
    system.meta.send(&[customer(1).text("a", T, "hello")]).await?;
    system.shows(BLOCKED, "1").await?;
    system.processor.signal(Signal::SIGTERM);
    system.processor.logs("stopping").await?;
    gate.batch_execute("commit").await?;
    assert!(system.processor.exit().await?.success());
    system.drained().await?;
    assert_eq!(system.sql("select count(*) from bustia.leads").await?, "1");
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
    system.hear(&[revoke, reaction("like", T + 3, "👍"), target]).await?;
    let row =
        "select body, edited_at::time, revoked_at::time, reactions from bustia.messages where type = 'text'";
    assert_eq!(system.sql(row).await?, "hello!|00:00:02|00:00:09|{👍}");
    system.hear(&[reaction("unlike", T + 4, "")]).await?;
    assert_eq!(system.sql(row).await?, "hello!|00:00:02|00:00:09|");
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
async fn notices_are_kept_once_and_what_is_unknown_is_counted() -> Outcome {
    let system = System::start().await?;
    let paused =
        Item::notice("message_template_status_update", json!({"event": "PAUSED", "message_template_id": 7}));
    system.meta.deliver_all([resent(&paused, T), resent(&paused, T + 60)]).await?;
    system
        .hear(&[
            Item::notice("next_year", json!({"a": 1})),
            customer(1).message("a", T, "hologram", json!({})),
        ])
        .await?;
    let notices = system.sql("select field, kind from bustia.notices order by 1").await?;
    assert_eq!(notices, "message_template_status_update|PAUSED\nnext_year|");
    for what in ["field", "type"] {
        assert_eq!(
            system.processor.metric(&format!("bustia_processor_unknown_total{{what=\"{what}\"}}")).await?,
            Some(1.0)
        );
    }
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
