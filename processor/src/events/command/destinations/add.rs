//! `destinations add` and `destinations rotate`

use std::time::Duration;

use bustia_rules::event::{EventType, FORWARDED};
use bustia_shared::settings::BadSetting;
use bustia_shared::stream::parse_age;
use bustia_shared::{bad_setting, secret_setting};
use clap::builder::PossibleValuesParser;
use secrecy::ExposeSecret;
use serde_json::json;

use super::format_of;
use crate::cli::output::Output;
use crate::events::destinations::{self, Destination};
use crate::events::{MOST_IN_FLIGHT, signing};
use crate::postgres::Conn;
use bustia_rules::conversation::LONGEST_TURN;

const USUAL_IN_FLIGHT: i32 = 32;
const USUAL_QUIET_MS: i32 = 3000;

secret_setting!(
    SigningSecret,
    "secret",
    "BUSTIA_DESTINATION_SECRET",
    "The signing secret (whsec_...); by default the one it has, else a new one"
);

/// What is left out stays as it is, for a destination that exists.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// What to call it
    name: String,
    /// Where its events are posted
    #[arg(value_parser = crate::http::parse_url)]
    url: url::Url,
    /// The event types that it wants, comma-separated [default: those it has, else all but turn.ready]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(EventType::ALL.iter().map(|kind| kind.name())))]
    types: Vec<String>,
    /// What it is sent [default: what it was, else events]
    #[arg(long)]
    format: Option<Format>,
    /// The most requests that it gets at once, from all processors [default: what it was, else 32]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_IN_FLIGHT)))]
    max_in_flight: Option<u16>,

    /// How long a person must be quiet before it gets their turn.ready [default: what it was, else 3s]
    #[arg(long, value_name = "TIME", value_parser = parse_quiet_ms)]
    quiet_for: Option<i32>,
    #[command(flatten)]
    signing: Signing,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
enum Format {
    /// Bustia's events, signed by Standard Webhooks
    Events,
    /// Each webhook as Meta sent it, with Meta's signature
    Meta,
}

#[derive(clap::Args, Debug)]
pub struct Signing {
    /// How long a secret that is replaced goes on signing, beside the new one
    #[arg(long, default_value = "24h", value_parser = parse_age)]
    overlap: Duration,
    #[command(flatten)]
    secret: SigningSecret,
}

pub async fn run(options: &Options, conn: &mut Conn, output: Output) -> anyhow::Result<()> {
    let (name, given) = (&options.name, options.signing.given()?);
    let mut destination = destinations::find(conn, name).await?.unwrap_or_else(|| Destination {
        name: name.clone(),
        url: String::new(),
        secret: given.clone().unwrap_or_else(signing::new_secret),
        previous_secret: None,
        previous_secret_until: None,
        types: Vec::new(),
        max_in_flight: USUAL_IN_FLIGHT,
        quiet_for_ms: USUAL_QUIET_MS,
    });
    destination.url = options.url.to_string();
    destination.types = options.types_for(&destination)?;
    destination.max_in_flight = options.max_in_flight.map_or(destination.max_in_flight, i32::from);
    destination.quiet_for_ms = options.quiet_for.unwrap_or(destination.quiet_for_ms);
    if let Some(secret) = given {
        options.signing.replace(&mut destination, secret);
    }
    destinations::save(conn, &destination).await?;
    destinations::revive(conn, name).await?;

    let Destination { url, secret, types, .. } = &destination;
    let secret = Some(secret).filter(|_| !destination.is_forwarded_to());
    let result = json!({"name": name, "url": url, "format": format_of(&destination), "types": types, "secret": secret});
    output.show(&result, || match secret {
        Some(secret) => format!("Events now go to {name}. Verify them with the secret\n{secret}"),
        None => {
            format!("Webhooks now go to {name} as Meta sent them. Verify them with the Meta app's secret.")
        }
    })
}

pub async fn rotate(
    mut destination: Destination,
    signing: &Signing,
    conn: &mut Conn,
    output: Output,
) -> anyhow::Result<()> {
    anyhow::ensure!(!destination.is_forwarded_to(), "it gets Meta's own signature, so it has no secret here");
    signing.replace(&mut destination, signing.given()?.unwrap_or_else(signing::new_secret));
    destinations::save(conn, &destination).await?;
    let Destination { name, secret, previous_secret_until, .. } = &destination;
    output.show(
        &json!({"name": name, "secret": secret, "previous_secret_until": previous_secret_until}),
        || {
            format!(
                "The old secret signs too for {}. Give {name} the new one:\n{secret}",
                humantime::format_duration(signing.overlap)
            )
        },
    )
}

fn parse_quiet_ms(text: &str) -> Result<i32, String> {
    let quiet = humantime::parse_duration(text).ok().filter(|quiet| *quiet <= LONGEST_TURN);
    quiet.map(|quiet| quiet.as_millis() as i32).ok_or("give a time of up to 30s, such as 3s or 500ms".into())
}

impl Options {
    fn types_for(&self, destination: &Destination) -> anyhow::Result<Vec<String>> {
        let was_meta = destination.is_forwarded_to();
        if self.format.map_or(was_meta, |format| format == Format::Meta) {
            if !self.types.is_empty() {
                bad_setting!("--types does not go with the format meta, which forwards every webhook");
            }
            Ok(vec![FORWARDED.into()])
        } else if !self.types.is_empty() {
            Ok(self.types.clone())
        } else if was_meta || destination.types.is_empty() {
            Ok(EventType::usual().map(|kind| kind.name().into()).collect())
        } else {
            Ok(destination.types.clone())
        }
    }
}

impl Signing {
    fn given(&self) -> anyhow::Result<Option<String>> {
        let Some(secret) = self.secret.optional()? else { return Ok(None) };
        signing::key_of(secret.expose_secret())
            .map_err(|cause| BadSetting(format!("BUSTIA_DESTINATION_SECRET: {cause}")))?;
        Ok(Some(secret.expose_secret().to_owned()))
    }

    fn replace(&self, destination: &mut Destination, secret: String) {
        if secret != destination.secret {
            destination.previous_secret = Some(std::mem::replace(&mut destination.secret, secret));
            destination.previous_secret_until = Some(chrono::Utc::now() + self.overlap);
        }
    }
}
