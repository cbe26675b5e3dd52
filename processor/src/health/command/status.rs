//! `status`

use serde::Serialize;

use crate::alarms::{Severity, Thresholds};
use crate::cli::output::{Output, table};
use crate::elapsed::ago;
use crate::health::snapshot::{NatsState, Reached, Snapshot, Sources};
use crate::health::table::{Alarm, is_well, raised};
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    thresholds: Thresholds,
}

#[derive(Serialize)]
struct Status {
    ok: bool,
    alarms: Vec<Alarm>,
    #[serde(flatten)]
    snapshot: Snapshot,
}

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let snapshot =
        Snapshot::take(&Sources { database: settings.database()?, nats: settings.nats()? }, &[]).await;
    let alarms = raised(&snapshot, &options.thresholds);
    let status = Status { ok: is_well(&alarms), alarms, snapshot };
    output.show(&status, || describe(&status))?;
    Ok(status.ok)
}

fn describe(status: &Status) -> String {
    let mut sections: Vec<_> = status
        .alarms
        .iter()
        .map(|alarm| {
            let label = if alarm.severity == Severity::Critical { "ALARM" } else { "WARNING" };
            format!("{label} {}: {}\n  {}\n  {}\n", alarm.name, alarm.title, alarm.detail, alarm.remedy)
        })
        .collect();
    if status.ok {
        sections.push("All is well.\n".into());
    }
    sections.extend(status.snapshot.nats.up().into_iter().flat_map(describe_nats));
    if let Reached::Up(database) = &status.snapshot.database {
        let pending = database.pending_migrations.len();
        sections.push(format!(
            "Database: {pending} pending migrations, {} dead letters, {} exhausted events\n",
            database.parked.dead_letters, database.events.exhausted_events
        ));
        sections.extend(database.archive.as_ref().map(crate::history::command::archive::describe));
    }
    sections.join("\n")
}

fn describe_nats(nats: &NatsState) -> Vec<String> {
    let gateways = nats.gateways.iter().map(|gateway| {
        let counts = [
            gateway.accepted,
            gateway.wrong_signature,
            gateway.unsigned,
            gateway.too_large,
            gateway.unavailable,
        ];
        let [accepted, wrong, unsigned, too_large, unavailable] = counts.map(|count| count.to_string());
        [
            gateway.instance.name.clone(),
            ago(gateway.last_accepted_at),
            accepted,
            wrong,
            unsigned,
            too_large,
            unavailable,
        ]
    });
    let secrets = nats.gateways.iter().flat_map(|gateway| {
        gateway.secrets.iter().map(|secret| {
            [secret.fingerprint.clone(), gateway.instance.name.clone(), ago(secret.last_match_at)]
        })
    });
    let processors = nats.processors.iter().map(|processor| {
        let state = match (&processor.waiting_for, &processor.set_aside) {
            (Some(cause), _) => format!("waiting: {cause}"),
            (None, Some(cause)) => format!("working; some wait, since {cause}"),
            (None, None) => "working".into(),
        };
        [processor.instance.name.clone(), processor.webhooks.to_string(), state]
    });
    let durability = if nats.version.starts_with("2.9.") {
        " (before 2.10, an ack may not survive power loss)"
    } else {
        ""
    };
    vec![
        table(
            [
                "GATEWAY",
                "LAST ACCEPTED",
                "ACCEPTED",
                "WRONG SIGNATURE",
                "UNSIGNED",
                "TOO LARGE",
                "UNAVAILABLE",
            ],
            gateways,
        ),
        table(["SECRET", "ON GATEWAY", "LAST MATCH"], secrets),
        table(["PROCESSOR", "WEBHOOKS", "STATE"], processors),
        nats.stream.as_ref().map_or_else(
            || "The stream does not exist yet.\n".into(),
            crate::history::command::stream::describe,
        ),
        format!("NATS {}{durability}, max_payload {}\n", nats.version, nats.max_payload),
    ]
}
