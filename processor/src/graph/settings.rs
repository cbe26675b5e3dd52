//! What Bustia may know of the Meta app. All of it is optional.

use bustia_shared::secret_setting;
use bustia_shared::settings::BadSetting;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

secret_setting!(
    GraphToken,
    "graph-token",
    "WHATSAPP_GRAPH_TOKEN",
    "A Graph API token; turns on sending, and with a media store the copying of media"
);
secret_setting!(
    AppSecret,
    "app-secret",
    "WHATSAPP_APP_SECRET",
    "The gateways' app secrets, for checking the set-up, signing a forwarded webhook that was cut down, and an app that requires a proof of its secret"
);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct GraphSettings {
    #[command(flatten)]
    pub token: GraphToken,
    /// The Graph API, with its version
    #[arg(long, env = "WHATSAPP_GRAPH_URL", default_value = "https://graph.facebook.com/v26.0", value_parser = crate::http::parse_url, global = true)]
    pub graph_url: Url,
    /// The Meta app's id; turns on the repeated check of the set-up
    #[arg(long, env = "WHATSAPP_APP_ID", value_parser = parse_id, global = true)]
    pub app_id: Option<String>,
    #[command(flatten)]
    pub app_secret: AppSecret,
    /// WhatsApp Business Accounts, comma-separated [default: those that the token names]
    #[arg(long, env = "WHATSAPP_ACCOUNT_ID", value_delimiter = ',', value_parser = parse_id, global = true)]
    pub account_id: Vec<String>,
    /// Where Meta reaches the gateway; /webhook is added if it has no path
    #[arg(long, env = "BUSTIA_PUBLIC_URL", value_parser = parse_public_url, global = true)]
    pub public_url: Option<Url>,
}

impl GraphSettings {
    /// The last comes first, since that is where a new one is added.
    pub fn app_secrets(&self) -> Result<Vec<SecretString>, BadSetting> {
        let all = self.app_secret.required()?;
        let each = all.expose_secret().rsplit([',', '\n']).map(str::trim);
        Ok(each.filter(|secret| !secret.is_empty()).map(SecretString::from).collect())
    }
}

pub fn parse_id(text: &str) -> Result<String, &'static str> {
    let id = text.trim();
    let is_id = (1..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_digit());
    is_id.then(|| id.to_owned()).ok_or("Meta's ids are digits")
}

fn parse_public_url(text: &str) -> Result<Url, &'static str> {
    let mut url = crate::http::parse_url(text)?;
    if url.path() == "/" {
        url.set_path("/webhook");
    }
    Ok(url)
}
