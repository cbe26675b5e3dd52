//! `destinations test`

use anyhow::Context;
use bustia_rules::event::{self, EventType};
use bustia_shared::secret_setting;
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::ExposeSecret;
use serde_json::json;
use sha2::Sha256;

use crate::cli::output::Output;
use crate::events::destinations::Destination;
use crate::events::{post, sample};

secret_setting!(
    AppSecret,
    "app-secret",
    "WHATSAPP_APP_SECRET",
    "Signs the sample for a destination in Meta's format"
);

#[derive(clap::Args, Debug)]
pub struct Options {
    /// The destination's name
    pub name: String,
    #[command(flatten)]
    app_secret: AppSecret,
}

/// It goes straight out, past the queue.
pub async fn run(options: &Options, to: &Destination, output: Output) -> anyhow::Result<bool> {
    let client = crate::http::client(post::TIMEOUT)?;
    let answer = if to.is_forwarded_to() {
        let (body, secrets) = (sample::WEBHOOK, options.app_secret.required()?);
        let first = secrets.expose_secret().split([',', '\n']).next().unwrap_or_default().trim();
        let mac = Hmac::<Sha256>::new_from_slice(first.as_bytes())?.chain_update(body).finalize();
        post::webhook(&client, to, body.into(), Some(&format!("sha256={}", hex::encode(mac.into_bytes()))))
            .await
    } else {
        let mut wanted = [EventType::MessageReceived].into_iter().chain(EventType::ALL.iter().copied());
        let kind = wanted.find(|kind| kind.is_among(&to.types)).context("it wants no type of event")?;
        let id = event::new_id();
        post::event(&client, to, &id, Utc::now().timestamp_micros(), &sample::event(kind, &id).to_string())
            .await
    };
    let error = answer.err().map(|refusal| refusal.error);
    output.show(
        &json!({"name": to.name, "delivered": error.is_none(), "error": error}),
        || match &error {
            None => format!("{} accepted the sample.", to.name),
            Some(error) => format!("{} did not accept the sample: {error}.", to.name),
        },
    )?;
    Ok(error.is_none())
}
