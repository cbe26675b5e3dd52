use std::collections::HashSet;

use bustia_devkit::faults::check;
use bustia_devkit::meta::Meta;
use bustia_devkit::meta::decision::Crm;
use bustia_devkit::meta::scenario::Scenario;

use crate::hold;
use crate::system::*;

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
    let others = system.services(Role::Processor, 3).await?;
    let processors: Vec<_> = others.iter().chain([&system.processor]).collect();
    // The first creates the lead and does not commit, while each of the others tries a message from the same sender.
    // Only one is awake at a time, or a processor that is held could fetch the messages that are meant for the others.
    hold::leads_named_held(&system).await?;
    processors.iter().for_each(|processor| processor.signal(Signal::SIGSTOP));
    let blocked = "select pid from pg_stat_activity
                   where (wait_event_type = 'Lock' or wait_event = 'PgSleep')
                     and application_name = 'bustia' and backend_xid is not null";
    // Remembered, since on a busy machine the second may give up its wait before the last begins.
    let (mut held, mut sent) = (HashSet::new(), 0);
    for processor in &processors {
        processor.signal(Signal::SIGCONT);
        let one_more_is_held = async || {
            sent += 1;
            system.meta.send(&[customer(1).named("Held").text(&sent.to_string(), T, "hello")]).await?;
            let before = held.len();
            held.extend(system.sql(blocked).await?.lines().map(str::to_owned));
            Ok(held.len() > before)
        };
        wait::holds("an open transaction", one_more_is_held).await?;
        processor.signal(Signal::SIGSTOP);
    }
    processors.iter().for_each(|processor| processor.signal(Signal::SIGCONT));
    hold::is_holding_one(&system).await?;
    hold::release(&system).await?;
    system.drained().await?;
    let counts = "select (select count(*) from bustia.leads), count(distinct lead_id), count(lead_id) from bustia.activities";
    assert_eq!(system.sql(counts).await?, format!("1|1|{sent}"));
    Ok(())
}

#[tokio::test]
async fn a_database_crash_in_mid_batch_loses_nothing_and_parks_nothing() -> Outcome {
    let mut system = System::start().await?;
    hold::first_message_of(&customer(1), &system).await?;
    system.postgres.crash().await?;
    system.meta.send(&[customer(2).text("b", T, "during")]).await?;
    system.processor.logs("waiting, and will retry").await?;
    assert_eq!(system.stream().await?.consumer_info("processor").await?.ack_floor.stream_sequence, 0);
    assert_eq!(system.processor.ops("/readyz").await?.status(), 503);

    system.postgres.resume().await?;
    hold::release(&system).await?;
    system.drained().await?;
    assert_eq!(
        system.sql("select body from bustia.messages where lead_id is not null order by 1").await?,
        "during\nfirst"
    );
    assert_eq!(system.sql("select count(*) from bustia.dead_letters").await?, "0");
    Ok(())
}

#[tokio::test]
async fn on_sigterm_the_processor_finishes_its_batch() -> Outcome {
    let mut system = System::start().await?;
    hold::first_message_of(&customer(1), &system).await?;
    system.processor.signal(Signal::SIGTERM);
    system.processor.logs("stopping").await?;
    hold::release(&system).await?;
    assert!(system.processor.exit().await?.success());
    system.drained().await?;
    assert_eq!(system.sql("select count(*) from bustia.leads").await?, "1");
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
