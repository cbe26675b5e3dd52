use std::process::ExitCode;

use bustia_gateway::config::{Command, Config};
use bustia_shared::{settings, shutdown};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    shutdown::exit_on_panic();
    let config: Config = settings::parse();
    config.log.install();
    let outcome = async {
        match config.command {
            Some(Command::Healthcheck) => config.ops.probe(),
            None => bustia_gateway::run(config, shutdown::on_signal()?).await,
        }
    };
    settings::exit_code(outcome.await.map(|()| ExitCode::SUCCESS))
}
