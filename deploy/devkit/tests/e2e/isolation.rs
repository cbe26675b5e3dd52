//! One person's trouble is theirs alone.

use bustia_devkit::stack::proxy::{Link, Proxy};

use crate::system::*;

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
async fn a_row_that_a_trigger_needs_and_an_erasure_of_a_locked_lead_hold_up_nobody_else() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "erased")]).await?;
    system.sql("create table deals as select '34600000002' as phone").await?;
    on_new_lead(&system, "update public.deals set phone = phone where phone = new.phone").await?;
    let crm = system.client().await?;
    crm.batch_execute("begin; select from deals for update; select from bustia.leads for update").await?;

    let meanwhile = async {
        system.meta.deliver(packed(&[2, 3, 4].map(|number| customer(number).text("a", T, "hello")))).await?;
        wait::holds("the erasure's attempt", async || {
            Ok(system.postgres.process.log().to_lowercase().contains("for update"))
        })
        .await?;
        system.meta.send(&[customer(5).text("a", T, "hello")]).await?;
        system.shows(&saying("hello"), "3").await?;
        Ok(crm.batch_execute("commit").await?)
    };
    tokio::try_join!(system.json(&["erase", "--phone", "34600000001", "--yes"]), meanwhile)?;
    system.drained().await?;
    assert_eq!(
        system.sql(&format!("{}; {}; {LETTERS}", saying("hello"), saying("erased"))).await?,
        "4\n0\n0"
    );
    Ok(())
}

/// Each item costs a failed transaction or two, so it waits for as long as those go on.
async fn parks(system: &System, at_least: usize) -> Outcome {
    const FAILED: &str = "(select xact_rollback from pg_stat_database where datname = current_database())";
    while system.sql(LETTERS).await?.parse::<usize>()? < at_least {
        let failed: usize = system.sql(&format!("select {FAILED}")).await?.parse()?;
        anyhow::ensure!(failed < 100_000, "it tries the same items again and again");
        system.shows(&format!("select {FAILED} > {failed} or ({LETTERS}) >= {at_least}"), "t").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_body_of_thousands_of_refused_items_holds_up_no_live_traffic() -> Outcome {
    // More than two transactions take.
    const REFUSED: usize = 4500;
    let system = System::start().await?;
    system.sql("alter table bustia.message_rows add check (body <> 'no')").await?;
    system.configure_postgres("log_min_messages", "fatal").await?;
    let refused =
        |key: usize| Item { contact: None, ..customer(1).text("a", T, "no").with("id", key.to_string()) };
    system.meta.deliver(packed(&(0..REFUSED).map(refused).collect::<Vec<_>>())).await?;
    parks(&system, 1).await?;
    system.meta.send(&[customer(2).text("a", T, "live")]).await?;
    system.shows(&saying("live"), "1").await?;
    assert_ne!(system.sql(LETTERS).await?, REFUSED.to_string(), "the live message waited for all of them");
    parks(&system, REFUSED).await?;
    system.drained().await
}

#[tokio::test]
async fn a_processor_whose_database_goes_silent_recovers_and_obeys_sigterm() -> Outcome {
    let mut stack = Stack::start().await?;
    let link = Proxy::to(stack.postgres.port).await?;
    let url = stack.postgres.url_at(link.port);
    stack.set("DATABASE_URL", url);
    let mut system = System::on(stack).await?;
    let listener = system.listener(&["message.received"]).await?;
    link.set(Link::Silent);
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    assert_eq!(system.event_types(&listener).await?.len(), 1);

    link.set(Link::Silent);
    system.meta.send(&[customer(2).text("a", T, "hello")]).await?;
    assert!(system.processor.end(Signal::SIGTERM).await?.success());
    Ok(())
}

#[tokio::test]
async fn a_session_that_fell_silent_in_mid_statement_loses_its_lock() -> Outcome {
    let system = System::start().await?;
    // It takes the lock on people, as a processor does, and never reads the answer to its next statement.
    let silent = system.client().await?;
    silent.batch_execute("begin; select pg_advisory_xact_lock(1651864436, 3)").await?;
    let _unread =
        silent.copy_out("copy (select repeat('x', 1000) from generate_series(1, 100000)) to stdout").await?;

    system.hear(&[customer(1).text("a", T, "behind it")]).await?;
    assert_eq!(system.sql(&saying("behind it")).await?, "1");
    system.processor.logs("whose client had fallen silent").await
}
