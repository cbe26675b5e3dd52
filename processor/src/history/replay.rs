//! Runs part of history through ingest again, beside live traffic. Whatever else its mode says, a destination is told
//! of what it is not known to have heard.

use super::filter::Filter;
use super::reader::{History, Read, Times};
use super::unheard::Unheard;
use crate::archive::Damage;
use crate::archive::index::Stretch;
use crate::ingest::{Audience, Done, Mode, Worklist};
use crate::nats::Broker;
use crate::postgres::{Conn, End};
use crate::privacy::scrub::Scrubber;

const MOST_LISTS_WAITING: usize = 8;

pub struct Replay<'a> {
    pub history: &'a History,
    pub times: Times,
    pub filter: &'a Filter,
    /// Given one, it takes erased people's webhooks out of the stream as it meets them.
    pub shredder: Option<&'a Broker>,
    pub mode: Mode,
}

/// Items that must wait, as for a locked lead, each list with the mode to store it in.
#[derive(Default)]
pub struct Waiting(Vec<(Worklist, Mode)>);

impl Replay<'_> {
    /// Each batch commits by itself, so it is safe to interrupt and to repeat. `on_done` also hears how many
    /// webhooks were read, aimed at or not. Returns the segments that could not be read.
    pub async fn run(
        &self,
        conn: &mut Conn,
        stretches: Vec<Stretch>,
        waiting: &mut Waiting,
        mut on_done: impl AsyncFnMut(&mut Conn, usize, &Done) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<Damage>> {
        let (mut reads, mut damage) = (self.history.read(stretches, self.times.clone()), Vec::new());
        let (mut worklist, unheard) = (Worklist::default(), Unheard::read(conn).await?);
        while let Some(read) = reads.recv().await.transpose()? {
            let (stream, mut webhooks) = match read {
                Read::Webhooks(stream, webhooks) => (stream, webhooks),
                Read::Damage(found) => {
                    damage.push(found);
                    continue;
                }
            };
            on_done(conn, webhooks.len(), &Done::default()).await?;
            self.filter.narrow(&mut webhooks);

            let audience_of = |webhook: &bustia_whatsapp::Webhook| {
                unheard.by_whom(&stream, webhook.stream_seq.unwrap_or_default(), webhook.received_at)
            };
            while let Some(audience) = webhooks.first().map(audience_of) {
                let alike = webhooks.iter().take_while(|webhook| audience_of(webhook) == audience).count();
                worklist.add(webhooks.drain(..alike).collect());
                let mode = self.mode_for(&stream, audience);
                let done = worklist.run(conn, &mode).await?;
                self.scrub(conn, &stream, &done).await?;
                on_done(conn, 0, &done).await?;

                if worklist.due_at().is_some() {
                    waiting.0.push((std::mem::take(&mut worklist), mode));
                }
                if waiting.0.len() > MOST_LISTS_WAITING {
                    let done = waiting.finish(conn).await?;
                    on_done(conn, 0, &done).await?;
                }
            }
        }
        Ok(damage)
    }

    /// An aimed replay may store only part of a webhook, and a dry run none of it.
    fn stores_whole_webhooks(&self) -> bool {
        self.mode.end == End::Commit && self.filter.takes_all()
    }

    fn mode_for(&self, stream: &str, unheard_by: Vec<String>) -> Mode {
        let mode =
            Mode { stream: self.stores_whole_webhooks().then(|| stream.to_owned()), ..self.mode.clone() };
        match unheard_by {
            names if mode.emits_events || names.is_empty() => mode,
            names => Mode { audience: Audience::Only(names), ..mode.with_events() },
        }
    }

    async fn scrub(&self, conn: &Conn, name: &str, done: &Done) -> anyhow::Result<()> {
        match self.shredder.zip(self.history.stream.as_ref()) {
            Some((broker, stream)) if self.stores_whole_webhooks() && name == self.history.present() => {
                Scrubber { conn, broker, stream, mode: &self.mode }.after_ingest(done.to_cut()).await
            }
            _ => Ok(()),
        }
    }
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hindrance(&self) -> Option<&'static str> {
        self.0.iter().find_map(|(worklist, _)| worklist.hindrance())
    }

    pub async fn try_again(&mut self, conn: &mut Conn) -> anyhow::Result<()> {
        for (worklist, mode) in &mut self.0 {
            worklist.run(conn, mode).await?;
        }
        self.0.retain(|(worklist, _)| worklist.due_at().is_some());
        Ok(())
    }

    /// Waits for them all.
    pub async fn finish(&mut self, conn: &mut Conn) -> anyhow::Result<Done> {
        let mut all = Done::default();
        for (mut worklist, mode) in self.0.drain(..) {
            let done = worklist.finish(conn, &mode).await?;
            all.outcome.add(done.outcome);
            all.finished.extend(done.finished);
        }
        Ok(all)
    }
}
