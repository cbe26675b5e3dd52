use std::process::ExitCode;

use bustia_shared::settings;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    settings::exit_code(settings::parse::<bustia_processor::Cli>().run().await)
}
