//! `destinations`

use anyhow::Context;
use bustia_shared::secret_setting;
use bustia_shared::settings::BadSetting;
use clap::builder::PossibleValuesParser;
use secrecy::ExposeSecret;
use serde_json::json;

use super::open;
use super::output::{Output, table};
use crate::config::Settings;
use crate::domain::event::EventType;
use crate::events::signing;
use crate::store::End;
use crate::store::connect::Purpose;
use crate::store::destinations::{self, Destination, Summary};

secret_setting!(
    SigningSecret,
    "secret",
    "BUSTIA_DESTINATION_SECRET",
    "The signing secret (whsec_...); by default the one it has, else a new one"
);

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// List them, with how many events wait for each
    List,
    /// Add one, or change the one of that name, and print its signing secret
    Add {
        name: String,
        #[arg(value_parser = crate::http::parse_url)]
        url: url::Url,
        /// The event types that it wants, comma-separated [default: all]
        #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(EventType::ALL.map(EventType::name)))]
        types: Vec<String>,
        #[command(flatten)]
        secret: SigningSecret,
    },
    /// Remove one, with its undelivered events
    Remove { name: String },
}

pub async fn run(command: &Command, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let mut conn = open::to_write(settings, Purpose::Command, End::Commit).await?;
    match command {
        Command::List => {
            let all = destinations::summaries(&conn).await?;
            let row = |one: &Summary| {
                [
                    one.name.clone(),
                    one.url.clone(),
                    one.waiting.to_string(),
                    one.exhausted.to_string(),
                    one.types.join("\n"),
                ]
            };
            output.show(&all, || match all.as_slice() {
                [] => "No destinations, so no events are written.".into(),
                _ => table(["NAME", "URL", "WAITING", "EXHAUSTED", "TYPES"], all.iter().map(row)),
            })?;
        }
        Command::Add { name, url, types, secret } => {
            let existing = destinations::all(&conn)
                .await?
                .into_iter()
                .find(|one| one.name == *name)
                .map(|one| one.secret);
            let given = secret.optional()?.map(|secret| secret.expose_secret().to_owned());
            let secret = given.or(existing).unwrap_or_else(signing::new_secret);
            signing::key_of(&secret)
                .map_err(|cause| BadSetting(format!("BUSTIA_DESTINATION_SECRET: {cause}")))?;
            let types = if types.is_empty() {
                EventType::ALL.map(|kind| kind.name().to_owned()).into()
            } else {
                types.clone()
            };
            let result = json!({"name": name, "url": url.as_str(), "types": types, "secret": secret});
            destinations::save(
                &conn,
                &Destination { name: name.clone(), url: url.to_string(), secret: secret.clone(), types },
            )
            .await?;
            output.show(&result, || {
                format!("Events now go to {name}. Verify them with the secret\n{secret}")
            })?;
        }
        Command::Remove { name } => {
            let dropped = destinations::remove(&mut conn, name)
                .await?
                .with_context(|| format!("there is no destination {name:?}"))?;
            output.show(&json!({"name": name, "dropped_events": dropped}), || {
                format!("Removed {name}, and {dropped} undelivered events.")
            })?;
        }
    }
    Ok(true)
}
