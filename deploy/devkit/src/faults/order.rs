//! Holds each person's events to their order.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use serde_json::Value;

use crate::meta::scenario::Scenario;
use crate::stack::Stack;

/// Webhooks that share a sync share a time, and each item adds a microsecond for its place in its body. So times
/// this close do not tell which came first.
const SAME_MOMENT: TimeDelta = TimeDelta::microseconds(200);

/// A message may be overtaken only if it took nearly the two seconds that are waited for it.
const LATE: &str = "select event_id from public.queued where committed_at - received_at > interval '1.8 s'";

/// A deferred trigger runs as its transaction commits.
pub async fn record_commits(stack: &Stack) -> anyhow::Result<()> {
    let trigger = "
        create table public.queued (event_id text, received_at timestamptz, committed_at timestamptz);
        create function public.note_commit() returns trigger language plpgsql as $$ begin
            insert into public.queued values (new.event_id, (new.payload::json #>> '{data,message,received_at}')::timestamptz, clock_timestamp());
            return null;
        end $$;
        create constraint trigger note_commit after insert on bustia.outbox initially deferred
            for each row when (new.type = 'message.received') execute function public.note_commit()";
    stack.sql(trigger).await.map(drop)
}

/// `events` holds each id once, in the order that they first came. Returns what is wrong.
pub async fn check(stack: &Stack, scenario: &Scenario, events: &[Value]) -> anyhow::Result<Vec<String>> {
    // Their `received_at` may be that of the copy in history, while their event takes the turn of the live one.
    let in_history = scenario.in_history();
    let late = stack.sql(LATE).await?;
    let late: HashSet<_> = late.lines().collect();
    let (mut last_sequence, mut last_receipt, mut wrong) = (HashMap::new(), HashMap::new(), Vec::new());
    for event in events {
        let (id, data) = (event["id"].as_str().unwrap_or_default(), &event["data"]);
        let Some(lead) = data["lead"]["id"].as_i64() else { continue };
        let sequence = event["sequence"].as_i64();
        if last_sequence.insert(lead, sequence).flatten() >= sequence {
            wrong.push(format!("the sequence of lead {lead} did not rise at {id}"));
        }
        let wamid = data["message"]["wamid"].as_str().unwrap_or_default();
        if event["type"] == "message.received" && !in_history.contains(wamid) {
            let received_at: chrono::DateTime<chrono::Utc> =
                data["message"]["received_at"].as_str().unwrap_or_default().parse()?;
            let latest = last_receipt.entry(lead).or_insert(received_at);
            if received_at + SAME_MOMENT < *latest && !late.contains(id) {
                wrong.push(format!("{id} of lead {lead} came after a later message"));
            }
            *latest = received_at.max(*latest);
        }
    }
    Ok(wrong)
}
