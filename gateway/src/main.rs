//! The gateway answers Meta's handshake, checks signatures, and publishes raw bodies to JetStream.
//! Start reading at `receive.rs`.

mod challenge;
mod dedup_id;
mod publish;
mod receive;
mod report;
mod routing;
mod server;
mod signature;

use std::process::ExitCode;

use bustia_shared::{settings, shutdown};

use self::server::config::{Command, Config};
use clap::CommandFactory;

/// A request is many small allocations, which the system's allocator makes more slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    shutdown::exit_on_panic();
    let config: Config = settings::parse(Config::command());
    config.log.install();
    let outcome = async {
        match config.command {
            Some(Command::Healthcheck) => config.ops.probe(),
            None => server::run(config, shutdown::on_signal()?).await,
        }
    };
    settings::exit_code(outcome.await.map(|()| ExitCode::SUCCESS))
}
