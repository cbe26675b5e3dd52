//! The transaction that writes to the journal. One process at a time runs it, so entries keep the order of their facts.
//!
//! NATS takes an entry only if the stream ends where the database says that it does. So a database that was restored,
//! or replaced by another, cannot write, and finds that out here.

use std::time::Duration;

use async_nats::jetstream::stream::Stream;
use bustia_shared::roll_call::DatabaseId;
use chrono::TimeDelta;
use futures_util::future::try_join;

use super::archive::ARCHIVE_IS_NEEDED;
use super::entry::{Entry, Header};
use super::snapshot::{Page, Pages};
use super::state::{self, State};
use super::stream::{PART_BYTES, Reader};
use super::{Journal, Unshipped, facts, ownership};
use crate::nats::{self, Broker, JOURNAL, Owner};
use crate::postgres::locks::Lock;
use crate::postgres::statement::Statement;
use crate::postgres::{Conn, connection_info, in_order, pipeline};

/// After this, NATS is taken to be down.
const DEADLINE: Duration = Duration::from_secs(4);

pub enum Errand<'a> {
    Compare,
    Ship,
    /// Ship, with the next rows of a snapshot.
    Snapshot(&'a mut Pages),
}

pub struct Shipped {
    pub state: State,
    pub has_more: bool,
}

impl Journal {
    /// It must not be dropped before it ends, unless the connection is too.
    pub(super) async fn run(&self, conn: &Conn, errand: Errand<'_>) -> Result<Shipped, Unshipped> {
        let outcome = self.run_locked(conn, errand).await;
        if outcome.is_err() {
            pipeline::roll_back(conn).await;
        }
        if let Err(Unshipped::Behind | Unshipped::TurnedAway(_)) = outcome {
            state::doubt(conn).await?;
        }
        outcome
    }

    /// The usual finding of a comparison needs no lock, and so need not wait for whoever is shipping. None if anything
    /// differs, which may only mean that an entry is on its way.
    pub(super) async fn state_if_in_step(&self, conn: &Conn) -> Result<Option<State>, Unshipped> {
        let broker = reaching(self.nats.broker()).await?;
        let (owner, stream) = reaching(try_join(broker.owner(), broker.find_side_stream(JOURNAL))).await?;
        let Some(stream) = stream else { return Ok(None) };
        let (state, found) = in_order!(state::read(conn), connection_info::of(&self.database, conn))?;
        if !is_in_step(&state, &found.id, owner.as_ref(), &stream) {
            return Ok(None);
        }
        broker.make_room(&stream, 0).await;
        Ok(Some(state))
    }

    async fn run_locked(&self, conn: &Conn, mut errand: Errand<'_>) -> Result<Shipped, Unshipped> {
        let broker = reaching(self.nats.broker()).await?;
        let ships = !matches!(errand, Errand::Compare);
        let (.., mut state, found, mut waiting) = in_order!(
            pipeline::begin(conn),
            // If a crash undoes this transaction, the facts are found to be in the journal already.
            Statement::new("set local synchronous_commit = off").run(conn),
            Lock::Journal.hold_until_commit(conn),
            state::read(conn),
            connection_info::of(&self.database, conn),
            async { if ships { facts::waiting(conn).await } else { Ok(Default::default()) } },
        )?;

        if ships && state.has_journal {
            let has_more = waiting.may_be_more;
            if self.append(broker, conn, &mut state, &found.id, &mut errand, waiting.facts).await? {
                return Ok(Shipped { state, has_more });
            }
        }

        self.reconcile(broker, conn, &mut state, &found.id).await?;
        if !ships {
            pipeline::commit(conn).await?;
            return Ok(Shipped { has_more: state.has_facts, state });
        }
        waiting = facts::waiting(conn).await?;
        match self.append(broker, conn, &mut state, &found.id, &mut errand, waiting.facts).await? {
            true => Ok(Shipped { state, has_more: waiting.may_be_more }),
            false => Err(Unshipped::NatsDown("NATS did not take an entry where the stream ends".into())),
        }
    }

    /// Publishes an entry and commits. False if the stream does not end where `state` says.
    async fn append(
        &self,
        broker: &Broker,
        conn: &Conn,
        state: &mut State,
        ours: &DatabaseId,
        errand: &mut Errand<'_>,
        waiting: Vec<super::entry::Fact>,
    ) -> Result<bool, Unshipped> {
        // A snapshot's rows go first. A fact that they already show then only repeats them.
        let mut page = match errand {
            Errand::Snapshot(pages) => pages.read(conn).await?,
            _ if waiting.is_empty() => return Ok(pipeline::commit(conn).await.map(|()| true)?),
            // The first facts of a new database are all that it holds.
            _ if state.entry_at.is_none() && !state.needs_snapshot => Page::whole(),
            _ => Page::default(),
        };
        let at =
            state.entry_at.map_or(state.read_at, |last| state.read_at.max(last + TimeDelta::microseconds(1)));
        let mut entry = Entry {
            header: Header::new(at, state.entry_at, ours.clone(), page.marks),
            facts: std::mem::take(&mut page.facts),
        };
        entry.facts.extend(waiting);
        let (bytes, entry) = tokio::task::spawn_blocking(move || (entry.encode(), entry))
            .await
            .map_err(anyhow::Error::from)?;
        let (bytes, mut seq) = (bytes?, state.entry_seq);
        let size = bytes.len();

        if page.starts_new_file {
            let Some(after_filler) = reaching(broker.start_new_file(seq, at)).await? else {
                return Ok(false);
            };
            seq = after_filler;
        }
        if size > PART_BYTES / 8 {
            broker.make_room(&reaching(broker.journal()).await?, size).await;
        }
        let Some(last_seq) = reaching(broker.append(seq, at, page.marks, bytes.into())).await? else {
            return Ok(false);
        };

        (state.entry_at, state.entry_seq) = (Some(at), last_seq);
        state.later_bytes += size as i64;
        if let Errand::Snapshot(pages) = errand {
            pages.shipped(page, seq + 1, size as i64, state);
        }
        in_order!(facts::take(conn, &entry.facts), state::save(conn, state), pipeline::commit(conn))?;
        Ok(true)
    }

