//! A program that asks Bustia to send messages.

use serde_json::{Value, json};

use crate::meta::item::NUMBER_ID;
use crate::stack::{API_TOKEN, Service};

pub struct Caller {
    url: String,
    token: String,
    client: reqwest::Client,
}

pub fn text(body: &str) -> Value {
    json!({"type": "text", "text": {"body": body}})
}

/// One of the simulated account's templates, with its one value.
pub fn template(name: &str, value: &str) -> Value {
    let components = json!([{"type": "body", "parameters": [{"type": "text", "text": value}]}]);
    json!({"type": "template", "template": {"name": name, "language": {"code": "en"}, "components": components}})
}

/// A request to a phone, from the simulated business's number.
pub fn to(phone: &str, content: Value) -> Value {
    json!({"recipient": phone, "phone_number_id": NUMBER_ID, "content": content})
}

impl Caller {
    pub fn of(serve: &Service) -> Self {
        Self::at(&serve.url(""))
    }

    pub fn at(origin: &str) -> Self {
        Self { url: format!("{origin}/v1/sends"), token: API_TOKEN.into(), client: crate::http() }
    }

    pub fn with_token(self, token: &str) -> Self {
        Self { token: token.into(), ..self }
    }

    pub async fn post(&self, key: &str, request: &Value) -> anyhow::Result<(u16, Value)> {
        let response = self
            .client
            .post(&self.url)
            .bearer_auth(&self.token)
            .header("Idempotency-Key", key)
            .json(request)
            .send()
            .await?;
        Ok((response.status().as_u16(), response.json().await?))
    }

    /// It must be queued. Returns its id.
    pub async fn send(&self, key: &str, request: &Value) -> anyhow::Result<String> {
        let (status, answer) = self.post(key, request).await?;
        anyhow::ensure!(status == 202, "answered {status}: {answer}");
        Ok(answer["id"].as_str().unwrap_or_default().into())
    }
}
