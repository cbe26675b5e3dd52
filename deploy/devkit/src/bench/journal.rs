//! What the journal costs ingest: in the usual run of things, and while it takes a snapshot.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::load::{self, Pace};
use super::report::{self, Figures};
use super::{all_acked, migrated_stack, throughput};
use crate::stack::Role;
use crate::stack::nats::NatsKind;

/// The product has no switch for this. With no triggers there are no facts, and so nothing to ship.
const TRIGGERS_OFF: &str = "
    select format('alter table %s disable trigger %I;', tgrelid::regclass, tgname) from pg_trigger
    where starts_with(tgname, 'journal_')";

/// Whole rows, each with one identity, that the journal has not heard of.
const LEADS: &str = r#"
    set bustia.writer = 'catching up';
    insert into bustia.leads (id, phone, name, source, created_at)
    select id, 49150000000000 + id, 'Customer ' || id, 'whatsapp', now() from generate_series(1, COUNT) id;
    insert into bustia.identities (key, since, until, person, is_lead, profile)
    select 'phone:' || phone, since, until, id, true, profile
    from bustia.leads, (select since, until, profile from bustia.identities limit 1) usual where id <= COUNT;
    analyze"#;

const RATE: u32 = 1000;

pub async fn without(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let stack = migrated_stack(NatsKind::Recent).await?;
    stack.sql(&stack.sql(TRIGGERS_OFF).await?).await?;
    throughput::flood(&stack, usual, report::WITHOUT_JOURNAL, "with no journal", figures).await.map(drop)
}

pub async fn snapshot(usual: &[Bytes], leads: u32, figures: &mut Figures) -> anyhow::Result<()> {
    let stack = migrated_stack(NatsKind::Recent).await?;
    let (gateway, processor) = (stack.service(Role::Gateway).await?, stack.service(Role::Processor).await?);
    // A second's traffic at a time, which is stored before the next.
    let mut seconds = usual.chunks(RATE as usize).cycle();
    let mut wait_for_a_seconds_traffic = async || {
        load::send(gateway.port, seconds.next().unwrap_or_default(), Pace::PerSecond(RATE)).await?;
        let sent_at = Instant::now();
        all_acked(&stack).await.map(|()| sent_at.elapsed())
    };
    wait_for_a_seconds_traffic().await?;
    stack.sql(&LEADS.replace("COUNT", &leads.to_string())).await?;

    stack.sql("update bustia.journal set (needs_snapshot, snapshot_at) = (true, null)").await?;
    let (started, mut longest_wait) = (Instant::now(), Duration::ZERO);
    while stack.sql("select snapshot_at is null from bustia.journal").await? == "t" {
        anyhow::ensure!(started.elapsed() < Duration::from_secs(600), "the snapshot does not end");
        longest_wait = longest_wait.max(wait_for_a_seconds_traffic().await?);
    }
    figures.add("snapshot of a million leads, seconds", started.elapsed().as_secs_f64());
    figures.add("meanwhile, at 1,000 a second, longest ms to commit", longest_wait.as_secs_f64() * 1000.0);
    figures.add("meanwhile, processor, peak MB", processor.peak_memory()?);
    Ok(())
}
