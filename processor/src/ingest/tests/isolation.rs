//! One person's trouble is theirs alone.

use crate::testing::*;

const LETTERS: &str = "select count(*) from bustia.dead_letters";

async fn on_new_lead(stack: &Stack, statement: &str) -> Outcome {
    let trigger = format!(
        "create function crm() returns trigger language plpgsql as $$ begin {statement}; return null; end $$;
         create trigger crm after insert on bustia.leads for each row execute function crm()"
    );
    stack.sql(&trigger).await.map(drop)
}

fn saying(body: &str) -> String {
    format!("select count(*) from bustia.messages where body = '{body}'")
}

#[tokio::test]
async fn locked_leads_hold_up_nobody_else_and_follow_when_they_are_free() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    let all = |key, numbers: std::ops::Range<u32>, at| {
        packed(&numbers.map(|number| customer(number).text(key, at, key)).collect::<Vec<_>>())
    };
    system.meta.deliver(all("first", 0..300, T)).await?;
    system.drained().await?;
    let crm = system.client().await?;
    crm.batch_execute("begin; update bustia.leads set status = 'won'").await?;

    let rename = api.post("/v1/leads", json!({"phone": "+34600000001", "name": "Renamed"}));
    let meanwhile = async {
        // In one body with those who are locked.
        system.meta.deliver(all("second", 0..400, T + 9)).await?;
        system.shows(&saying("second"), "100").await?;
        assert_eq!(api.post("/v1/leads", json!({"phone": "+34699999999"})).await?.0, 201);
        system.meta.send(&[customer(500).text("a", T, "third")]).await?;
        system.shows(&saying("third"), "1").await?;
        Ok(crm.batch_execute("commit").await?)
    };
    let ((status, renamed), ()) = tokio::try_join!(rename, meanwhile)?;
    assert_eq!((status, text(&renamed["name"]), text(&renamed["status"])), (200, "Renamed", "won"));
    system.drained().await?;
    assert_eq!(system.sql(&format!("{}; {LETTERS}", saying("second"))).await?, "400\n0");
    Ok(())
}

#[tokio::test]
async fn an_item_that_fails_while_its_neighbours_commit_is_parked_whatever_its_sqlstate() -> Outcome {
    let system = System::start().await?;
    let codes = "(array['P0002', '42501', '40001', '53100'])[right(new.phone, 1)::int]";
    on_new_lead(&system, &format!("if new.name = 'Odd' then raise 'no' using errcode = {codes}; end if"))
        .await?;
    system.meta.send(&[1, 2, 3, 4].map(|number| customer(number).named("Odd").text("a", T, "odd"))).await?;
    // Alone, nothing tells it from an outage.
    assert!(system.raises("processor_failing").await?.contains("no"));
    assert_eq!(system.sql(LETTERS).await?, "0");

    system.meta.send(&[customer(9).text("a", T, "neighbour")]).await?;
    system.drained().await?;
    let parked = "select string_agg(substring(reason from '\\((.*)\\)'), ' ' order by stream_seq) from bustia.dead_letters";
    assert_eq!(system.sql(parked).await?, "P0002 42501 40001 53100");
    assert_eq!(system.json(&["dead-letters", "list"]).await?.as_array().unwrap().len(), 4);
    assert_eq!(system.run(&["dead-letters", "retry", "--all"]).await?.code, Some(1));
    Ok(())
}

#[tokio::test]
async fn a_trigger_that_is_broken_for_everyone_parks_nothing_though_statuses_commit() -> Outcome {
    let system = System::start().await?;
    on_new_lead(&system, "insert into public.contacts values (new.id)").await?;
    for number in 0..10 {
        system
            .meta
            .send(&[
                customer(number).text("a", T, "hello"),
                customer(99).status(&number.to_string(), T, "sent"),
            ])
            .await?;
    }
    assert!(system.raises("processor_failing").await?.contains("public.contacts"));
    system.sql("create table contacts (lead bigint)").await?;
    system.drained().await?;
    assert_eq!(system.sql(&format!("{}; {LETTERS}", saying("hello"))).await?, "10\n0");
    Ok(())
}

#[tokio::test]
async fn a_batch_that_is_too_slow_shrinks() -> Outcome {
    let system = System::start().await?;
    on_new_lead(&system, "perform pg_sleep(0.1)").await?;
    system
        .meta
        .deliver(packed(&(0..1000).map(|number| customer(number).text("a", T, "hello")).collect::<Vec<_>>()))
        .await?;
    system.shows("select count(*) > 0 from bustia.messages", "t").await
}
