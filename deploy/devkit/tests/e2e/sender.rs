//! What tests of sending start from: the system, its API, and a Meta whose statuses come back through the gateway.

use std::ops::{Deref, DerefMut};

use bustia_devkit::caller::{self, Caller};
use bustia_devkit::graph::Graph;

use crate::api_client::Api;
use crate::system::*;

pub struct Sender {
    pub graph: Graph,
    pub caller: Caller,
    pub api: Api,
    system: System,
}

impl Sender {
    pub async fn start(settings: &[(&str, &str)]) -> anyhow::Result<Self> {
        let mut stack = Stack::start().await?;
        let graph = Graph::serve(&mut stack)?;
        settings.iter().for_each(|(variable, value)| stack.set(variable, value));
        let system = System::on(stack).await?;
        let api = Api::start(&system).await?;
        graph.world().messaging.gateway = Some(system.meta.clone());
        Ok(Self { graph, caller: Caller::of(&api.0), api, system })
    }

    /// Queues a template that is not marketing, with `value` as its key too. Returns its id.
    pub async fn notify(&self, customer: u32, value: &str) -> anyhow::Result<String> {
        self.caller
            .send(value, &caller::to(&format!("+346{customer:08}"), caller::template("shipped", value)))
            .await
    }

    /// Waits for the state, and returns the send.
    pub async fn reaches(&self, id: &str, state: &str) -> anyhow::Result<Value> {
        let look = async || {
            let (_, send) = self.api.get(&format!("/v1/sends/{id}")).await?;
            anyhow::ensure!(send["state"] == state, "{send}{}", self.log_tails());
            Ok(send)
        };
        wait::until(state, look).await
    }

    /// The text, or the template's value, of each message that Meta took, once there are at least `count`.
    pub async fn taken(&self, count: usize) -> anyhow::Result<Vec<String>> {
        wait::holds("Meta to take them", async || Ok(self.graph.taken().len() >= count)).await?;
        Ok(self.graph.taken().iter().map(|taken| said(&taken.request).into()).collect())
    }
}

pub fn said(request: &Value) -> &str {
    let value = &request["template"]["components"][0]["parameters"][0]["text"];
    request["text"]["body"].as_str().or(value.as_str()).unwrap_or("a file")
}

impl Deref for Sender {
    type Target = System;

    fn deref(&self) -> &System {
        &self.system
    }
}

impl DerefMut for Sender {
    fn deref_mut(&mut self) -> &mut System {
        &mut self.system
    }
}
