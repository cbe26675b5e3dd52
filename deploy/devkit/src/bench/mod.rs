//! The benchmark. `docs/performance.md` gives the method and the figures.

mod archive;
mod backlog;
mod bare;
mod bot;
mod chart;
mod cpu;
mod journal;
mod latency;
mod load;
mod peers;
mod report;
mod sends;
mod size;
mod throughput;
mod traffic;

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use self::report::Figures;
use crate::stack::Stack;
use crate::stack::nats::NatsKind;

#[derive(clap::Args)]
pub struct Options {
    /// Run only these parts [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// Each figure is the median of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=15))]
    runs: u8,
    /// Each makes four webhooks. Every part shrinks with it, and its labels then overstate
    #[arg(long, default_value_t = 50_000, value_parser = clap::value_parser!(u32).range(1000..=200_000))]
    contacts: u32,
    /// Write a chart of the throughput figures here, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Part {
    /// First POST to last commit
    Committed,
    /// The same with the journal's triggers turned off
    Journal,
    /// The direct handler and pywa
    Peers,
    /// The gateway alone, and a bare handler
    Gateway,
    /// Draining a backlog, and replaying it
    Stages,
    /// Rebuilding a database from the archive alone
    Archive,
    /// With `sync_interval: always`
    SyncAlways,
    /// With a destination for the default types of event
    Bot,
    /// With a destination for turns
    Turns,
    /// Sending a campaign, with and without a limit
    Sends,
    /// Latency at 3,300 a second
    Steady,
    /// One processor and four, with a distant database
    ScaleOut,
    /// Memory on a backlog of 3 MB bodies
    LargeBodies,
    /// Draining and the console at 2 million messages
    Size,
    /// A snapshot of a million leads, beside live traffic
    Snapshot,
}

pub async fn run(options: &Options) -> anyhow::Result<()> {
    let parts = if options.only.is_empty() { Part::value_variants() } else { &options.only };
    let (usual, mut figures) = (traffic::usual(0, options.contacts), Figures::default());
    // Runs are interleaved, so that a slow minute on the machine weighs on peers and product alike.
    for run in 1..=options.runs {
        for part in parts {
            match part {
                Part::Committed => throughput::committed(&usual, &mut figures).await?,
                Part::Journal => journal::without(&usual, &mut figures).await?,
                Part::Peers => peers::measure(&usual, &mut figures).await?,
                Part::Gateway => bare::compare(&usual, &mut figures).await?,
                Part::Stages => backlog::stages(&usual, &mut figures).await?,
                Part::Archive => archive::measure(&usual, &mut figures).await?,
                Part::SyncAlways => throughput::with_sync_always(&usual, &mut figures).await?,
                Part::Bot => bot::measure(&usual, &mut figures).await?,
                Part::Turns => throughput::with_turns(&usual, &mut figures).await?,
                Part::Sends => sends::measure(options.contacts, &mut figures).await?,
                Part::Steady => latency::measure(&usual, &mut figures).await?,
                Part::ScaleOut => backlog::scale_out(&usual, &mut figures).await?,
                Part::LargeBodies => backlog::large_bodies(options.contacts / 1000, &mut figures).await?,
                Part::Size if run == options.runs => {
                    size::measure(options.runs, options.contacts, &mut figures).await?
                }
                Part::Snapshot if run == options.runs => {
                    journal::snapshot(&usual, 20 * options.contacts, &mut figures).await?
                }
                Part::Size | Part::Snapshot => {}
            }
        }
    }
    println!("\n{}", figures.tables());
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::svg(&figures)?)?;
    }
    Ok(())
}

async fn migrated_stack(kind: NatsKind) -> anyhow::Result<Stack> {
    let mut stack = Stack::start_on(kind).await?;
    stack.set("BUSTIA_STREAM_MAX_BYTES", "3GiB");
    stack.set("BUSTIA_ARCHIVE", "archive");
    stack.json(&["migrate"]).await?;
    Ok(stack)
}

/// Waits for the last ack, which follows the last commit. It looks often and over one connection,
/// so that looking neither blurs the time nor takes much of it.
async fn all_acked(stack: &Stack) -> anyhow::Result<()> {
    let stream = stack.stream().await?;
    let last = stream.cached_info().state.last_sequence;
    let looking = async {
        while !stream
            .consumer_info("processor")
            .await
            .is_ok_and(|info| info.ack_floor.stream_sequence >= last)
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    Ok(tokio::time::timeout(Duration::from_secs(600), looking).await?)
}
