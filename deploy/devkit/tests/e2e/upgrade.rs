//! What the last release wrote must open whole. Its real binaries write it.

use bustia_devkit::faults::check;
use bustia_devkit::meta::Meta;
use bustia_devkit::meta::scenario::Scenario;
use bustia_devkit::receiver::Receiver;
use bustia_devkit::stack::programs;

use crate::system::*;

/// What a CRM hangs on Bustia's relations.
const CRM: &str = "
    create role crm;
    grant usage on schema bustia to crm;
    grant select on bustia.leads, bustia.messages, bustia.activities, bustia.group_statuses, bustia.notices,
                    bustia.media, bustia.dead_letters to crm;
    create view inbox as select l.phone, m.body from bustia.leads l join bustia.messages m on m.lead_id = l.id;
    create table deals (lead bigint references bustia.leads);
    insert into deals select id from bustia.leads;
    create function open_deal() returns trigger language plpgsql as
        $$ begin insert into public.deals values (new.id); return null; end $$;
    create trigger open_deal after insert on bustia.leads for each row execute function open_deal()";

/// A query for every documented relation, with the columns that it has now, as the CRM's role.
async fn documented_rows(stack: &Stack) -> anyhow::Result<String> {
    let selects = "select format('select %L, row(%s)::text from bustia.%I', table_name,
                                 string_agg(quote_ident(column_name), ', ' order by ordinal_position), table_name)
                   from information_schema.columns
                   where table_schema = 'bustia' and has_table_privilege('crm', table_schema || '.' || table_name, 'select')
                   group by table_name";
    Ok(format!("set role crm; {} order by 1, 2", stack.sql(selects).await?.replace('\n', " union all ")))
}

async fn released_system() -> anyhow::Result<System> {
    let mut stack = Stack::start().await?;
    stack.binaries = programs::released()?;
    stack.set("BUSTIA_EVENT_RETRY_WAITS", ["1s"; 100].join(","));
    System::on(stack).await
}

fn ids(receiver: &Receiver) -> Vec<String> {
    receiver.events().iter().map(|event| text(&event["id"]).to_owned()).collect()
}

#[tokio::test]
async fn a_database_and_a_stream_of_the_last_release_open_whole() -> Outcome {
    let mut system = released_system().await?;
    let (pinned, erased) = (customer(9001), customer(9002));
    system.meta.deliver_all(Scenario::new(5, 40).webhooks(5, 10)).await?;
    let file = pinned.message("file", T, "image", json!({"id": "1"}));
    system
        .hear(&[pinned.named("Profile").text("a", T, "hello"), file, erased.text("a", T, "secret")])
        .await?;
    system.sql("update bustia.leads set name = 'Set by staff' where phone = '34600009001'").await?;
    system.json(&["erase", "--phone", "34600009002", "--yes"]).await?;
    system.sql(CRM).await?;
    let listener = system.listener(&["message.received"]).await?;
    listener.answer_with(503);
    system.hear(&[customer(9003).text("a", T, "pending")]).await?;
    system.processor.end(Signal::SIGTERM).await?;
    let backlog =
        [pinned.named("Renamed").text("b", T + 1, "backlog"), customer(9004).text("a", T, "backlog")];
    system.meta.send(&backlog).await?;
    system.gateway.end(Signal::SIGTERM).await?;
    let holds_all =
        "select (select count(merged_into) > 0 from bustia.leads), count(*) > 0 from bustia.dead_letters";
    assert_eq!(system.sql(holds_all).await?, "t|t");
    let (rows, pending) =
        (documented_rows(&system).await?, system.sql("select event_id from bustia.outbox").await?);
    let before = system.sql(&rows).await?;

    system.binaries = programs::built()?;
    system.json(&["migrate"]).await?;
    itertools::assert_equal(system.sql(&rows).await?.lines(), before.lines());

    listener.answer_with(200);
    let (gateway, _processor) =
        tokio::try_join!(system.service(Role::Gateway), system.service(Role::Processor))?;
    Meta::to([&gateway])
        .deliver(webhook(&[erased.text("a", T, "secret"), erased.text("b", T, "secret")]))
        .await?;
    system.drained().await?;
    assert_eq!(system.event_types(&listener).await?, ["message.received"; 3]);
    assert!(ids(&listener).contains(&pending));
    let crm_sees =
        "select string_agg(phone, ' ' order by phone) from inbox where body in ('backlog', 'secret')";
    assert_eq!(system.sql(crm_sees).await?, "34600009001 34600009004");
    assert_eq!(system.sql("select count(*) from bustia.leads where id not in (table deals)").await?, "0");
    assert_eq!(
        system.sql("select name from bustia.leads where phone = '34600009001'").await?,
        "Set by staff"
    );
    assert_eq!(system.alarms().await?, ["dead_letters"]);

    // Were any stored digest or key made in another way now, this would store something twice.
    let replayed = system.json(&["replay", "--rewrite"]).await?;
    assert!(replayed["changes"].as_object().unwrap().values().all(|count| count == 0), "{replayed}");
    Ok(())
}

