use bustia_devkit::{bench, faults, local, released};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

/// Runs, feeds, measures and breaks Bustia on loopback.
#[derive(Parser)]
enum Command {
    /// Run the whole system until Ctrl-C
    Up(local::up::Options),
    /// Send a signed message to the system that `up` runs
    Send(local::send::Options),
    /// Measure speed and memory
    Bench(bench::Options),
    /// Check the promises under faults
    Faults(faults::Options),
    /// Write a fixture for the upgrade tests, with the binaries of a release
    Fixture(released::Options),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let work = async {
        match Command::parse() {
            Command::Up(options) => local::up::run(&options).await,
            Command::Send(options) => local::send::run(&options).await,
            Command::Bench(options) => bench::run(&options).await,
            Command::Fixture(options) => released::write(&options).await,
            Command::Faults(options) => faults::run(&options).await,
        }
    };
    // Dropping the work stops every process that it started.
    tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
        outcome = work => outcome,
    }
}
