//! Processors wait for each other only where they have the same person in hand.

use crate::hold;
use crate::system::*;

/// Of two processors, one is held. Whatever is sent next goes partly to each.
async fn with_one_held() -> anyhow::Result<(System, Service, Person)> {
    let (system, held) = (System::start().await?, customer(1).with_user_id("ES.1"));
    let second = system.service(Role::Processor).await?;
    hold::first_message_of(&held, &system).await?;
    Ok((system, second, held))
}

#[tokio::test]
async fn a_lead_is_created_while_another_processor_is_creating_another() -> Outcome {
    let (system, _second, _) = with_one_held().await?;
    let overtook = "select count(*) > 0 from bustia.leads, pg_stat_activity
                    where wait_event = 'PgSleep' and updated_at > query_start";
    let mut number = 1;
    wait::holds("a lead that overtook", async || {
        number += 1;
        system.meta.send(&[customer(number).text("a", T, "hello")]).await?;
        Ok(system.sql(overtook).await? == "t")
    })
    .await
}

#[tokio::test]
async fn a_person_whom_another_processor_is_creating_is_waited_for_under_either_key() -> Outcome {
    let (system, _second, held) = with_one_held().await?;
    let (by_phone, by_user) = (Person { user_id: None, ..held.clone() }, Person { phone: None, ..held });
    let later: Vec<_> = (1..=8)
        .flat_map(|second| {
            [&by_phone, &by_user].map(|person| person.text(&second.to_string(), T + second, "later"))
        })
        .collect();
    system.meta.send(&later).await?;
    system
        .shows("select count(*) from pg_locks where locktype = 'transactionid' and not granted", "1")
        .await?;

    hold::release(&system).await?;
    system.drained().await?;
    let stored = format!(
        "select (select count(*) from bustia.leads), (select count(lead_id) from bustia.messages),
                extract(epoch from last_message_at)::int - {T} from bustia.conversations"
    );
    assert_eq!(system.sql(&stored).await?, "1|17|8");
    assert_eq!(system.sql("select count(*) from bustia.person_locks").await?, "0");
    Ok(())
}
