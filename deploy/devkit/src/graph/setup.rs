//! One app, one token, and one account with its number and its templates.

use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::{Value, json};

use super::{APP_ID, Answer, Query, Shared, bearer, page, respond};
use crate::meta::item::{ACCOUNT_ID, BUSINESS_PHONE, NUMBER_ID};
use crate::stack::APP_SECRET;

pub struct Setup {
    pub app_secret: String,
    pub callback_url: Option<String>,
    pub fields: Vec<String>,
    pub is_account_subscribed: bool,
    pub account_override: Option<String>,
    pub number_override: Option<String>,
    pub scopes: Vec<&'static str>,
    /// 0 for never.
    pub token_expires_at: i64,
    pub can_send: &'static str,
    /// The code that `health_status` gives, where it is not available.
    pub health_error: i64,
    pub quality: &'static str,
    /// `STANDARD` or `HIGH`.
    pub throughput: &'static str,
    /// Coexistence.
    pub is_on_business_app: bool,
    pub requires_app_secret: bool,
    pub templates: Vec<Value>,
    /// How long the list takes to begin.
    pub templates_take: Duration,
}

impl Default for Setup {
    /// As a new app is: nothing is subscribed.
    fn default() -> Self {
        let template = |name: &str, category: &str, text: &str| json!({"name": name, "language": "en", "status": "APPROVED", "category": category, "components": [{"type": "BODY", "text": text}]});
        Self {
            app_secret: APP_SECRET.into(),
            callback_url: None,
            fields: Vec::new(),
            is_account_subscribed: false,
            account_override: None,
            number_override: None,
            scopes: vec!["whatsapp_business_messaging", "whatsapp_business_management"],
            token_expires_at: 0,
            can_send: "AVAILABLE",
            health_error: 141_014,
            quality: "GREEN",
            throughput: "STANDARD",
            is_on_business_app: false,
            requires_app_secret: false,
            templates_take: Duration::ZERO,
            templates: vec![
                template("code", "AUTHENTICATION", "{{1}} is your code."),
                template("shipped", "UTILITY", "Order {{1}} has shipped."),
                template("offer", "MARKETING", "Save {{1}} this week."),
            ],
        }
    }
}

impl Setup {
    pub(super) fn subscriptions(&self, app_token: &str) -> Answer {
        let fields: Vec<_> =
            self.fields.iter().map(|name| json!({"name": name, "version": "v26.0"})).collect();
        let subscription = |url| json!({"object": "whatsapp_business_account", "callback_url": url, "active": true, "fields": fields});
        let answer = json!({"data": Vec::from_iter(self.callback_url.as_ref().map(subscription))});
        if app_token == format!("{APP_ID}|{}", self.app_secret) { Ok(answer) } else { Err(190) }
    }

    pub(super) fn read(&self, path: &[&str], query: &Query) -> Option<Value> {
        let app = |id: &str, url: &Option<String>| json!({"whatsapp_business_api_data": {"id": id}, "override_callback_uri": url});
        Some(match path {
            ["debug_token"] => {
                let granted: Vec<_> = self
                    .scopes
                    .iter()
                    .map(|scope| json!({"scope": scope, "target_ids": [ACCOUNT_ID]}))
                    .collect();
                json!({"data": {"app_id": APP_ID, "is_valid": true, "expires_at": self.token_expires_at, "scopes": self.scopes, "granular_scopes": granted}})
            }
            [ACCOUNT_ID, "subscribed_apps"] => {
                let ours = self.is_account_subscribed.then(|| app(APP_ID, &self.account_override));
                page(&[app("1", &None), app("2", &None)].into_iter().chain(ours).collect::<Vec<_>>(), query)
            }
            [ACCOUNT_ID, "phone_numbers"] => page(
                &[
                    json!({"id": NUMBER_ID, "display_phone_number": BUSINESS_PHONE, "quality_rating": self.quality, "status": "CONNECTED"}),
                ],
                query,
            ),
            [ACCOUNT_ID, "message_templates"] => page(&self.templates, query),
            [NUMBER_ID] => {
                let errors = json!([{"error_code": self.health_error, "error_description": format!("Fault {}.", self.health_error)}]);
                let account = json!({"entity_type": "WABA", "id": ACCOUNT_ID, "can_send_message": self.can_send, "errors": errors});
                json!({
                    "webhook_configuration": {"phone_number": self.number_override, "application": self.callback_url},
                    "throughput": {"level": self.throughput},
                    "is_on_biz_app": self.is_on_business_app,
                    "health_status": {"can_send_message": self.can_send, "entities": [account]},
                })
            }
            _ => return None,
        })
    }
}

pub(super) async fn change(
    world: Shared,
    path: web::Path<String>,
    body: web::Bytes,
    request: HttpRequest,
) -> HttpResponse {
    let (path, body): (Vec<_>, Value) =
        (path.split('/').collect(), serde_json::from_slice(&body).unwrap_or_default());
    let changed = match path[..] {
        [APP_ID, "subscriptions"] => subscribe(&world, &body, bearer(&request)).await,
        _ => {
            let mut world = world.lock().unwrap();
            world.admit(&request).and_then(|()| change_account(&mut world.setup, &path, &body))
        }
    };
    respond(changed.map(|()| json!({"success": true})))
}

fn change_account(setup: &mut Setup, path: &[&str], body: &Value) -> Result<(), i64> {
    let url_in = |json: &Value| {
        json["override_callback_uri"].as_str().filter(|url| !url.is_empty()).map(str::to_owned)
    };
    match path {
        // A bare POST erases an override, as Meta's does.
        [ACCOUNT_ID, "subscribed_apps"] => {
            (setup.is_account_subscribed, setup.account_override) = (true, url_in(body))
        }
        [NUMBER_ID] => setup.number_override = url_in(&body["webhook_configuration"]),
        _ => return Err(100),
    }
    Ok(())
}

/// Runs the handshake first, but only against loopback. The fields replace those that were there.
async fn subscribe(world: &Shared, body: &Value, app_token: &str) -> Result<(), i64> {
    const HANDSHAKE_FAILED: i64 = 2200;
    world.lock().unwrap().setup.subscriptions(app_token)?;
    let text = |name: &str| body[name].as_str().unwrap_or_default();
    let url = Some(text("callback_url"))
        .filter(|url| url.starts_with("http://127.0.0.1:"))
        .ok_or(HANDSHAKE_FAILED)?;
    let query =
        [("hub.mode", "subscribe"), ("hub.verify_token", text("verify_token")), ("hub.challenge", "7")];
    let echo = async { crate::http().get(url).query(&query).send().await?.text().await };
    echo.await.ok().filter(|echo| echo == "7").ok_or(HANDSHAKE_FAILED)?;
    let setup = &mut world.lock().unwrap().setup;
    (setup.callback_url, setup.fields) =
        (Some(url.into()), text("fields").split(',').map(Into::into).collect());
    Ok(())
}
