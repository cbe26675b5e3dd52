//! All that the owner of a destination says to the database, and hears back, in one round trip.

use std::time::Duration;

use bustia_rules::destination_health::DestinationHealth;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Bool, Nullable, Text};
use diesel_async::RunQueryDsl;

use super::backlog;
use super::destinations::{self, Destination};
use super::lines::{Id, Waiting};
use super::unread::{Transactions, Unread};
use crate::ingest::tables::progress::{self, Progress};
use crate::journal::gate::OutboundGate;
use crate::journal::state;
use crate::postgres::schema::outbox;
use crate::postgres::statement::statement;
use crate::postgres::{Conn, in_order};
use std::collections::HashSet;

/// How long a destination waits for a processor that has died.
pub const LEASE: Duration = Duration::from_secs(5);
pub const FOUND_AT_ONCE: usize = 4000;
/// Of the events that are read in one exchange, beyond the first.
const CONTENT_BYTES: i64 = 2 << 20;

/// The right to deliver to one destination.
#[derive(Clone)]
pub struct Lease {
    pub destination: String,
    pub owner: i64,
    /// In another, the ids of events may name other rows.
    pub incarnation: String,
}

#[derive(QueryableByName)]
pub struct Bid {
    #[diesel(sql_type = Bool)]
    pub has_waiting: bool,
    /// Set if the lease was won.
    #[diesel(sql_type = Nullable<BigInt>)]
    pub last_sequence: Option<i64>,
}

pub struct Failure {
    pub id: Id,
    pub error: String,
    pub attempts: i32,
    pub sequence: Option<i64>,
    /// None once attempts are exhausted.
    pub retry_at: Option<DateTime<Utc>>,
}

#[derive(Default)]
pub struct Request {
    pub delivered: Vec<Id>,
    pub failures: Vec<Failure>,
    pub health: Option<DestinationHealth>,
    /// Makes due all that waits for a later attempt.
    pub hurries: bool,
    /// With the last sequence that was given.
    pub renewal: Option<i64>,
    pub unread: Unread,
    /// How many new events to find, and how many of those to read whole.
    pub to_find: usize,
    pub found_whole: usize,
    pub to_read: Vec<Id>,
}

pub struct Reply {
    pub destination: Destination,
    pub health: DestinationHealth,
    /// These two are from before the events were looked for.
    pub now: DateTime<Utc>,
    pub committed: Progress,
    pub found: Vec<(Waiting, i64)>,
    /// From before the search, and from after it.
    pub transactions: [Transactions; 2],
    pub contents: Vec<(Id, Content)>,
    /// Events that were asked for, and that have been erased or removed.
    pub vanished: Vec<Id>,
}

pub struct Content {
    pub event_id: String,
    pub payload: String,
    /// These two are set for a forwarded webhook.
    pub body: Option<Vec<u8>>,
    pub signature: Option<String>,
}

#[derive(QueryableByName)]
#[diesel(table_name = outbox)]
struct FoundRow {
    id: i64,
    place: i64,
    order_key: String,
    in_bulk: bool,
    #[diesel(sql_type = Bool)]
    is_turn: bool,
    received_at: DateTime<Utc>,
    stream_seq: Option<i64>,
    created_at: DateTime<Utc>,
    next_attempt_at: Option<DateTime<Utc>>,
    attempts: i32,
    sequence: Option<i64>,
    #[diesel(embed)]
    content: ContentRow,
}

#[derive(QueryableByName)]
#[diesel(table_name = outbox)]
struct ContentRow {
    id: i64,
    /// None if it was not read whole.
    #[diesel(sql_type = Nullable<Text>)]
    event_id: Option<String>,
    #[diesel(sql_type = Nullable<Text>)]
    payload: Option<String>,
    body: Option<Vec<u8>>,
    signature: Option<String>,
}

impl Lease {
    pub async fn bid(&self, mut conn: &Conn) -> QueryResult<Bid> {
        let bidding =
            statement!("bid_for_lease").bind("name", self.destination.as_str()).bind("owner", self.owner);
        bidding.bind("seconds", LEASE.as_secs_f64()).get_result(&mut conn).await
    }

