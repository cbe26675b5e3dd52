//! Seeded traffic through two gateways and three processors, while everything round them breaks.

pub mod check;
mod fault;
mod ordeal;
mod order;
mod race;
pub mod recovery;
mod rig;
mod sabotage;
mod sends;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use futures_util::StreamExt;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::fault::Fault;
use self::rig::Rig;
use self::sabotage::Sabotage;
use crate::caller::Caller;
use crate::meta::Meta;
use crate::meta::decision::{Crm, Decision};
use crate::meta::scenario::Scenario;
use crate::stack::nats::NatsKind;
use crate::stack::programs;

const PEOPLE: usize = 600;
const DISORDER: usize = 40;
const SEND_EVERY: Duration = Duration::from_millis(4);
const IN_FLIGHT: usize = 64;

#[derive(clap::Args)]
pub struct Options {
    /// The first seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 1)]
    seeds: u64,
    /// How many to run at once
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=16))]
    jobs: u8,
    /// Lose the database again and again while decisions are made, in place of the other faults
    #[arg(long)]
    recovery: bool,

    /// Break a copy of the product in this way, and succeed only if the checker catches it
    #[arg(long)]
    sabotage: Option<Sabotage>,
}

pub struct Report {
    pub webhooks: usize,
    pub failed_attempts: usize,
    pub violations: Vec<String>,
    /// The data and the logs, if there are violations.
    pub evidence: Option<PathBuf>,
}

pub async fn run(options: &Options) -> anyhow::Result<()> {
    let binaries =
        if let Some(sabotage) = options.sabotage { sabotage.build().await? } else { programs::built()? };
    let runs = futures_util::stream::iter(options.seed..options.seed + options.seeds).map(|seed| {
        let binaries = &binaries;
        async move {
            (
                seed,
                if options.recovery {
                    recovery::run_seed(seed, binaries).await
                } else {
                    run_seed(seed, binaries).await
                },
            )
        }
    });
    let mut runs = runs.buffer_unordered(options.jobs.into());
    let (mut webhooks, mut resent, mut caught, mut unfinished) = (0, 0, 0, 0);
    while let Some((seed, report)) = runs.next().await {
        match report {
            Ok(Report { webhooks: sent, failed_attempts, violations, evidence }) => {
                println!(
                    "seed {seed}: {sent} webhooks, {failed_attempts} refused attempts, {} violations",
                    violations.len()
                );
                violations.iter().take(5).for_each(|violation| println!("  {violation}"));
                evidence.inspect(|dir| println!("  the data and logs are in {}", dir.display()));
                (webhooks, resent, caught) =
                    (webhooks + sent, resent + failed_attempts, caught + usize::from(!violations.is_empty()));
            }
            Err(error) => {
                println!("seed {seed} did not finish: {error:?}");
                unfinished += 1;
            }
        }
    }
    println!(
        "{} seeds, {webhooks} webhooks, {resent} refused attempts; {caught} broke a promise, {unfinished} did not finish",
        options.seeds
    );
    match options.sabotage {
        Some(_) => anyhow::ensure!(caught > 0, "the sabotage was not caught"),
        None => anyhow::ensure!(caught + unfinished == 0, "some seeds failed"),
    }
    Ok(())
}

/// On a cluster, a NATS fault strikes the stream's leader.
fn nats_for(seed: u64) -> NatsKind {
    match seed {
        _ if seed.is_multiple_of(5) => NatsKind::Cluster,
        _ if !seed.is_multiple_of(2) => NatsKind::Installed,
        _ if nix::unistd::Uid::effective().is_root() => NatsKind::OnOwnDisk,
        _ => {
            // Straight to standard error, which a test's capture does not hide.
            writeln!(
                std::io::stderr(),
                "seed {seed} runs without a full disk or power loss, which need root"
            )
            .ok();
            NatsKind::SyncAlways
        }
    }
}

