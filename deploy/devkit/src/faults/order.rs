//! Holds each person's messages to the order of their webhooks in the stream.
//!
//! The manual allows one exception: an event waits for an earlier webhook for two seconds, and then goes. Triggers
//! record what each batch could see, so that an overtaking is excused in just that case.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use futures_util::TryStreamExt;
use serde_json::Value;
use tokio_postgres::Client;

use crate::receiver::{Received, Receiver};
use crate::stack::Stack;
use crate::wait;

/// The manual's two seconds, less the time between two looks at the gap.
const PATIENCE: TimeDelta = TimeDelta::milliseconds(1900);

const SILENCE: Duration = Duration::from_secs(10);

/// They only insert, so that they make no transaction wait for another.
const TRIGGERS: &str = "
    create table public.queued (event_id text, stream_seq bigint, xid xid8);
    create function public.note_event() returns trigger language plpgsql as $$ begin
        insert into public.queued values (new.event_id, new.stream_seq, pg_current_xact_id());
        return null; end $$;
    create trigger note_event after insert on bustia.outbox for each row execute function public.note_event();

    create table public.batches (began_at timestamptz, stream_end bigint, seen pg_snapshot, seen_at timestamptz);
    create function public.note_batch() returns trigger language plpgsql as $$ begin
        insert into public.batches values (now(), upper(new.applied), pg_current_snapshot(), clock_timestamp());
        return null;
    end $$;
    create trigger note_batch after insert or update on bustia.stream_progress for each row execute function public.note_batch()";

/// Whether any batch could see the earlier event before the queue was last read for the later one; and when anything
/// behind the earlier event's webhook began to be stored.
const OVERTAKING: &str = "
    select exists (select from public.batches where seen_at < $1 and pg_visible_in_snapshot(earlier.xid, seen)),
           (select min(began_at) from public.batches where stream_end > earlier.stream_seq + 1)
    from public.queued earlier where event_id = $2";

/// An event's sequence is the time at which the queue was last read, and a microsecond more for each event since.
const SEQUENCE_RUNS_AHEAD: TimeDelta = TimeDelta::milliseconds(5);

pub async fn record(stack: &Stack) -> anyhow::Result<()> {
    stack.sql(TRIGGERS).await.map(drop)
}

/// What the stream has held, by sequence. With it the checker need not take the product's word for an event's place.
#[derive(Default)]
pub struct Transcript(BTreeMap<u64, Bytes>);

impl Transcript {
    /// Call it before anything is trimmed, and at the end.
    pub async fn read(&mut self, stack: &Stack) -> anyhow::Result<()> {
        let from = self.0.last_key_value().map_or(1, |(last, _)| last + 1);
        let read = async || {
            let stream = stack.stream().await?;
            let (end, mut read) = (stream.cached_info().state.last_sequence, Vec::new());
            let deliver_policy = DeliverPolicy::ByStartSequence { start_sequence: from };
            let consumer =
                stream.create_consumer(pull::OrderedConfig { deliver_policy, ..Default::default() }).await?;
            let (mut messages, mut reached) = (consumer.messages().await?, from - 1);
            while reached < end {
                let message =
                    tokio::time::timeout(SILENCE, messages.try_next()).await??.context("the reader ended")?;
                reached = message.info().map_err(anyhow::Error::from_boxed)?.stream_sequence;
                read.push((reached, message.message.payload));
            }
            Ok(read)
        };
        self.0.extend(wait::until("the stream's messages", read).await?);
        Ok(())
    }

    fn holds(&self, sequence: i64, wamid: &str) -> bool {
        let body =
            self.0.get(&sequence.unsigned_abs()).and_then(|body| serde_json::from_slice::<Value>(body).ok());
        body.is_some_and(|body| body.to_string().contains(&format!(r#""id":"{wamid}""#)))
    }
}

struct Delivered<'a> {
    id: &'a str,
    sequence: i64,
    stream_seq: i64,
    came_at: DateTime<Utc>,
}

/// Returns what is wrong.
pub async fn check(
    stack: &Stack,
    transcript: &Transcript,
    receiver: &Receiver,
) -> anyhow::Result<Vec<String>> {
    let (client, events) = (stack.client().await?, &receiver.events());
    let first_request = |request: Received| {
        Some((request.header("webhook-id")?.to_owned(), Utc::now() - request.at.elapsed()))
    };
    let came_at: HashMap<_, _> = receiver.requests().into_iter().rev().filter_map(first_request).collect();
    let places = client.query("select event_id, stream_seq from public.queued", &[]).await?;
    let places: HashMap<String, Option<i64>> = places.iter().map(|row| (row.get(0), row.get(1))).collect();
    let (mut last_sequence, mut messages_of, mut wrong) =
        (HashMap::new(), HashMap::<_, Vec<Delivered>>::new(), Vec::new());
    for event in events {
        let (id, data) = (event["id"].as_str().unwrap_or_default(), &event["data"]);
        let Some(lead) = data["lead"]["id"].as_i64() else { continue };
        let sequence = event["sequence"].as_i64().context("an event has no sequence")?;
        if last_sequence.insert(lead, sequence) >= Some(sequence) {
            wrong.push(format!("the sequence of lead {lead} did not rise at {id}"));
        }
        if event["type"] != "message.received" {
            continue;
        }
        let wamid = data["message"]["wamid"].as_str().unwrap_or_default();
        let Some(stream_seq) =
            places.get(id).copied().flatten().filter(|place| transcript.holds(*place, wamid))
        else {
            wrong.push(format!("{id} was queued for a webhook that does not hold its message"));
            continue;
        };
        let before = messages_of.entry(lead).or_default();
        for later in before.iter().filter(|other| other.stream_seq > stream_seq) {
            let fault = judge_overtaking(&client, later, id).await?;
            wrong.extend(fault.map(|fault| format!("{} of lead {lead} overtook {id}, {fault}", later.id)));
        }
        before.push(Delivered { id, sequence, stream_seq, came_at: came_at[id] });
    }
    if messages_of.is_empty() {
        wrong.push("no event names a lead and a message, so no order could be judged".into());
    }
    Ok(wrong)
}

async fn judge_overtaking(
    client: &Client,
    later: &Delivered<'_>,
    earlier: &str,
) -> anyhow::Result<Option<String>> {
    let read_at = DateTime::from_timestamp_micros(later.sequence).context("a sequence is no time")?
        - SEQUENCE_RUNS_AHEAD;
    let row = client.query_one(OVERTAKING, &[&read_at, &earlier]).await?;
    let (was_waiting, gap_since): (bool, DateTime<Utc>) = (row.try_get(0)?, row.try_get(1)?);
    Ok(match later.came_at - gap_since {
        _ if was_waiting => Some("which was in the queue".into()),
        waited if waited < PATIENCE => Some(format!("after waiting only {} ms", waited.num_milliseconds())),
        _ => None,
    })
}
