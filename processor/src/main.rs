use std::process::ExitCode;

use bustia_shared::settings;

#[tokio::main]
async fn main() -> ExitCode {
    settings::exit_code(settings::parse::<bustia_processor::Cli>().run().await)
}
