//! Calls to a running `serve`.

use reqwest::{RequestBuilder, Response};

use super::prelude::*;
use crate::meta::item::NUMBER_ID;

pub struct Api(pub Service);

impl Api {
    pub async fn start(stack: &Installation) -> anyhow::Result<Self> {
        stack.service(Role::Serve).await.map(Self)
    }

    pub async fn fetch(&self, path: &str) -> anyhow::Result<Response> {
        Ok(crate::http().get(self.0.url(path)).bearer_auth(API_TOKEN).send().await?)
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<(u16, Value)> {
        answer(crate::http().get(self.0.url(path))).await
    }

    pub async fn patch(&self, lead: &Value, body: Value) -> anyhow::Result<(u16, Value)> {
        answer(crate::http().patch(self.0.url(&format!("/v1/leads/{}", lead["id"]))).json(&body)).await
    }

    pub async fn hand_over(&self, lead: &Value, to: &str) -> anyhow::Result<(u16, Value)> {
        let url = self.0.url(&format!("/v1/leads/{}/conversations/{NUMBER_ID}", lead["id"]));
        answer(crate::http().patch(url).json(&serde_json::json!({"handled_by": to}))).await
    }

    /// Merges or splits.
    pub async fn decide(&self, lead: &Value, verb: &str, body: Value) -> anyhow::Result<(u16, Value)> {
        self.post(&format!("/v1/leads/{}/{verb}", lead["id"]), body).await
    }

    pub async fn lead_of(&self, person: &Person) -> anyhow::Result<Value> {
        let by_phone = || format!("/v1/phones/{}/lead", person.phone.as_deref().unwrap_or_default());
        Ok(self
            .get(&person.user_id.as_ref().map_or_else(by_phone, |id| format!("/v1/users/{id}/lead")))
            .await?
            .1)
    }

    pub async fn post(&self, path: &str, body: Value) -> anyhow::Result<(u16, Value)> {
        answer(crate::http().post(self.0.url(path)).json(&body)).await
    }
}

async fn answer(request: RequestBuilder) -> anyhow::Result<(u16, Value)> {
    let response = request.bearer_auth(API_TOKEN).send().await?;
    Ok((response.status().as_u16(), response.json().await?))
}

/// A wamid is base64, so it can hold `/` and `+`.
pub fn escaped(wamid: &str) -> String {
    wamid.replace('/', "%2F").replace('+', "%2B")
}
