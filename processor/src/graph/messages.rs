//! Sending a message, marking one read, and reading the templates.

use bustia_whatsapp::json::Lenient;
use bustia_whatsapp::template::Template;
use serde_json::{Value, json};

use super::{Failure, Graph};

pub struct Accepted {
    pub wamid: String,
    /// The number under which WhatsApp knows the recipient, which need not be the one that was given.
    pub wa_id: Option<String>,
    /// Set if Meta keeps it back for now: `held_for_quality_assessment` or `paused`.
    pub hold: Option<String>,
}

/// Marketing templates have a route of their own, and Meta is closing the usual one to them.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Usual,
    Marketing,
}

#[derive(Clone, Copy)]
pub enum Throughput {
    /// The number is also on the WhatsApp Business app.
    Coexistence,
    Standard,
    High,
}

impl Throughput {
    /// In and out together.
    pub fn per_second(self) -> i32 {
        match self {
            Self::Coexistence => 20,
            Self::Standard => 80,
            Self::High => 1000,
        }
    }
}

impl Graph {
    pub async fn throughput(&self, number: &str) -> Result<Throughput, Failure> {
        let answer = self.get(&[number], &[("fields", "throughput,is_on_biz_app")]).await?;
        Ok(match answer.at("throughput").at("level").as_str() {
            _ if answer.at("is_on_biz_app") == true => Throughput::Coexistence,
            Some("HIGH") => Throughput::High,
            _ => Throughput::Standard,
        })
    }

    pub async fn send(&self, number: &str, message: &Value, route: Route) -> Result<Accepted, Failure> {
        let answer = self
            .post(
                &[number, if route == Route::Marketing { "marketing_messages" } else { "messages" }],
                message,
            )
            .await?;
        let first = |list, name| answer.list(list).first()?.text(name);
        let wamid = first("messages", "id").ok_or(Failure::NoAnswer("it has no message id".into()))?;
        Ok(Accepted {
            wamid,
            wa_id: first("contacts", "wa_id"),
            hold: first("messages", "message_status").filter(|status| status != "accepted"),
        })
    }

    pub async fn mark_read(&self, number: &str, wamid: &str, shows_typing: bool) -> Result<(), Failure> {
        let mut body = json!({"messaging_product": "whatsapp", "status": "read", "message_id": wamid});
        if let Some(members) = body.as_object_mut().filter(|_| shows_typing) {
            members.insert("typing_indicator".into(), json!({"type": "text"}));
        }
        self.post(&[number, "messages"], &body).await.map(drop)
    }

    pub async fn templates(&self, account: &str) -> Result<Vec<Template>, Failure> {
        let query = [("fields", "name,language,category,components"), ("limit", "250")];
        Ok(self
            .list(&[account, "message_templates"], &query)
            .await?
            .iter()
            .filter_map(Template::read)
            .collect())
    }
}
