//! What most tests start from: one processor, and a Meta whose webhooks reach it.

use std::ops::{Deref, DerefMut};

use anyhow::Context;

use super::prelude::*;
use crate::meta::Meta;
use crate::receiver::Receiver;
use crate::stack::Stack;
use crate::stack::hosted::Program;
use crate::stack::tenant::Tenant;

/// Where a test's installation is: on servers of its own, or on shared ones.
#[allow(async_fn_in_trait, reason = "a test stays on its thread")]
pub trait Servers: DerefMut<Target = Installation> + Sized {
    type Gateway;

    async fn start() -> anyhow::Result<Self>;
    async fn entrance(&self) -> anyhow::Result<(Self::Gateway, Meta)>;
}

impl Servers for Stack {
    type Gateway = Service;

    async fn start() -> anyhow::Result<Self> {
        Stack::start().await
    }

    async fn entrance(&self) -> anyhow::Result<(Service, Meta)> {
        let gateway = self.service(Role::Gateway).await?;
        let meta = Meta::to([&gateway]);
        Ok((gateway, meta))
    }
}

impl<P: Program> Servers for Tenant<P> {
    type Gateway = ();

    async fn start() -> anyhow::Result<Self> {
        Tenant::start().await
    }

    async fn entrance(&self) -> anyhow::Result<((), Meta)> {
        Ok(((), Meta::into_stream_of(self).await?))
    }
}

pub struct System<S: Servers> {
    pub meta: Meta,
    pub gateway: S::Gateway,
    pub processor: Service,
    stack: S,
}

impl<S: Servers> System<S> {
    pub async fn start() -> anyhow::Result<Self> {
        Self::on(S::start().await?).await
    }

    pub async fn on(stack: S) -> anyhow::Result<Self> {
        let ((gateway, meta), processor) =
            tokio::try_join!(stack.entrance(), stack.service(Role::Processor))?;
        Ok(Self { meta, gateway, processor, stack })
    }

    /// Sends the items in order, and waits until they are committed.
    pub async fn hear(&self, items: &[Item]) -> Outcome {
        self.meta.send(items).await?;
        self.drained().await
    }

    /// A destination for the event types given, or for all.
    pub async fn listener(&self, types: &[&str]) -> anyhow::Result<Receiver> {
        let receiver = Receiver::start()?;
        let filter = types.iter().flat_map(|kind| ["--types", kind]);
        self.json(
            &["destinations", "add", &receiver.url, &receiver.url]
                .into_iter()
                .chain(filter)
                .collect::<Vec<_>>(),
        )
        .await?;
        Ok(receiver)
    }

    /// The types of all the events that `receiver` got, sorted, once none is left to deliver.
    pub async fn event_types(&self, receiver: &Receiver) -> anyhow::Result<Vec<String>> {
        self.shows("select (select count(*) from bustia.outbox) + count(*) from bustia.lead_changes", "0")
            .await?;
        let mut types: Vec<_> =
            receiver.events().iter().map(|event| text(&event["type"]).to_owned()).collect();
        types.sort();
        Ok(types)
    }

    /// Waits until `status` shows the alarm, and returns its detail.
    pub async fn raises(&self, name: &str) -> anyhow::Result<String> {
        let look = async || {
            let alarms = self.stack.alarms().await?;
            let found = alarms.iter().find(|alarm| alarm.name == name);
            found.map(|alarm| alarm.detail.clone()).with_context(|| format!("{alarms:?}"))
        };
        wait::until(name, look).await.with_context(|| self.log_tails())
    }

    /// The names of the alarms that `status` shows.
    pub async fn alarms(&self) -> anyhow::Result<Vec<String>> {
        Ok(self.stack.alarms().await?.into_iter().map(|alarm| alarm.name).collect())
    }

    /// With the processor stopped meanwhile. An empty backup gives an empty database.
    pub async fn restore(&mut self, backup: &str) -> Outcome {
        if self.processor.is_running() {
            self.processor.end(Signal::SIGTERM).await?;
        }
        self.load_dump(&format!("drop schema bustia cascade;\n{backup}"), &self.database_url).await?;
        self.processor.resume().await
    }
}

impl<S: Servers> Deref for System<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.stack
    }
}

impl<S: Servers> DerefMut for System<S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.stack
    }
}
