//! Takes words out of the stream. NATS can change no message, so what is left of a webhook is published anew, and
//! then the whole is overwritten on disk.

use anyhow::Context;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::Stream;
use bustia_rules::digest::Digest;
use bustia_rules::erasure::Erasure;
use bustia_shared::stream::SIGNATURE_HEADER;
use bustia_whatsapp::Webhook;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::ingest::screen::cut;
use crate::ingest::tables::progress;
use crate::ingest::{Mode, policy};
use crate::nats::{self, Broker, REWRITTEN_HEADER, reader};
use crate::postgres::{Conn, End};

#[derive(Default, Deserialize, Serialize, utoipa::ToSchema)]
pub struct Scrubbed {
    /// Webhooks of which nothing is left.
    pub overwritten: usize,
    /// Webhooks that were cut down to their other items.
    pub shared: usize,
    /// Always null: no webhook keeps erased words.
    pub shared_until: Option<DateTime<Utc>>,
}

pub struct Scrubber<'a> {
    pub conn: &'a Conn,
    pub broker: &'a Broker,
    pub stream: &'a Stream,
    pub mode: &'a Mode,
}

impl Scrubber<'_> {
    /// It goes by every erasure on record, so it also finishes one that was interrupted. `unrecorded` are the entries
    /// of a dry run.
    pub async fn whole_stream(
        &self,
        unrecorded: &[Erasure],
        mut on_progress: impl FnMut(usize),
    ) -> anyhow::Result<Scrubbed> {
        let end = self.stream.get_info().await?.state.last_sequence.cast_signed() + 1;
        let (mut batches, mut total) =
            (reader::read(self.stream, 1..end, crate::nats::parse), Scrubbed::default());
        let mut refusal = None;
        while let Some(webhooks) = batches.recv().await.transpose()? {
            let more = self.cut(&Vec::from_iter(&webhooks), unrecorded, &mut refusal).await?;
            total.overwritten += more.overwritten;
            total.shared += more.shared;
            on_progress(webhooks.len());
        }
        refusal.map_or(Ok(total), Err)
    }

    /// For those that were just stored. A late retry from Meta must not put erased words back on the stream's disk.
    pub async fn after_ingest(&self, webhooks: Vec<&Webhook>) -> anyhow::Result<()> {
        let mut refusal = None;
        if !webhooks.is_empty() {
            self.cut(&webhooks, &[], &mut refusal).await?;
        }
        refusal.map_or(Ok(()), Err)
    }

    /// Once the stream has refused a rest, as a full one does, shared webhooks stay whole. The others still go.
    async fn cut(
        &self,
        webhooks: &[&Webhook],
        unrecorded: &[Erasure],
        refusal: &mut Option<anyhow::Error>,
    ) -> anyhow::Result<Scrubbed> {
        let stored = progress::of(self.conn, &nats::identity(self.stream)).await?.unwrap_or_default();
        let is_stored = |webhook: &&Webhook| webhook.stream_seq.is_some_and(|sequence| stored.has(sequence));
        let (done, waiting): (Vec<_>, Vec<_>) = webhooks.iter().copied().partition(is_stored);
        let mut policy = policy::read(self.conn).await?;
        let mut rests = cut::rests(self.conn, &done, &policy, self.mode, unrecorded).await?;
        // An old item that waits has yet to tell who its person is. Ingest has it cut afterwards.
        policy.purged_before = None;
        rests.extend(cut::rests(self.conn, &waiting, &policy, self.mode, unrecorded).await?);

        let (mut scrubbed, mut to_shred) = (Scrubbed::default(), Vec::new());
        for (webhook, rest) in done.iter().chain(&waiting).zip(rests) {
            let Some(pieces) = rest.map(|rest| rest.pieces()) else { continue };
            *if pieces.is_empty() { &mut scrubbed.overwritten } else { &mut scrubbed.shared } += 1;
            if self.mode.end == End::Commit {
                let is_shared = !pieces.is_empty();
                for piece in pieces {
                    if refusal.is_none() {
                        *refusal = self
                            .publish(piece, webhook, webhook.is_rewritten || is_stored(webhook))
                            .await
                            .err();
                    }
                }
                to_shred.extend(webhook.stream_seq.filter(|_| !is_shared || refusal.is_none()));
            }
        }
        self.broker.shred(self.stream, &to_shred).await?;
        Ok(scrubbed)
    }

    async fn publish(&self, rest: String, whole: &Webhook, was_forwarded: bool) -> anyhow::Result<()> {
        let sequence = whole.stream_seq.unwrap_or_default();
        let digest = hex::encode(Digest::of(&[rest.as_bytes()]).0);
        let mut message = PublishMessage::build().message_id(format!("rest:{sequence}:{digest}"));
        if let Some(signature) = cut::sign(&rest, whole, &self.mode.app_secrets) {
            message = message.header(SIGNATURE_HEADER, signature);
        }
        if was_forwarded {
            message = message.header(REWRITTEN_HEADER, sequence.to_string());
        }
        let subject = self.broker.namespace.webhooks();
        let published =
            self.broker.jetstream.send_publish(subject.clone(), message.payload(rest.into())).await?.await;
        let cause = || format!("cannot publish what is left of webhook {sequence} to {subject}");
        published.with_context(cause).map(drop)
    }
}
