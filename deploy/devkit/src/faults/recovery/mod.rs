//! Seeded traffic and decisions, while the database is restored, failed over and emptied at random.

mod decisions;
mod loss;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Context;
use rand::prelude::*;
use tokio::sync::mpsc;

use self::decisions::Staff;
use self::loss::{Backups, Loss};
use super::{Report, check, send_steadily};
use crate::graph::Graph;
use crate::meta::Meta;
use crate::meta::scenario::Scenario;
use crate::receiver::Receiver;
use crate::stack::nats::NatsKind;
use crate::stack::process::Signal;
use crate::stack::{Role, Service, Stack};
use crate::testing::prelude::Api;
use crate::wait;

const PEOPLE: usize = 120;
const DISORDER: usize = 40;
const LOSSES: usize = 4;
const DECISIONS_FOR_EACH_LOSS: usize = 5;

/// The system under test.
pub struct Site {
    processors: Vec<Service>,
    api: Api,
    meta: Meta,
    graph: Graph,
    receiver: Receiver,
    _gateway: Service,
    stack: Stack,
}

pub async fn run_seed(seed: u64, binaries: &Path) -> anyhow::Result<Report> {
    let (mut random, scenario) = (StdRng::seed_from_u64(seed), Scenario::new(seed, PEOPLE));
    let webhooks = scenario.webhooks(seed, DISORDER);
    let mut site = Site::start(seed, binaries).await?;
    let (mut staff, mut backups, mut violations) = (Staff::default(), Backups::default(), Vec::new());

    let (meta, (queue, queued)) = (site.meta.clone(), mpsc::unbounded_channel());
    let losing = async {
        let queue = queue;
        for share in webhooks.chunks(webhooks.len().div_ceil(LOSSES)) {
            // Now and then the CRM is down, and has events waiting when the database goes.
            site.receiver.answer_with(if random.random_bool(0.4) { 503 } else { 200 });
            let backs_up_at = random.random_range(0..DECISIONS_FOR_EACH_LOSS);
            for (step, part) in share.chunks(share.len().div_ceil(DECISIONS_FOR_EACH_LOSS)).enumerate() {
                if step == backs_up_at {
                    backups.take(&site, &mut random).await?;
                }
                part.iter().try_for_each(|webhook| queue.send(webhook.clone()))?;
                staff.decide(&site, &mut random).await?;
            }
            let loss = backups.choose(&mut random);
            let found = match random.random_bool(0.5) {
                true => site.lose_all_at_once(&loss, &mut staff).await,
                false => site.lose_and_compare(&loss, &mut staff).await,
            };
            violations.extend(found.with_context(|| loss.to_string())?);
            violations
                .extend(staff.check(&site).await?.into_iter().map(|wrong| format!("after {loss}: {wrong}")));
            if !violations.is_empty() {
                return Ok(());
            }
        }
        Ok(())
    };
    let sent = tokio::try_join!(send_steadily(&meta, queued), losing);
    let (failed_attempts, ()) = sent
        .with_context(|| format!("see {}", site.stack.dir.display()))
        .inspect_err(|_| drop(site.stack.keep()))?;

    if violations.is_empty() {
        let ending = site.check_at_rest(&scenario, &mut staff, &backups.choose(&mut random)).await;
        violations = ending
            .with_context(|| format!("see {}", site.stack.dir.display()))
            .inspect_err(|_| drop(site.stack.keep()))?;
    }
    let evidence = (!violations.is_empty()).then(|| site.stack.keep());
    Ok(Report { webhooks: webhooks.len(), failed_attempts, violations, evidence })
}

