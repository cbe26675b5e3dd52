//! Notices a restored or empty database. A webhook is acked only after its commit, so one that is
//! acked and missing here was forgotten.

use std::ops::Range;
use std::time::Duration;

use async_nats::jetstream::consumer::Info;
use async_nats::jetstream::stream::Stream;
use bustia_shared::throttle::Throttle;

use crate::broker;
use crate::services::Services;
use crate::store::locks::Lock;
use crate::store::{Conn, progress};

pub async fn run(
    services: &Services,
    conn: &mut Conn,
    stream: &Stream,
    consumer: &Info,
) -> anyhow::Result<()> {
    let (identity, acked) = (broker::identity(stream), 1..first_unacked(conn, stream, consumer).await?);
    if progress::missing(conn, &identity, &acked).await?.is_empty() {
        return Ok(());
    }
    // One processor catches up. The others wait, or they would announce old customers as new leads.
    while !Lock::CatchUp.try_hold(conn).await? {
        services.health.check_in("consumer");
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    let gaps = progress::missing(conn, &identity, &acked).await?;
    if let Some((first, last)) = gaps.first().zip(gaps.last()) {
        fill(services, conn, stream, first.start..last.end).await?;
    }
    Ok(Lock::CatchUp.release(conn).await?)
}

/// NATS's ack floor can run ahead of messages that still await their ack (nats-server#5727), and catching
/// up would mute their events. So it is believed only if more are missing below it than are waiting.
pub async fn first_unacked(conn: &Conn, stream: &Stream, consumer: &Info) -> anyhow::Result<i64> {
    let above_floor = i64::try_from(consumer.ack_floor.stream_sequence)? + 1;
    let gaps = progress::missing(conn, &broker::identity(stream), &(1..above_floor)).await?;
    let missing: i64 = gaps.iter().map(|gap| gap.end - gap.start).sum();
    let may_be_waiting = usize::try_from(missing)? <= consumer.num_ack_pending;
    Ok(gaps.first().filter(|_| may_be_waiting).map_or(above_floor, |gap| gap.start))
}

async fn fill(services: &Services, conn: &mut Conn, stream: &Stream, gap: Range<i64>) -> anyhow::Result<()> {
    let oldest_held = stream.cached_info().state.first_sequence;
    if gap.start.unsigned_abs() < oldest_held {
        tracing::warn!(
            from = gap.start,
            oldest_held,
            "the database lacks webhooks that the stream no longer holds"
        );
    }
    let (log, mut count) = (Throttle::default(), 0);
    super::run(conn, stream, gap.clone(), &services.quiet_mode(), |webhooks, _| {
        services.health.check_in("consumer");
        if log.allows() {
            let (from, through) = (gap.start, gap.end - 1);
            tracing::warn!(
                from,
                through,
                done = count,
                "the database is behind the stream, as after a restore: catching up with events muted"
            );
        }
        count += webhooks.len();
    })
    .await?;
    if count > 0 {
        tracing::info!(webhooks = count, "caught up");
    }
    Ok(())
}
