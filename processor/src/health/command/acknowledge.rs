//! `alarms`

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use crate::alarms::{acknowledgements, incidents};
use crate::cli::open;
use crate::cli::output::Output;
use crate::health::snapshot::standing_concerns;
use crate::health::table::{ALARMS, Row};
use crate::postgres::wake;
use crate::settings::Settings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say that you have seen what raised an alarm. It clears, until there is a new cause
    Ack {
        /// The alarm's name, as `status` shows it
        #[arg(value_parser = acknowledgeable())]
        alarm: &'static Row,
    },
}

fn acknowledgeable() -> impl TypedValueParser<Value = &'static Row> {
    let names = ALARMS.iter().filter(|row| row.can_be_acknowledged()).map(|row| row.name);
    PossibleValuesParser::new(names)
        .try_map(|name| ALARMS.iter().find(|row| row.name == name).ok_or("no such alarm"))
}

pub async fn run(
    Command::Ack { alarm }: &Command,
    settings: &Settings,
    output: Output,
) -> anyhow::Result<bool> {
    let conn = open::to_inspect(settings).await?;
    let name = alarm.name;
    let concerns = standing_concerns(&conn).await?;
    let causes: Vec<_> = concerns
        .iter()
        .filter(|concern| alarm.topics.contains(&concern.topic))
        .map(|concern| concern.cause.as_str())
        .collect();
    let count = incidents::acknowledge(&conn, alarm.incidents).await?
        + acknowledgements::acknowledge_causes(&conn, name, &causes).await?;
    wake::processors(&conn).await?;
    output.show(&json!({"alarm": name, "acknowledged": count}), || match count {
        0 => format!("{name} was not raised."),
        _ => format!("Acknowledged {name}."),
    })?;
    Ok(true)
}