    /// None if the lease is lost.
    pub async fn exchange(&self, gate: &OutboundGate, request: &Request) -> anyhow::Result<Option<Reply>> {
        let conn = gate.journal.database.pooled().await?;
        let ((), owned, committed, before, found, read, after, state) = in_order!(
            self.settle(&conn, request, LEASE),
            destinations::owned(&conn, &self.destination, self.owner),
            progress::latest(&conn),
            Transactions::now(&conn),
            self.find(&conn, request),
            read(&conn, &request.to_read),
            Transactions::now(&conn),
            state::read(&conn),
        )?;
        let is_current = state.has_webhooks && state.incarnation == self.incarnation;
        let Some((destination, health, now)) = owned.filter(|_| is_current) else { return Ok(None) };
        if request.hurries {
            backlog::hurry(&conn, &self.destination).await?;
        }
        drop(conn);

        let present: HashSet<_> = read.iter().map(|row| row.id).collect();
        let vanished = request.to_read.iter().copied().filter(|id| !present.contains(id)).collect();
        let (found, rows): (Vec<_>, Vec<_>) = found.into_iter().map(FoundRow::apart).unzip();
        let contents: Vec<_> = rows.into_iter().chain(read).filter_map(ContentRow::whole).collect();
        if state.has_facts && !contents.is_empty() {
            gate.pass(&state).await?;
        }
        Ok(Some(Reply {
            destination,
            health,
            now,
            committed,
            found,
            transactions: [before, after],
            contents,
            vanished,
        }))
    }

    /// Records the last outcomes, and lets another processor have the destination at once.
    pub async fn release(&self, conn: &Conn, request: &Request) -> QueryResult<()> {
        self.settle(conn, request, Duration::ZERO).await
    }

    async fn settle(&self, conn: &Conn, request: &Request, lease: Duration) -> QueryResult<()> {
        let Request { delivered, failures, health, renewal, .. } = request;
        if delivered.is_empty() && failures.is_empty() && health.is_none() && renewal.is_none() {
            return Ok(());
        }
        statement!("settle_events")
            .bind("name", self.destination.as_str())
            .bind("owner", self.owner)
            .bind("incarnation", self.incarnation.as_str())
            .column("delivered", delivered, |id| *id)
            .column("failed", failures, |failure| failure.id)
            .column("error", failures, |failure| failure.error.as_str())
            .column("attempts", failures, |failure| failure.attempts)
            .column("sequence", failures, |failure| failure.sequence)
            .column("retry_at", failures, |failure| failure.retry_at)
            .bind("last_sequence", *renewal)
            .bind("seconds", lease.as_secs_f64())
            .bind("failures", health.as_ref().map(|health| health.failures))
            .bind("paused_until", health.as_ref().and_then(|health| health.paused_until))
            .bind("is_gone", health.as_ref().map(|health| health.is_gone))
            .run(conn)
            .await
    }

    async fn find(&self, mut conn: &Conn, request: &Request) -> QueryResult<Vec<FoundRow>> {
        let ranges = request.unread.ranges();
        statement!("find_events")
            .bind("name", self.destination.as_str())
            .column("first", &ranges, |range| range.start)
            .column("beyond", &ranges, |range| range.end)
            .bind("limit", request.to_find as i64)
            .bind("whole", request.found_whole as i64)
            .bind("bytes", CONTENT_BYTES)
            .load(&mut conn)
            .await
    }
}

async fn read(mut conn: &Conn, ids: &[Id]) -> QueryResult<Vec<ContentRow>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    statement!("read_events").column("id", ids, |id| *id).bind("bytes", CONTENT_BYTES).load(&mut conn).await
}

impl FoundRow {
    fn apart(self) -> ((Waiting, i64), ContentRow) {
        let Self {
            id,
            place,
            order_key,
            in_bulk,
            is_turn,
            received_at,
            stream_seq,
            created_at,
            next_attempt_at,
            attempts,
            sequence,
            content,
        } = self;
        let due_at = next_attempt_at.unwrap_or(created_at);
        (
            (
                Waiting {
                    id,
                    line: order_key.into(),
                    is_status: in_bulk,
                    is_turn,
                    received_at,
                    stream_seq,
                    created_at,
                    due_at,
                    attempts,
                    sequence,
                },
                place,
            ),
            content,
        )
    }
}

impl ContentRow {
    fn whole(self) -> Option<(Id, Content)> {
        Some((
            self.id,
            Content {
                event_id: self.event_id?,
                payload: self.payload?,
                body: self.body,
                signature: self.signature,
            },
        ))
    }
}
