//! The faults that must lose nothing. Each is mended before the next begins, though its effects may still be in flight.

use std::time::Duration;

use anyhow::Context;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedMutRandom;
use tokio::time::sleep;

use super::rig::Rig;
use crate::meta::Meta;
use crate::stack::process::Signal;
use crate::stack::proxy::{Link, Proxy};
use crate::stack::{Role, Stack};
use crate::wait;

const PAST_THE_ACK_WAIT: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillGateway,
    PauseGateway,
    KillProcessors,
    PauseProcessor,
    RestartNats,
    CrashNats,
    RestartPostgres,
    CrashPostgres,
    CutNats,
    CutDatabase,
    DelayBoth,
    FullStream,
    ReadOnlyDatabase,
    LongOutage,
    Replay,
    SilentDatabase,
    LockedLeads,
    SecondDatabase,
    FullDisk,
    PowerLoss,
}

impl Fault {
    pub const ALL: [Self; 20] = [
        Self::KillGateway,
        Self::PauseGateway,
        Self::KillProcessors,
        Self::PauseProcessor,
        Self::RestartNats,
        Self::CrashNats,
        Self::RestartPostgres,
        Self::CrashPostgres,
        Self::CutNats,
        Self::CutDatabase,
        Self::DelayBoth,
        Self::FullStream,
        Self::ReadOnlyDatabase,
        Self::LongOutage,
        Self::Replay,
        Self::SilentDatabase,
        Self::LockedLeads,
        Self::SecondDatabase,
        Self::FullDisk,
        Self::PowerLoss,
    ];

    pub fn needs_own_disk(self) -> bool {
        matches!(self, Self::FullDisk | Self::PowerLoss)
    }

    pub async fn strike(self, rig: &mut Rig, random: &mut StdRng) -> anyhow::Result<()> {
        sleep(Duration::from_millis(random.random_range(100..500))).await;
        let lasting = Duration::from_millis(random.random_range(300..1200));
        let Rig { stack, gateways, processors, database_link, nats_links, .. } = rig;
        match self {
            Self::KillGateway => {
                let gateway = gateways.choose_mut(random).unwrap();
                gateway.end(Signal::SIGKILL).await?;
                sleep(lasting).await;
                gateway.start()?;
            }
            Self::KillProcessors => {
                for processor in processors {
                    processor.end(Signal::SIGKILL).await?;
                    sleep(lasting / 3).await;
                    processor.start()?;
                }
            }
            Self::PauseGateway | Self::PauseProcessor => {
                let service = if matches!(self, Self::PauseGateway) { gateways } else { processors }
                    .choose_mut(random)
                    .unwrap();
                service.signal(Signal::SIGSTOP);
                sleep(lasting).await;
                service.signal(Signal::SIGCONT);
            }
            Self::RestartNats | Self::CrashNats => {
                let signal = if matches!(self, Self::CrashNats) { Signal::SIGKILL } else { Signal::SIGINT };
                stack.nats.leader().await?.end(signal).await?;
                sleep(lasting).await;
                stack.nats.resume().await?;
            }
            Self::RestartPostgres | Self::CrashPostgres | Self::LongOutage => {
                if matches!(self, Self::RestartPostgres) {
                    stack.postgres.stop().await
                } else {
                    stack.postgres.crash().await
                }?;
                sleep(if matches!(self, Self::LongOutage) { PAST_THE_ACK_WAIT } else { lasting }).await;
                stack.postgres.resume().await?;
            }
            Self::CutNats => impair(nats_links.iter(), Link::Cut, lasting).await,
            Self::CutDatabase => impair([&*database_link], Link::Cut, lasting).await,
            Self::DelayBoth => {
                impair(nats_links.iter().chain([&*database_link]), Link::Up(lasting / 20), lasting).await
            }
            Self::FullStream => fill_stream(rig, lasting).await?,
            Self::ReadOnlyDatabase => {
                stack.configure_postgres("default_transaction_read_only", "on").await?;
                sleep(lasting).await;
                stack.configure_postgres("default_transaction_read_only", "off").await?;
            }
            // An operator would run it again if an earlier fault's wake made it fail.
            Self::Replay => _ = wait::until("a replay", async || stack.json(&["replay"]).await).await?,
            Self::SilentDatabase => impair([&*database_link], Link::Silent, lasting).await,
            Self::LockedLeads => {
                let crm = stack.client().await?;
                crm.batch_execute("begin; select from bustia.leads where id % 3 = 0 for update skip locked")
                    .await?;
                sleep(2 * lasting).await;
            }
            Self::SecondDatabase => point_staging_at_the_stream(stack, lasting).await?,
            Self::FullDisk => {
                let disk = stack.nats.disk.as_ref().context("NATS has no disk of its own")?;
                disk.fill()?;
                sleep(2 * lasting).await;
                disk.make_room()?;
                // NATS refuses writes to the stream until it is restarted.
                stack.nats.servers[0].end(Signal::SIGKILL).await?;
                stack.nats.resume().await?;
            }
            Self::PowerLoss => stack.nats.cut_power(lasting).await?,
        }
        Ok(())
    }
}

async fn impair<'a>(links: impl IntoIterator<Item = &'a Proxy> + Clone, state: Link, lasting: Duration) {
    links.clone().into_iter().for_each(|link| link.set(state));
    sleep(lasting).await;
    links.into_iter().for_each(|link| link.set(Link::CLEAR));
}

/// A dump of the database, with its destination and its pending events, gets a processor of its own.
async fn point_staging_at_the_stream(stack: &mut Stack, lasting: Duration) -> anyhow::Result<()> {
    let (url, dump) = (stack.another_database("staging").await?, stack.backup().await?);
    stack.load_dump(&dump, &url).await?;
    let production = stack.env.insert("DATABASE_URL".into(), url).unwrap_or_default();
    let intruder = stack.launch(Role::Processor, 0);
    stack.set("DATABASE_URL", production);
    let intruder = intruder?;
    intruder.logs("the stream serves the database at").await?;
    sleep(lasting).await;
    Ok(())
}

/// With the processors paused nothing is trimmed, so gateways refuse. They then trim at the low limit.
async fn fill_stream(rig: &mut Rig, lasting: Duration) -> anyhow::Result<()> {
    // Gateways look at the stream once a second, so its last twentieth must take longer than that to fill.
    let padding = |extra: usize| format!(r#"{{"entry":[]}}{}"#, "\n".repeat(3_000_000 + extra)).into();
    Meta::to(&rig.gateways).deliver_all((0..8).map(padding)).await?;

    rig.transcript.read(&rig.stack).await?;
    rig.processors.iter().for_each(|processor| processor.signal(Signal::SIGSTOP));
    rig.stack.change_stream(|config, bytes| config.max_bytes = bytes / 96 * 100).await?;
    sleep(Duration::from_secs(1) + lasting).await;
    rig.processors.iter().for_each(|processor| processor.signal(Signal::SIGCONT));
    sleep(lasting).await;
    rig.stack.change_stream(|config, _| config.max_bytes = 1 << 29).await
}
