use std::process::ExitCode;

use bustia_shared::{settings, shutdown};
use bustia_processor::Cli;

/// Webhooks are parsed on one thread and freed on another, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    shutdown::exit_on_panic();
    settings::exit_code(settings::parse::<Cli>(Cli::command_line()).run().await)
}
