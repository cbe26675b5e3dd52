//! `alarms`

use clap::ValueEnum;
use serde_json::json;

use crate::alarms::{acknowledgements, incidents};
use crate::cli::open;
use crate::cli::output::Output;
use crate::health::alarms::Acknowledgeable;
use crate::health::snapshot::standing_concerns;
use crate::postgres::wake;
use crate::settings::Settings;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// Say that you have seen what raised an alarm. It clears, until there is a new cause
    Ack { alarm: Acknowledgeable },
}

pub async fn run(
    Command::Ack { alarm }: &Command,
    settings: &Settings,
    output: Output,
) -> anyhow::Result<bool> {
    let conn = open::to_inspect(settings).await?;
    let name = alarm.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    let concerns = standing_concerns(&conn).await?;
    let causes: Vec<_> = concerns
        .iter()
        .filter(|concern| alarm.topics().contains(&concern.topic))
        .map(|concern| concern.cause.as_str())
        .collect();
    let count = incidents::acknowledge(&conn, alarm.incidents()).await?
        + acknowledgements::acknowledge_causes(&conn, &name, &causes).await?;
    wake::processors(&conn).await?;
    output.show(&json!({"alarm": name, "acknowledged": count}), || match count {
        0 => format!("{name} was not raised."),
        _ => format!("Acknowledged {name}."),
    })?;
    Ok(true)
}
