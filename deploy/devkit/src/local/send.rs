//! `send`

use super::Home;
use crate::meta::Meta;
use crate::meta::item::webhook;
use crate::meta::person::{Person, now};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    home: Home,
    text: String,
    /// The sender's number, as digits
    #[arg(long, default_value = "15550100123")]
    from: String,
    /// The sender's profile name
    #[arg(long)]
    name: Option<String>,
    /// Sign with this secret instead; three wrong ones raise the alarm
    #[arg(long)]
    secret: Option<String>,
}

pub async fn run(options: &Options) -> anyhow::Result<()> {
    let secret = options.secret.clone().map_or_else(|| options.home.first_line("app-secret"), Ok)?;
    let sender = Person { name: options.name.clone(), ..Person::phone(&options.from) };
    let message = sender.text(&rand::random::<u64>().to_string(), now(), &options.text);
    let status =
        Meta::new(vec![options.home.first_line("webhook-url")?], &secret).post(webhook([&message])).await?;
    anyhow::ensure!(status == 200, "the gateway answered {status}");
    println!("200 {}", message.wamid());
    Ok(())
}
