//! Calls to a running `serve`.

use reqwest::{RequestBuilder, Response};

use crate::system::*;

pub struct Api(pub Service);

impl Api {
    pub async fn start(stack: &Stack) -> anyhow::Result<Self> {
        stack.service(Role::Serve).await.map(Self)
    }

    pub async fn fetch(&self, path: &str) -> anyhow::Result<Response> {
        Ok(bustia_devkit::http().get(self.0.url(path)).bearer_auth(API_TOKEN).send().await?)
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<(u16, Value)> {
        answer(bustia_devkit::http().get(self.0.url(path))).await
    }

    pub async fn post(&self, path: &str, body: Value) -> anyhow::Result<(u16, Value)> {
        answer(bustia_devkit::http().post(self.0.url(path)).json(&body)).await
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
