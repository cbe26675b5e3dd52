//! A campaign through two processors, against a Meta that takes 200 ms and sends a status for each.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt};

use super::migrated_stack;
use super::report;
use super::report::Figures;
use crate::caller::{self, Caller};
use crate::graph::Graph;
use crate::meta::Meta;
use crate::stack::Role;
use crate::stack::nats::NatsKind;
use crate::wait;

const CALLERS: usize = 32;
const STATES: &str = "select state, reason, count(*) from bustia.sends group by 1, 2 order by 1, 2";

struct Campaign {
    queued_a_second: f64,
    sent_a_second: f64,
    peak: usize,
}

pub async fn measure(contacts: u32, figures: &mut Figures) -> anyhow::Result<()> {
    let open = campaign(contacts as usize * 2 / 5, 5000).await?;
    figures.add(report::QUEUED, open.queued_a_second);
    figures.add(report::SENT, open.sent_a_second);
    let limited = campaign(contacts as usize / 25, 200).await?;
    figures.add("sent a second, limited to 200", limited.sent_a_second);
    figures.add("most sent in any second, limited to 200", limited.peak as f64);
    Ok(())
}

async fn campaign(count: usize, limit: u32) -> anyhow::Result<Campaign> {
    let mut stack = migrated_stack(NatsKind::SyncAlways).await?;
    let graph = Graph::serve(&mut stack)?;
    stack.set("BUSTIA_SEND_RATE", limit);
    let (gateway, serve) = tokio::try_join!(stack.service(Role::Gateway), stack.service(Role::Serve))?;
    {
        let messaging = &mut graph.world().messaging;
        (messaging.gateway, messaging.latency, messaging.statuses) =
            (Some(Meta::to([&gateway])), Duration::from_millis(200), vec!["sent"]);
    }

    let (caller, started) = (Caller::of(&serve), Instant::now());
    let queue = async |number: usize| {
        caller
            .send(
                &number.to_string(),
                &caller::to(&format!("+346{number:08}"), caller::template("offer", "10%")),
            )
            .await
    };
    futures_util::stream::iter(0..count)
        .map(queue)
        .buffer_unordered(CALLERS)
        .try_for_each(async |_| Ok(()))
        .await?;
    let queued_a_second = count as f64 / started.elapsed().as_secs_f64();

    let _processors = stack.services(Role::Processor, 2).await?;
    // The simulator is asked first, since looking there takes nothing from the database.
    let all_taken =
        wait::holds("the last send", async || Ok(graph.world().messaging.taken.len() >= count)).await;
    if let Err(error) = all_taken {
        return Err(error.context(format!(
            "the sends are:\n{}{}",
            stack.sql(STATES).await?,
            stack.log_tails()
        )));
    }
    stack.shows(STATES, &format!("accepted||{count}")).await?;
    let taken = graph.taken();
    anyhow::ensure!(taken.len() == count, "Meta took {} for {count} sends", taken.len());
    let sent_a_second = count as f64 / (taken[count - 1].at - taken[0].at).as_secs_f64();
    Ok(Campaign { queued_a_second, sent_a_second, peak: graph.peak_rate() })
}
