//! Reading and changing what Meta knows of the app, the token, the accounts and their numbers.

use bustia_rules::time::Time;
use bustia_whatsapp::json::{Lenient, as_text};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::{Failure, Graph, call};

const PAYMENT_FAULT: &str = "141006";
const OBJECT: &str = "whatsapp_business_account";
pub const SCOPES: [&str; 2] = ["whatsapp_business_messaging", "whatsapp_business_management"];

/// An app's id with one of its secrets, which together are a token.
pub struct App<'a> {
    pub id: &'a str,
    pub secret: SecretString,
}

#[derive(Clone)]
pub struct Subscription {
    pub callback_url: String,
    pub is_active: bool,
    pub fields: Vec<String>,
}

pub struct TokenInfo {
    pub app_id: Option<String>,
    pub is_valid: bool,
    /// None if it never does.
    pub expires_at: Option<Time>,
    pub scopes: Vec<String>,
    /// Meta leaves these out when the token is not limited to some accounts.
    pub accounts: Vec<String>,
}

pub struct SubscribedApp {
    pub id: String,
    pub override_url: Option<String>,
}

pub struct Number {
    pub id: String,
    pub display: String,
    pub quality: Option<String>,
    pub status: Option<String>,
}

pub struct NumberHealth {
    pub override_url: Option<String>,
    /// `AVAILABLE`, `LIMITED` or `BLOCKED`.
    pub can_send: Option<String>,
    /// A payment fault is all that blocks it, and that leaves replies free.
    pub blocks_only_paid_messages: bool,
    pub reasons: Vec<String>,
    pub account: Option<String>,
}

impl App<'_> {
    fn token(&self) -> SecretString {
        format!("{}|{}", self.id, self.secret.expose_secret()).into()
    }
}

impl Graph {
    /// That this succeeds at all shows that the secret is current.
    pub async fn subscription(&self, app: &App<'_>) -> Result<Option<Subscription>, Failure> {
        let answer = call(self.client.get(self.url(&[app.id, "subscriptions"])), &app.token()).await?;
        Ok(answer.list("data").iter().find(|one| one.at("object") == OBJECT).map(|json| Subscription {
            callback_url: json.text("callback_url").unwrap_or_default(),
            is_active: json.at("active") != false,
            fields: json.list("fields").iter().filter_map(|field| field.text("name")).collect(),
        }))
    }

    /// Meta first runs the handshake against the URL.
    pub async fn subscribe(
        &self,
        app: &App<'_>,
        wanted: &Subscription,
        verify_token: &SecretString,
    ) -> Result<(), Failure> {
        let body = json!({
            "object": OBJECT,
            "callback_url": wanted.callback_url,
            "verify_token": verify_token.expose_secret(),
            "fields": wanted.fields.join(","),
        });
        call(self.client.post(self.url(&[app.id, "subscriptions"])).json(&body), &app.token()).await.map(drop)
    }

    pub async fn token_info(&self) -> Result<TokenInfo, Failure> {
        let answer = self.get(&["debug_token"], &[("input_token", self.token()?.expose_secret())]).await?;
        let data = answer.at("data");
        let granted = data
            .list("granular_scopes")
            .iter()
            .filter(|one| SCOPES.iter().any(|scope| one.at("scope") == scope));
        let mut accounts: Vec<_> =
            granted.flat_map(|one| one.list("target_ids")).filter_map(as_text).collect();
        accounts.sort();
        accounts.dedup();
        Ok(TokenInfo {
            app_id: data.text("app_id"),
            is_valid: data.at("is_valid") == true,
            expires_at: data.time("expires_at"),
            scopes: data.list("scopes").iter().filter_map(as_text).collect(),
            accounts,
        })
    }

    /// Those in the settings, else those that the token names.
    pub async fn accounts(&self) -> Result<Vec<String>, Failure> {
        match self.settings.account_id.as_slice() {
            [] => Ok(self.token_info().await?.accounts),
            given => Ok(given.to_vec()),
        }
    }

    pub async fn subscribed_apps(&self, account: &str) -> Result<Vec<SubscribedApp>, Failure> {
        let app = |json: serde_json::Value| {
            let id = json.at("whatsapp_business_api_data").text("id")?;
            Some(SubscribedApp { id, override_url: json.text("override_callback_uri") })
        };
        Ok(self.list(&[account, "subscribed_apps"], &[]).await?.into_iter().filter_map(app).collect())
    }

    /// Subscribes the token's app. If it was subscribed already, this erases the account's override.
    pub async fn subscribe_account(&self, account: &str) -> Result<(), Failure> {
        self.call_proving(|| self.client.post(self.url(&[account, "subscribed_apps"]))).await.map(drop)
    }

    pub async fn numbers(&self, account: &str) -> Result<Vec<Number>, Failure> {
        let number = |json: serde_json::Value| {
            let id = json.text("id")?;
            let display = json.text("display_phone_number").unwrap_or_else(|| id.clone());
            Some(Number { id, display, quality: json.text("quality_rating"), status: json.text("status") })
        };
        let fields = [("fields", "id,display_phone_number,quality_rating,status")];
        Ok(self.list(&[account, "phone_numbers"], &fields).await?.into_iter().filter_map(number).collect())
    }

    pub async fn number_health(&self, number: &str) -> Result<NumberHealth, Failure> {
        let answer = self.get(&[number], &[("fields", "webhook_configuration,health_status")]).await?;
        let entities = answer.at("health_status").list("entities");
        let unwell = || entities.iter().filter(|entity| entity.at("can_send_message") != "AVAILABLE");
        let errors = unwell()
            .flat_map(|entity| entity.list("errors"))
            .filter_map(|error| error.text("error_description"));
        let blocking = entities.iter().filter(|entity| entity.at("can_send_message") == "BLOCKED");
        let codes: Vec<_> =
            blocking.flat_map(|entity| entity.list("errors")).map(|error| error.text("error_code")).collect();
        Ok(NumberHealth {
            blocks_only_paid_messages: !codes.is_empty()
                && codes.iter().all(|code| code.as_deref() == Some(PAYMENT_FAULT)),
            override_url: answer.at("webhook_configuration").text("phone_number"),
            can_send: answer.at("health_status").text("can_send_message"),
            reasons: errors
                .chain(unwell().flat_map(|entity| entity.list("additional_info")).filter_map(as_text))
                .collect(),
            account: entities
                .iter()
                .find(|entity| entity.at("entity_type") == "WABA")
                .and_then(|entity| entity.text("id")),
        })
    }

    pub async fn remove_override(&self, number: &str) -> Result<(), Failure> {
        self.post(&[number], &json!({"webhook_configuration": {"override_callback_uri": ""}})).await.map(drop)
    }
}
