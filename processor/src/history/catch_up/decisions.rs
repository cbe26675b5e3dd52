//! Applies the entries of the journal that a database lacks, in one transaction: those in the archive, then those in NATS.

use chrono::{DateTime, Utc};
use diesel_async::SimpleAsyncConnection;

use super::released;
use super::rows::Rows;
use crate::alarms::incidents::{self, Extent, IncidentKind};
use crate::ingest::Mode;
use crate::journal::archive::ARCHIVE_IS_NEEDED;
use crate::journal::entry::{Action, Entry};
use crate::journal::state::{self, State};
use crate::journal::stream::Reader;
use crate::journal::{Journal, Unshipped, facts};
use crate::postgres::connect::{self, Purpose};
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, End, migrations, transaction};
use bustia_shared::roll_call::DatabaseId;
use chrono::TimeDelta;

const SESSION: &str = "set bustia.writer = 'catching up'; set bustia.muted = on; set idle_in_transaction_session_timeout = '2min'";

/// For the database that the log serves. Afterwards it may decide.
pub async fn as_owner(journal: &Journal, mode: &Mode) -> anyhow::Result<State> {
    let state = match journal.compare().await {
        Err(Unshipped::Behind) => {
            tracing::warn!("the database is behind its log, as after a restore: catching up");
            apply_missing(journal, mode).await?;
            journal.compare().await?
        }
        compared => compared?,
    };
    if state.released_send_seq.is_some() {
        released::apply(journal, mode).await?;
    }
    Ok(state)
}

/// For any other. It only reads from NATS.
pub async fn as_outsider(journal: &Journal, mode: &Mode) -> anyhow::Result<()> {
    let (state, stream) = (journal.state().await?, journal.nats.broker().await?.journal().await?);
    // Its own facts will never be shipped. If it takes over, it begins with a snapshot.
    if state.has_facts {
        let conn = journal.database.connect(Purpose::Command).await?;
        state::ask_for_snapshot(&conn).await?;
        facts::drop_made_before(&conn, state.read_at).await?;
    }
    if state.entry_at.is_none() || state.entry_seq + 1 != crate::nats::end_of(&stream) {
        apply_missing(journal, mode).await?;
    }
    if state.released_send_seq.is_some() {
        released::apply(journal, mode).await?;
    }
    Ok(())
}

/// It changes nothing in NATS, and leaves it open whom the log serves.
pub async fn apply_missing(journal: &Journal, mode: &Mode) -> anyhow::Result<()> {
    let mut conn = journal.database.connect(Purpose::Command).await?;
    conn.batch_execute(SESSION).await?;
    connect::look_up_by_key(&mut conn).await?;

    let outcome = transaction(&mut conn, End::Commit, async |conn| {
        Run::all(journal, conn, mode, Snapshots::ReplaceRows).await
    })
    .await;
    match outcome {
        Err(error) if error.is::<UnfinishedSnapshot>() => {
            transaction(&mut conn, End::Commit, async |conn| {
                Run::all(journal, conn, mode, Snapshots::OnlyAddRows).await
            })
            .await
        }
        outcome => outcome,
    }
}

/// What a snapshot does to a database that has missed entries before it.
#[derive(Clone, Copy, PartialEq)]
enum Snapshots {
    /// The missed entries may have deleted rows, which only their absence from the snapshot shows.
    ReplaceRows,
    OnlyAddRows,
}

#[derive(Debug, thiserror::Error)]
#[error("the journal ends in the middle of a snapshot")]
struct UnfinishedSnapshot;

struct Run<'a> {
    conn: &'a Conn,
    rows: Rows<'a>,
    state: State,
    snapshots: Snapshots,
    /// Set from the first entry that is missing or unreadable, until a snapshot has made up for it.
    gap: Option<Extent>,
    /// When the snapshot began that is being read, if none of it has been missed.
    snapshot_from: Option<DateTime<Utc>>,
    has_replaced_rows: bool,
    applied: usize,
    /// The database that wrote the last entry.
    home: Option<DatabaseId>,
    /// Where the last damage in the archive begins.
    damaged_from: Option<DateTime<Utc>>,
}

impl<'a> Run<'a> {
    async fn all(
        journal: &Journal,
        conn: &'a Conn,
        mode: &'a Mode,
        snapshots: Snapshots,
    ) -> anyhow::Result<()> {
        // This fails in the middle of a restore, when rows that have yet to be loaded would be missed.
        migrations::pending(conn).await?;
        Lock::Journal.hold_until_commit(conn).await?;
        Lock::Erasure.hold_until_commit(conn).await?;
        let (state, rows) = (state::read(conn).await?, Rows::new(conn, mode).await?);
        let mut run = Self {
            conn,
            rows,
            state,
            snapshots,
            gap: None,
            snapshot_from: None,
            has_replaced_rows: false,
            applied: 0,
            home: None,
            damaged_from: None,
        };

        let of_archive = run.read_archive(journal).await?;
        let stream = journal.nats.broker().await?.journal().await?;
        let mut reader = Reader::open(&stream, run.state.entry_at, run.state.entry_seq).await?;
        while let Some(stored) = crate::nats::in_time(reader.next()).await? {
            match Entry::decode(&mut stored.bytes.as_slice()) {
                Ok(entry) => run.apply(entry).await?,
                Err(error) => {
                    tracing::error!(
                        sequence = reader.seq,
                        "an entry of the journal cannot be read: {error:#}"
                    );
                    run.miss(Some(stored.at));
                    run.state.entry_at = Some(stored.at);
                }
            }
        }
        if let Err(error) = of_archive {
            // Going on would give new ids to the leads that only the archive knows.
            if run.gap.is_some() || reader.latest.is_none() || reader.latest < run.state.entry_at {
                return Err(error.context(ARCHIVE_IS_NEEDED));
            }
            tracing::warn!("catching up without the archive: {error:#}");
        }
        run.state.entry_seq = reader.seq;
        run.finish().await
    }