impl Site {
    async fn start(seed: u64, binaries: &Path) -> anyhow::Result<Self> {
        let mut stack =
            Stack::start_on(if seed.is_multiple_of(2) { NatsKind::Recent } else { NatsKind::Installed })
                .await?;
        stack.binaries = binaries.into();
        if !seed.is_multiple_of(3) {
            let archive = stack.dir.join("archive");
            stack.set("BUSTIA_ARCHIVE", archive.display());
        }
        let (receiver, graph) = (Receiver::start()?, Graph::serve(&mut stack)?);
        stack.json(&["destinations", "add", "checker", &receiver.url]).await?;
        let (gateway, processors, api) = tokio::try_join!(
            stack.service(Role::Gateway),
            stack.services(Role::Processor, 2),
            Api::start(&stack)
        )?;
        let meta = Meta::to([&gateway]);
        graph.world().messaging.gateway = Some(meta.clone());
        Ok(Self { processors, api, meta, graph, receiver, _gateway: gateway, stack })
    }

    /// Straight after an answer, with everything running. The processors have to notice, and to catch up.
    async fn lose_all_at_once(&mut self, loss: &Loss, staff: &mut Staff) -> anyhow::Result<Vec<String>> {
        staff.add_lead(self).await?;
        loss.strike(&mut self.stack).await?;
        wait::until("the catch-up", async || staff.add_lead(self).await).await?;
        Ok(Vec::new())
    }

    /// With the processors stopped, nothing may differ once `take-over` has ended.
    async fn lose_and_compare(&mut self, loss: &Loss, staff: &mut Staff) -> anyhow::Result<Vec<String>> {
        // A processor that has just lost its connections has webhooks in hand that it will not ack.
        self.caught_up().await?;
        for processor in &mut self.processors {
            processor.end(Signal::SIGTERM).await?;
        }
        // Nothing else runs that could ship this one.
        staff.add_lead(self).await?;
        let before = self.stack.all_that_users_see().await?;
        loss.strike(&mut self.stack).await?;
        self.stack.json(&["take-over", "--yes"]).await?;
        let after = self.stack.all_that_users_see().await?;
        for processor in &mut self.processors {
            processor.resume().await?;
        }

        let [before, after] = [&before, &after].map(|picture| picture.lines().collect::<HashSet<_>>());
        let lost = before.difference(&after).map(|row| format!("{loss} lost {row}"));
        Ok(lost.chain(after.difference(&before).map(|row| format!("{loss} made up {row}"))).collect())
    }

    async fn check_at_rest(
        &mut self,
        scenario: &Scenario,
        staff: &mut Staff,
        loss: &Loss,
    ) -> anyhow::Result<Vec<String>> {
        self.receiver.answer_with(200);
        self.settle().await?;
        let mut wrong = check::stored(&self.stack, scenario).await?;
        wrong.extend(check::events(&self.stack, scenario, &self.receiver.events()).await?);

        self.stack.json(&["dead-letters", "discard", "--all"]).await?;
        wrong.extend(self.lose_and_compare(loss, staff).await?);
        self.settle().await?;
        wrong.extend(staff.check(self).await?);
        wrong.extend(staff.check_what_left(self));
        wrong.extend(check::events(&self.stack, scenario, &self.receiver.events()).await?);

        // The scenario's files are not real.
        let alarms = self.stack.alarms().await?.into_iter().filter(|alarm| alarm.name != "media_failing");
        wrong.extend(alarms.map(|alarm| format!("{} stands: {}", alarm.name, alarm.detail)));
        Ok(wrong)
    }

    /// NATS shows no backlog during a catch-up, since what that stores was acked before the loss.
    async fn caught_up(&self) -> anyhow::Result<()> {
        self.stack.drained().await?;
        let last = self.stack.stream().await?.cached_info().state.last_sequence;
        self.stack
            .shows(&format!("select applied @> int8range(1, {last}, '[]') from bustia.stream_progress"), "t")
            .await
    }

    async fn settle(&self) -> anyhow::Result<()> {
        self.caught_up().await?;
        super::sends::await_all(&self.stack, &self.graph).await?;
        self.stack
            .shows("select (select count(*) from bustia.outbox) + count(*) from bustia.lead_changes", "0")
            .await
    }
}
