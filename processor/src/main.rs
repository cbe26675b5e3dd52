use std::process::ExitCode;

use bustia_shared::{settings, shutdown};

#[tokio::main]
async fn main() -> ExitCode {
    shutdown::exit_on_panic();
    settings::exit_code(settings::parse::<bustia_processor::Cli>().run().await)
}