#[tokio::test]
async fn in_a_rolling_upgrade_the_old_gateway_works_and_the_old_processor_waits() -> Outcome {
    let (mut system, scenario) = (released_system().await?, Scenario::for_last_release(6, 80));
    let listener = system.listener(&[]).await?;
    let webhooks = scenario.webhooks(6, 10);
    let (earlier, later) = webhooks.split_at(webhooks.len() / 3);
    system.meta.deliver_all(earlier.to_vec()).await?;

    system.binaries = programs::built()?;
    // Webhooks keep coming while the first new processor migrates.
    let (during, later) = later.split_at(later.len() / 2);
    let steadily = async {
        for webhook in during {
            system.meta.deliver(webhook.clone()).await?;
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        Ok(())
    };
    let (gateway, _processor, ()) =
        tokio::try_join!(system.service(Role::Gateway), system.service(Role::Processor), steadily)?;
    Meta::to([&gateway, &system.gateway]).deliver_all(later.to_vec()).await?;
    system.processor.logs("purged_before").await?;
    for binaries in [programs::released()?, programs::built()?] {
        system.binaries = binaries;
        let status = system.run(&["status", "--json"]).await?.json()?;
        let answers = ["gateways", "processors"].map(|role| status["nats"][role].as_array().unwrap().len());
        assert_eq!(answers, [2, 2], "{status:#}");
    }

    system.processor.end(Signal::SIGTERM).await?;
    system.drained().await?;
    system.event_types(&listener).await?;
    assert_eq!(check::stored(&system, &scenario).await?, [""; 0]);
    assert_eq!(check::events(&system, &scenario, &listener.events()).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn people_of_the_last_release_keep_their_keys_erasures_and_merges() -> Outcome {
    let mut system = released_system().await?;
    let [alone, twin, erased] =
        ["1", "2", "3"].map(|n| ["23777", "237677"].map(|form| Person::phone(&format!("{form}00000{n}"))));
    let (by_phone, by_id) = (customer(1), Person::user("ES.1"));
    let people = [&alone[1], &twin[0], &twin[1], &erased[1], &by_phone, &by_id];
    for person in people {
        system.hear(&[person.text("a", T, "before")]).await?;
    }
    let recycled = [("ES.7", T), ("ES.8", T + 90 * DAY)]
        .map(|(id, at)| customer(7).with_user_id(id).text(id, at, "joined"));
    system
        .hear(&[&[by_phone.with_user_id("ES.1").status("b", T, "sent")], recycled.as_slice()].concat())
        .await?;
    system.json(&["erase", "--phone", "237677000003", "--yes"]).await?;
    let listener = system.listener(&["lead.merged"]).await?;
    system.processor.end(Signal::SIGTERM).await?;

    system.binaries = programs::built()?;
    let _processor = system.service(Role::Processor).await?;
    system
        .hear(&[&alone[0], &twin[1], &erased[0], &erased[1]].map(|person| person.text("b", T + 1, "after")))
        .await?;
    system.json(&["replay", "--rewrite"]).await?;
    let merged = system.sql("select merged_into || ' ' || id from bustia.leads where merged_into is not null and phone is null").await?;
    let (survivor, merged_id) = merged.split_once(' ').unwrap();
    system.json(&["split", survivor, "--merged-id", merged_id]).await?;

    let leads = "select phone, count(*) from bustia.leads l join bustia.messages on lead_id = l.id group by l.id order by 1";
    system.shows(leads, "237677000002|3\n23777000001|2\n34600000001|1\n34600000007|2\n|2").await?;
    assert_eq!(system.sql("select count(*), count(lead_id) from bustia.messages").await?, "10|10");
    assert_eq!(system.event_types(&listener).await?, ["lead.merged"]);
    Ok(())
}