/// Every fault once, in the seed's order, each under its own share of the traffic.
pub async fn run_seed(seed: u64, binaries: &Path) -> anyhow::Result<Report> {
    let mut random = StdRng::seed_from_u64(seed);
    let scenario = Scenario::with_decisions(seed, PEOPLE);
    let webhooks = scenario.webhooks(seed, DISORDER);
    let nats = nats_for(seed);
    let mut faults = Vec::from(Fault::ALL);
    faults.retain(|fault| !fault.needs_own_disk() || nats == NatsKind::OnOwnDisk);
    faults.shuffle(&mut random);

    let mut rig = Rig::start(nats, binaries).await?;
    let (meta, (queue, queued)) = (Meta::to(&rig.gateways), mpsc::unbounded_channel());
    let (crm, caller) = (Crm::of(&rig.stack), Caller::of(&rig.serve));
    rig.graph.world().messaging.gateway = Some(meta.clone());
    sends::unsettle(&rig.graph, seed);
    let mut timeline = std::fs::File::create(rig.stack.dir.join("logs/faults.log"))?;
    let breaking = async {
        let queue = queue;
        for (fault, share) in faults.iter().zip(webhooks.chunks(webhooks.len().div_ceil(faults.len()))) {
            share.iter().try_for_each(|webhook| queue.send(webhook.clone()))?;
            writeln!(timeline, "{} {fault:?}", chrono::Utc::now())?;
            fault.strike(&mut rig, &mut random).await.with_context(|| format!("{fault:?}"))?;
        }
        Ok(())
    };
    let all_sent = CancellationToken::new();
    let sending = async {
        let _when_done = all_sent.drop_guard_ref();
        send_steadily(&meta, queued).await
    };
    let deciding = async { Ok(decide_meanwhile(&crm, &scenario, &meta, &all_sent).await) };
    let (failed_attempts, waiting, ..) =
        tokio::try_join!(sending, deciding, breaking, sends::request_all(&caller, sends::UNDER_FAULTS))
            .with_context(|| format!("see {}", rig.stack.keep().display()))?;
    // A failure to finish, and no violation: with work still waiting, the checks below would prove nothing.
    let settling = async {
        sends::await_all(&rig.stack, &rig.graph).await?;
        sends::request_all(&caller, sends::IN_CALM).await?;
        sends::await_all(&rig.stack, &rig.graph).await?;
        rig.settle().await?;
        // With nothing left in the stream, no decision has to wait for a busy machine.
        let undecided = async { crm.decide(waiting?, &meta).await }.await;
        rig.settle().await.map(|()| undecided)
    };
    let undecided =
        settling.await.with_context(|| format!("it never settled; see {}", rig.stack.keep().display()))?;
    let mut violations = sends::check(&rig.stack, &rig.graph).await?;
    violations.extend(check::regressions(&rig.stack).await?);
    rig.transcript.read(&rig.stack).await?;
    violations.extend(order::check(&rig.stack, &rig.transcript, &rig.receiver).await?);
    match undecided {
        Ok(()) => {
            violations.extend(check::stored(&rig.stack, &scenario).await?);
            violations.extend(check::events(&rig.stack, &scenario, &rig.receiver.events()).await?);
        }
        // The scenario was not played out, so it says nothing about who should be whom. What was lost is still lost.
        Err(error) => {
            violations.extend(check::lost(&rig.stack, &scenario).await?);
            if violations.is_empty() {
                return Err(error.context(format!("see {}", rig.stack.keep().display())));
            }
        }
    }
    if violations.is_empty() {
        writeln!(timeline, "{} ordeals", chrono::Utc::now())?;
        violations = ordeal::run(&mut rig, seed, &mut random)
            .await
            .with_context(|| format!("see {}", rig.stack.keep().display()))?;
    }
    let evidence = (!violations.is_empty()).then(|| rig.stack.keep());
    Ok(Report { webhooks: webhooks.len(), failed_attempts, violations, evidence })
}

/// The faults pace the traffic, so a decision's deadline starts only once its messages are there, or all are sent.
/// Makes each decision whose people are stored before the traffic ends, and returns the rest.
async fn decide_meanwhile<'a>(
    crm: &Crm,
    scenario: &'a Scenario,
    meta: &Meta,
    all_sent: &CancellationToken,
) -> anyhow::Result<&'a [Decision]> {
    let mut waiting = scenario.decisions.as_slice();
    while let Some((decision, later)) = waiting.split_first()
        && all_sent.run_until_cancelled(crm.hears_of(decision)).await.is_some()
    {
        crm.decide(std::slice::from_ref(decision), meta).await?;
        waiting = later;
    }
    Ok(waiting)
}

async fn send_steadily(meta: &Meta, mut queued: mpsc::UnboundedReceiver<Bytes>) -> anyhow::Result<usize> {
    let paced = futures_util::stream::poll_fn(|context| queued.poll_recv(context)).then(async |webhook| {
        tokio::time::sleep(SEND_EVERY).await;
        webhook
    });
    let failures: Vec<_> =
        paced.map(|webhook| meta.deliver(webhook)).buffer_unordered(IN_FLIGHT).collect().await;
    failures.into_iter().sum()
}
