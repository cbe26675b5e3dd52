//! What the releases stored must open whole.

use bustia_devkit::caller::{self, Caller};
use bustia_devkit::graph::Graph;
use bustia_devkit::receiver::Receiver;
use bustia_devkit::released::{Fixture, both_forms};

use crate::system::*;

/// What a CRM hangs on Bustia's relations.
const CRM: &str = "
    create role crm;
    grant usage on schema bustia to crm;
    grant select on bustia.leads, bustia.messages, bustia.activities, bustia.group_statuses, bustia.notices,
                    bustia.media, bustia.dead_letters to crm;
    do $$ begin if to_regclass('bustia.sends') is not null then grant select on bustia.sends, bustia.conversations to crm; end if; end $$;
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

/// Points the fixture's destination at a receiver that is there.
async fn listen(stack: &Stack) -> anyhow::Result<Receiver> {
    let receiver = Receiver::start()?;
    stack.json(&["destinations", "add", "crm", &receiver.url]).await?;
    Ok(receiver)
}

async fn opens_whole(stack: Stack) -> anyhow::Result<System> {
    stack.sql(CRM).await?;
    let holds_all =
        "select (select count(merged_into) > 0 from bustia.leads), count(*) > 0 from bustia.dead_letters";
    assert_eq!(stack.sql(holds_all).await?, "t|t");
    let (rows, pending) =
        (documented_rows(&stack).await?, stack.sql("select event_id from bustia.outbox").await?);
    let before = stack.sql(&rows).await?;

    stack.json(&["migrate"]).await?;
    itertools::assert_equal(stack.sql(&rows).await?.lines(), before.lines());

    // The fixture was made on another server.
    stack.json(&["take-over", "--yes"]).await?;
    let (listener, erased) = (listen(&stack).await?, customer(9002));
    let system = System::on(stack).await?;
    system.meta.deliver(webhook(&[erased.text("a", T, "secret"), erased.text("b", T, "secret")])).await?;
    system.drained().await?;
    assert_eq!(system.event_types(&listener).await?, ["message.received"; 3]);
    assert!(listener.events().iter().any(|event| event["id"] == pending));
    let crm_sees =
        "select string_agg(phone, ' ' order by phone) from inbox where body in ('backlog', 'secret')";
    assert_eq!(system.sql(crm_sees).await?, "34600009001 34600009004");
    assert_eq!(system.sql("select count(*) from bustia.leads where id not in (table deals)").await?, "0");
    assert_eq!(
        system.sql("select name from bustia.leads where phone = '34600009001'").await?,
        "Set by staff"
    );
    // The alarm is for those parked in the last day, however old the fixture is.
    system.sql("update bustia.dead_letter_rows set parked_at = now()").await?;
    wait::holds("no other alarm", async || Ok(system.alarms().await? == ["dead_letters"])).await?;

    // Were any stored digest or key made in another way now, this would store something twice.
    let replayed = system.json(&["replay", "--rewrite"]).await?;
    assert!(replayed["changes"].as_object().unwrap().values().all(|count| count == 0), "{replayed}");
    Ok(system)
}

#[tokio::test]
async fn the_database_and_the_streams_of_format_1_open_whole() -> Outcome {
    opens_whole(Fixture::Format1.open().await?).await.map(drop)
}

/// Such a dump cannot say whether an archive has been kept since.
#[tokio::test]
async fn a_dump_from_before_the_upgrade_does_not_take_over_a_new_nats_blindly() -> Outcome {
    for fixture in [Fixture::Format1, Fixture::Format2] {
        let mut stack = fixture.open().await?;
        stack.nats.lose_everything().await?;
        stack.env.remove("BUSTIA_ARCHIVE");
        stack.json(&["migrate"]).await?;
        stack.sql("delete from bustia.archive").await?;
        let refused = stack.run(&["take-over", "--yes"]).await?;
        assert!(refused.code == Some(1) && refused.stderr.contains("BUSTIA_ARCHIVE"), "{refused:?}");
    }
    Ok(())
}

#[tokio::test]
async fn format_2_opens_whole_with_its_files_its_sends_its_token_and_its_archive() -> Outcome {
    let mut stack = Fixture::Format2.open().await?;
    let graph = Graph::serve(&mut stack)?;
    stack.sql("update bustia.send_rows set expires_at = now() + '1 day' where state = 'queued'").await?;
    let system = opens_whole(stack).await?;
    let api = Api::start(&system).await?;

    system.shows("select state, count(*) from bustia.sends group by 1", "accepted|2").await?;
    let first = caller::to("+34600009001", caller::template("shipped", "1"));
    assert_eq!(Caller::of(&api.0).post("sent", &first).await?.1["state"], "accepted");
    assert_eq!(graph.taken().iter().map(|taken| said(&taken.request)).collect::<Vec<_>>(), ["2"]);
    let file = system.sql("select wamid from bustia.media").await?;
    assert_eq!(
        api.fetch(&format!("/v1/messages/{}/media", escaped(&file))).await?.text().await?,
        "an invoice"
    );
    assert_ne!(api.lead_of(&customer(9006)).await?["id"], api.lead_of(&Person::user("ES.9006")).await?["id"]);
    assert_eq!(system.json(&["tokens", "list"]).await?[0]["name"], "reader");
    system.json(&["archive", "verify"]).await.map(drop)
}

#[tokio::test]
async fn people_of_format_1_keep_their_keys_erasures_and_merges() -> Outcome {
    let stack = Fixture::Format1People.open().await?;
    stack.json(&["migrate"]).await?;
    let listener = listen(&stack).await?;
    let system = System::on(stack).await?;
    let [alone, twin, erased] = [1, 2, 3].map(both_forms);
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
