//! Keeps a processor in the middle of a batch. A lock on a table would hold its background jobs too, and a test could
//! not tell which of them it saw waiting.

use crate::system::*;

const TRIGGER: &str = "
    create table released ();
    create function hold() returns trigger language plpgsql as $$
    begin while not exists (select from released) loop perform pg_sleep(0.05); end loop; return null; end $$;
    create trigger hold after insert on bustia.leads for each row when (new.name = 'Held') execute function hold()";

/// From now on, a transaction that creates a lead of this name stays open until [`release`].
pub async fn leads_named_held(system: &System) -> Outcome {
    system.sql(TRIGGER).await.map(drop)
}

/// Returns once a processor is creating this person's lead. Its transaction stays open until [`release`].
pub async fn first_message_of(person: &Person, system: &System) -> Outcome {
    leads_named_held(system).await?;
    system.meta.send(&[person.named("Held").text("first", T, "first")]).await?;
    is_holding_one(system).await
}

pub async fn is_holding_one(system: &System) -> Outcome {
    system.shows("select count(*) from pg_stat_activity where wait_event = 'PgSleep'", "1").await
}

pub async fn release(system: &System) -> Outcome {
    system.sql("insert into released default values").await.map(drop)
}
