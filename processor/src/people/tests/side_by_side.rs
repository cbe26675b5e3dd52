//! Processors wait for each other only where they have the same person in hand.

use crate::testing::*;

fn waits_in(statement: &str) -> String {
    format!(
        "select count(*) > 0 from pg_stat_activity
         where datname = current_database() and wait_event_type = 'Lock' and query like '%{statement}%'"
    )
}

#[tokio::test]
async fn a_crms_trigger_that_counts_leads_in_one_row_stops_no_processor() -> Outcome {
    let system = System::start().await?;
    let _others = system.services(Role::Processor, 2).await?;
    let counting = "create table counted as select 0 as leads;
                    create function tally() returns trigger language plpgsql as $$
                    begin update counted set leads = leads + 1; perform pg_sleep(0.005); return null; end $$;
                    create trigger tally after insert on bustia.leads for each row execute function tally()";
    system.sql(counting).await?;
    system
        .meta
        .deliver_all((0..400).map(|number| webhook([&customer(number).text("a", T, "hello")])))
        .await?;
    system.drained().await?;
    assert_eq!(
        system.sql("select leads, (select count(*) from bustia.dead_letters) from counted").await?,
        "400|0"
    );
    Ok(())
}

#[tokio::test]
async fn a_batch_that_proves_to_hold_a_merge_does_not_deadlock_with_one_that_waits_for_its_people() -> Outcome
{
    let system = System::start().await?;
    let (by_phone, by_user_id) = (Person::phone("34600000001"), Person::user("ES.1"));
    system.hear(&[by_phone.text("a", T, "hello"), by_user_id.text("b", T, "hello")]).await?;

    // The batch stops just after it has locked its two people, and another transaction asks for one of them.
    let (brake, other) = (system.client().await?, system.client().await?);
    brake.batch_execute("begin; lock bustia.links").await?;
    system.meta.send(&[by_phone.with_user_id("ES.1").text("c", T + 1, "both")]).await?;
    system.shows(&waits_in("links"), "t").await?;
    let locking = format!(
        "begin; select pg_advisory_xact_lock_shared({}, 3); select bustia.lock_people('{{user:ES.1}}'); commit",
        0x6275_7374
    );
    let releasing = async {
        system.shows(&waits_in("lock_people"), "t").await?;
        Ok(brake.batch_execute("commit").await?)
    };
    tokio::try_join!(async { anyhow::Ok(other.batch_execute(&locking).await?) }, releasing)?;

    system.shows("select count(*) from bustia.leads where merged_into is null", "1").await
}

/// Holds the person's lock in an open transaction, as a processor that is storing their message does.
async fn busy_with(system: &System, key: &str) -> anyhow::Result<tokio_postgres::Client> {
    let other = system.client().await?;
    let sharing = format!("select pg_advisory_xact_lock_shared({}, 3)", 0x6275_7374);
    other.batch_execute(&format!("begin; {sharing}; select bustia.lock_people('{{{key}}}')")).await?;
    Ok(other)
}

#[tokio::test]
async fn a_status_that_tells_nothing_new_about_a_lead_does_not_wait_for_them() -> Outcome {
    let (system, person) = (System::start().await?, customer(1).with_user_id("ES.1"));
    system.hear(&[person.text("a", T, "hello"), person.status("b", T + 1, "sent")]).await?;
    let busy = busy_with(&system, "user:ES.1").await?;
    system.hear(&[person.status("b", T + 2, "delivered")]).await?;
    assert_eq!(system.sql("select max(status) from bustia.messages").await?, "delivered");
    // This fails if the lock was got by ending its holder.
    busy.batch_execute("commit").await?;

    // One that does tell something is not passed over.
    system.hear(&[customer(1).with_user_id("ES.2").status("b", T + 3, "read")]).await?;
    assert_eq!(system.sql("select count(*) from bustia.identities where key = 'user:ES.2'").await?, "1");
    Ok(())
}

#[tokio::test]
async fn a_phone_is_corrected_again_and_again_while_another_person_is_being_stored() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    let (_, lead) = api.post("/v1/leads", json!({"phone": "+34600000001"})).await?;
    let busy = busy_with(&system, "phone:34600000009").await?;
    for phone in ["34600000002", "34600000003", "34600000001"] {
        let (status, changed) = api.patch(&lead, json!({"phone": format!("+{phone}")})).await?;
        assert_eq!((status, &changed["id"], changed["phone"].as_str()), (200, &lead["id"], Some(phone)));
    }

    // Nor do their messages wait for everyone from then on.
    system.hear(&[customer(1).with_user_id("ES.1").text("a", now() + 1, "hello")]).await?;
    busy.batch_execute("commit").await?;
    assert_eq!(system.sql("select lead_id from bustia.messages").await?, lead["id"].to_string());
    Ok(())
}

#[tokio::test]
async fn whoever_waits_for_a_lead_while_its_phone_is_corrected_then_holds_that_lead() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    let (_, lead) = api.post("/v1/leads", json!({"phone": "+34600000001"})).await?;
    let (correcting, waiting) = (busy_with(&system, "phone:34600000001").await?, system.client().await?);
    let locking =
        include_str!("../sql/lock_concerned.sql").replace("$leads", &format!("array[{}]", lead["id"]));
    let locking = ["$keys", "$wamids", "$external_ids"]
        .iter()
        .fold(locking, |sql, list| sql.replace(list, "array[]::text[]"));
    let correction = async {
        system.shows(&waits_in("lock_people"), "t").await?;
        Ok(correcting.batch_execute("update bustia.identities set key = 'phone:34600000002'; commit").await?)
    };
    tokio::try_join!(
        async { anyhow::Ok(waiting.batch_execute(&format!("begin; {locking}")).await?) },
        correction
    )?;

    let third =
        system.sql("set lock_timeout = '100ms'; select bustia.lock_people('{phone:34600000002}')").await;
    assert!(format!("{third:?}").contains("lock timeout"), "{third:?}");
    Ok(())
}

/// A commit takes the lock that `NOTIFY` needs, which another commit holds for as long as its disk takes.
#[tokio::test]
async fn no_commit_is_cut_short_by_the_limit_on_waiting_for_a_crm() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    let watching = "create table limits (at_commit text);
                    create function note() returns trigger language plpgsql as $$
                    begin insert into public.limits values (current_setting('lock_timeout')); return null; end $$;
                    create constraint trigger note after insert or update on bustia.leads initially deferred
                    for each row execute function note()";
    system.sql(watching).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    assert_eq!(api.patch(&api.lead_of(&customer(1)).await?, json!({"name": "Another"})).await?.0, 200);
    assert_eq!(system.sql("select distinct at_commit from limits").await?, "3s");
    Ok(())
}