    /// The inner error is the archive's.
    async fn read_archive(&mut self, journal: &Journal) -> anyhow::Result<anyhow::Result<()>> {
        let Some(archive) = journal.archive.as_ref().filter(|_| self.state.copied_at.is_none()) else {
            return Ok(Ok(()));
        };
        let files = match archive.files().await {
            Ok(files) => files,
            Err(error) => return Ok(Err(error)),
        };
        let first_wanted = files.iter().rposition(|file| Some(*file) <= self.state.entry_at).unwrap_or(0);
        for file in files.into_iter().skip(first_wanted) {
            let bytes = match archive.read(file).await {
                Ok(bytes) => bytes,
                Err(error) => return Ok(Err(error)),
            };
            let (mut rest, mut unread_from) = (bytes.as_slice(), file);
            while !rest.is_empty() {
                let decoded = Entry::decode(&mut rest);
                if let Ok(entry) = &decoded {
                    unread_from = entry.header.at + TimeDelta::microseconds(1);
                }
                match decoded {
                    Ok(entry) if Some(entry.header.at) <= self.state.entry_at => {}
                    Ok(entry) => self.apply(entry).await?,
                    Err(error) => {
                        tracing::error!("the archive's journal is damaged after {file}: {error:#}");
                        // NATS may have the rest. If not, the next entry shows the gap.
                        self.damaged_from = Some(unread_from);
                        break;
                    }
                }
            }
        }
        Ok(Ok(()))
    }

    fn miss(&mut self, until: Option<DateTime<Utc>>) {
        self.gap.get_or_insert(Extent { since: self.state.entry_at, ..Extent::default() }).until = until;
        self.snapshot_from = None;
    }

    async fn apply(&mut self, Entry { header, facts }: Entry) -> anyhow::Result<()> {
        anyhow::ensure!(
            header.schema.as_str() <= migrations::our_latest(),
            "a later release wrote the journal: upgrade this processor"
        );
        // A database from before the journal may hold anything, so it needs a snapshot as much as one that missed entries.
        if header.after != self.state.entry_at || self.state.entry_at.is_none() {
            self.miss(Some(header.at));
        }
        if header.marks.begins_snapshot {
            self.snapshot_from = Some(header.at);
        }
        let replaces =
            self.gap.is_some() && self.snapshot_from.is_some() && self.snapshots == Snapshots::ReplaceRows;

        // Those that still wait here were made here, before the backup.
        let own = facts::take(self.conn, &facts).await?;
        let facts: Vec<_> =
            facts.iter().filter(|fact| fact.id.is_none_or(|id| own.binary_search(&id.0).is_err())).collect();
        for run in facts.chunk_by(|a, b| a.table == b.table && a.action == b.action) {
            let is_replaced = replaces && run.iter().any(|fact| fact.action == Action::Replace);
            self.has_replaced_rows |= is_replaced;
            self.rows.apply(run, is_replaced).await?;
        }

        if let Some(from) = self.snapshot_from.take_if(|_| header.marks.ends_snapshot)
            && self.gap.take().is_some()
        {
            // These were shipped in entries that the snapshot has replaced.
            facts::drop_made_before(self.conn, from).await?;
            self.has_replaced_rows = false;
        }
        self.home = Some(header.database);
        (self.state.entry_at, self.applied) = (Some(header.at), self.applied + 1);
        Ok(())
    }

    async fn finish(mut self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.has_replaced_rows, UnfinishedSnapshot);
        if let Some(from) = self.damaged_from.filter(|from| Some(*from) > self.state.entry_at) {
            self.miss(None);
            self.state.entry_at = Some(from);
        }
        if let Some(gap) = self.gap {
            tracing::error!("part of the journal is missing or cannot be read: some decisions may be lost");
            incidents::record(self.conn, IncidentKind::Journal, gap).await?;
        }
        if self.applied > 0 {
            self.rows.finish().await?;
        }
        if let Some(home) = &self.home
            && state::home(self.conn).await?.is_none()
        {
            state::set_home(self.conn, home).await?;
        }
        // What was decided here meanwhile may have been overwritten, and a snapshot makes the journal agree.
        self.state.needs_snapshot |= self.gap.is_some() || facts::oldest(self.conn).await?.is_some();
        Ok(state::save(self.conn, &self.state).await.map(drop)?)
    }
}
