// An optimised build lays out the nested futures of a command, which go deeper than the default allows.
#![recursion_limit = "256"]

use std::process::ExitCode;

use bustia_processor::Cli;
use bustia_shared::{settings, shutdown};

/// Webhooks are parsed on one thread and freed on another, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    shutdown::exit_on_panic();
    settings::exit_code(settings::parse::<Cli>(Cli::command_line()).run().await)
}
