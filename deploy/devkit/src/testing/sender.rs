//! What tests of sending start from: the system, its API, and a Meta whose statuses come back as webhooks.

use std::ops::{Deref, DerefMut};

use crate::caller::{self, Caller};
use crate::graph::Graph;

use super::prelude::*;
use super::system::{Servers, System};

pub struct Sender<S: Servers> {
    pub graph: Graph,
    pub caller: Caller,
    pub api: Api,
    system: System<S>,
}

impl<S: Servers> Sender<S> {
    pub async fn start(settings: &[(&str, &str)]) -> anyhow::Result<Self> {
        let mut stack = S::start().await?;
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

impl<S: Servers> Deref for Sender<S> {
    type Target = System<S>;

    fn deref(&self) -> &System<S> {
        &self.system
    }
}

impl<S: Servers> DerefMut for Sender<S> {
    fn deref_mut(&mut self) -> &mut System<S> {
        &mut self.system
    }
}