    /// Finds out whether the log serves this database, and which of the two is ahead.
    async fn reconcile(
        &self,
        broker: &Broker,
        conn: &Conn,
        state: &mut State,
        ours: &DatabaseId,
    ) -> Result<(), Unshipped> {
        let owner = self.check_owner(broker, ours).await?;
        let stream = reaching(broker.journal()).await?;
        broker.make_room(&stream, 0).await;
        if is_in_step(state, ours, owner.as_ref(), &stream) {
            return Ok(());
        }

        let mut reader = reaching(Reader::open(&stream, state.entry_at, state.entry_seq)).await?;
        while let Some(stored) = nats::in_time(reader.next()).await.map_err(nats_down)? {
            // This database wrote it if it holds all of its facts. Whoever shipped it then died before the commit.
            let entry = Entry::decode(&mut stored.bytes.as_slice()).map_err(|_| Unshipped::Behind)?;
            let decided = entry.facts.iter().filter(|fact| fact.id.is_some()).count();
            let is_first_snapshot = state.entry_at.is_none() && decided < entry.facts.len();
            if entry.header.after != state.entry_at
                || is_first_snapshot
                || facts::take(conn, &entry.facts).await?.len() < decided
            {
                return Err(Unshipped::Behind);
            }
            state.entry_at = Some(stored.at);
        }

        let is_nats_suspect = reader.latest.is_none() || reader.latest < state.entry_at;
        let archived = self.latest_archived(state, is_nats_suspect).await?;
        if archived > state.entry_at {
            return Err(Unshipped::Behind);
        }
        if reader.latest < state.entry_at {
            (state.needs_snapshot, state.refilled_at) = (true, Some(state.read_at));
        }
        state.entry_seq = reader.seq;

        settle_in(broker, conn, state, ours, owner, archived.is_some()).await?;
        in_order!(state::save(conn, state), state::confirm_journal(conn))?;
        *state = state::read(conn).await?;
        Ok(())
    }

    /// Only the archive can show that the database and NATS have both gone back. One that cannot be read holds things
    /// up only if there is another sign of that.
    async fn latest_archived(
        &self,
        state: &State,
        is_nats_suspect: bool,
    ) -> Result<Option<chrono::DateTime<chrono::Utc>>, Unshipped> {
        let Some(archive) = self.archive.as_ref().filter(|_| !state.has_journal && state.copied_at.is_none())
        else {
            return Ok(None);
        };
        match archive.latest().await {
            Err(error) if is_nats_suspect => Err(error.context(ARCHIVE_IS_NEEDED).into()),
            latest => Ok(latest.unwrap_or_default()),
        }
    }
}

/// Whether the log serves this very server, and ends where the database says.
fn is_in_step(state: &State, ours: &DatabaseId, owner: Option<&Owner>, stream: &Stream) -> bool {
    state.has_journal
        && owner.is_some_and(|owner| owner.database.is_same_server_as(ours))
        && nats::end_of(stream) == state.entry_seq + 1
        && stream.cached_info().state.messages > 0
}

/// Records, on both sides, that the log serves this database.
async fn settle_in(
    broker: &Broker,
    conn: &Conn,
    state: &State,
    ours: &DatabaseId,
    owner: Option<Owner>,
    has_archive: bool,
) -> Result<(), Unshipped> {
    let home = state::home(conn).await?;
    let is_copy = owner.is_none()
        && state.copied_at.is_none()
        && home.as_ref().is_some_and(|home| ownership::is_copy(ours, home, has_archive));
    if is_copy {
        tracing::warn!(
            "this database is a copy: what it inherited stays inert until `bustia-processor take-over`"
        );
        state::become_copy(conn).await?;
        // Committed before NATS hears of it, or a crash in between would leave a copy that takes itself for the original.
        in_order!(
            Statement::new("set local synchronous_commit = on").run(conn),
            pipeline::commit(conn),
            pipeline::begin(conn),
            Lock::Journal.hold_until_commit(conn)
        )?;
    }
    let ours = ownership::at_recorded_address(ours, owner.as_ref());
    if home.as_ref() != Some(&ours) {
        state::set_home(conn, &ours).await?;
    }
    if owner.as_ref().is_none_or(|owner| owner.database != ours)
        && !reaching(broker.set_owner(&ours, owner.as_ref())).await?
    {
        return Err(Unshipped::Failed("another database is claiming the stream".into()));
    }
    Ok(())
}

/// Runs a call to NATS, and tells its failure from the database's.
pub(super) async fn reaching<T>(call: impl Future<Output = anyhow::Result<T>>) -> Result<T, Unshipped> {
    tokio::time::timeout(DEADLINE, call)
        .await
        .unwrap_or_else(|_| Err(anyhow::anyhow!("NATS does not answer")))
        .map_err(nats_down)
}

fn nats_down(error: anyhow::Error) -> Unshipped {
    Unshipped::NatsDown(format!("{error:#}"))
}
