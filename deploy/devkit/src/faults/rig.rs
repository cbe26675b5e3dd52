//! The system under test.

use std::path::Path;

use super::check;
use super::order::{self, Transcript};
use crate::graph::Graph;
use crate::receiver::Receiver;
use crate::stack::nats::NatsKind;
use crate::stack::process::Signal;
use crate::stack::proxy::Proxy;
use crate::stack::{Role, Service, Stack};

pub struct Rig {
    pub gateways: Vec<Service>,
    pub processors: Vec<Service>,
    pub serve: Service,
    pub graph: Graph,
    pub receiver: Receiver,
    pub database_link: Proxy,
    pub nats_links: Vec<Proxy>,
    pub transcript: Transcript,
    pub stack: Stack,
}

impl Rig {
    pub async fn start(nats: NatsKind, binaries: &Path) -> anyhow::Result<Self> {
        let mut stack = Stack::start_on(nats).await?;
        stack.binaries = binaries.into();
        let (receiver, database_link) = (Receiver::start()?, Proxy::to(stack.postgres.port).await?);
        let nats_links =
            futures_util::future::try_join_all(stack.nats.ports.iter().map(|port| Proxy::to(*port))).await?;
        let nats_urls: Vec<_> = nats_links.iter().map(|link| stack.nats.url_at(link.port)).collect();
        stack.set("NATS_URL", nats_urls.join(","));
        let url = stack.postgres.url_at(database_link.port);
        stack.set("DATABASE_URL", url);

        stack.json(&["destinations", "add", "checker", &receiver.url]).await?;
        check::record_regressions(&stack).await?;
        order::record(&stack).await?;
        let graph = Graph::serve(&mut stack)?;
        // The scenario's files are not real, and failing to copy them would raise an alarm.
        stack.env.remove("BUSTIA_MEDIA_STORE");
        let (gateways, processors, serve) = tokio::try_join!(
            stack.services(Role::Gateway, 2),
            stack.services(Role::Processor, 3),
            stack.service(Role::Serve)
        )?;
        Ok(Self {
            gateways,
            processors,
            serve,
            graph,
            receiver,
            database_link,
            nats_links,
            transcript: Transcript::default(),
            stack,
        })
    }

    /// NATS 2.9.10 acks and stores nothing if the stream is made again while its old folder is being removed,
    /// so nothing that would make it runs meanwhile.
    pub async fn recreate_stream(&mut self) -> anyhow::Result<()> {
        self.gateways.iter().for_each(|gateway| gateway.signal(Signal::SIGSTOP));
        self.stack.nats.jetstream().await?.delete_stream("WHATSAPP").await?;
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        self.gateways.iter().for_each(|gateway| gateway.signal(Signal::SIGCONT));
        Ok(())
    }

    pub async fn settle(&mut self) -> anyhow::Result<()> {
        let settled = async {
            self.stack.drained().await?;
            self.stack
                .shows("select (select count(*) from bustia.outbox) + count(*) from bustia.lead_changes", "0")
                .await
        };
        let settled = settled.await;
        // Reported first, since a dead service is the likeliest cause of the rest.
        self.gateways
            .iter_mut()
            .chain(&mut self.processors)
            .try_for_each(|service| service.ensure_running())?;
        settled
    }
}
