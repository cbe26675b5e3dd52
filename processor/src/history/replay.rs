//! Runs part of history through ingest again, beside live traffic.

use super::filter::Filter;
use super::reader::{History, Read, Times};
use crate::archive::Damage;
use crate::archive::index::Stretch;
use crate::ingest::{Done, Mode, Worklist};
use crate::nats::Broker;
use crate::postgres::{Conn, End};
use crate::privacy::scrub::Scrubber;

pub struct Replay<'a> {
    pub history: &'a History,
    pub times: Times,
    pub filter: &'a Filter,
    /// Given one, it takes erased people's webhooks out of the stream as it meets them.
    pub shredder: Option<&'a Broker>,
    pub mode: Mode,
}

impl Replay<'_> {
    /// Each batch commits by itself, so it is safe to interrupt and to repeat. `on_done` also hears how many
    /// webhooks were read, aimed at or not. Returns the segments that could not be read.
    pub async fn run(
        &self,
        conn: &mut Conn,
        stretches: Vec<Stretch>,
        mut on_done: impl AsyncFnMut(&mut Conn, usize, &Done) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<Damage>> {
        let (mut reads, mut damage) = (self.history.read(stretches, self.times.clone()), Vec::new());
        let (mut worklist, mut stream) = (Worklist::default(), String::new());
        loop {
            let batch = match reads.recv().await.transpose()? {
                Some(Read::Webhooks(name, webhooks)) => Some((name, webhooks)),
                Some(Read::Damage(found)) => {
                    damage.push(found);
                    continue;
                }
                None => None,
            };
            // What must wait is left for the end of its stream, unless it piles up.
            if worklist.is_crowded() || batch.as_ref().is_none_or(|(name, _)| *name != stream) {
                let done = worklist.finish(conn, &self.mode_for(&stream)).await?;
                self.scrub(conn, &stream, &done).await?;
                on_done(conn, 0, &done).await?;
            }
            let Some((name, mut webhooks)) = batch else { return Ok(damage) };
            let read = webhooks.len();
            stream = name;
            self.filter.narrow(&mut webhooks);
            worklist.add(webhooks);
            let done = worklist.run(conn, &self.mode_for(&stream)).await?;
            self.scrub(conn, &stream, &done).await?;
            on_done(conn, read, &done).await?;
        }
    }

    /// An aimed replay may store only part of a webhook, and a dry run none of it.
    fn stores_whole_webhooks(&self) -> bool {
        self.mode.end == End::Commit && self.filter.takes_all()
    }

    fn mode_for(&self, stream: &str) -> Mode {
        Mode { stream: self.stores_whole_webhooks().then(|| stream.to_owned()), ..self.mode.clone() }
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
