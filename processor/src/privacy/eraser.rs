//! A whole erasure, for the command and the API: the database, then the log and the files. Every step can be
//! repeated, and a repeat finishes whatever an interrupted run left.

use std::collections::BTreeMap;

use bustia_rules::time::Time;
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::erase::{self, Erased};
use super::pass::Stores;
use super::scrub::{Scrubbed, Scrubber};
use super::subject::Name;
use super::{media_trash, pass, redaction, retention};
use crate::archive::{Archive, archive_state};
use crate::files::Storage;
use crate::ingest::Mode;
use crate::ingest::screen::erasures;
use crate::journal::Journal;
use crate::nats::Broker;
use crate::people::lookup;
use crate::postgres::{Conn, End};
use crate::refusal::Refused;

/// The caller has checked that the stream serves this database.
pub struct Eraser<'a> {
    pub broker: &'a Broker,
    pub journal: &'a Journal,
    pub storage: Option<&'a Storage>,
    pub archive: Option<&'a Archive>,
    pub mode: &'a Mode,
}

pub enum Target {
    Person(Name),
    /// The content of the message with this wamid.
    Message(String),
}

/// It has left the database, and is still in the log.
pub struct Removed {
    pub erased: Erased,
    committed_at: DateTime<Utc>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Erasure)]
pub struct Report {
    pub dry_run: bool,
    /// How many were removed from each place.
    pub rows: BTreeMap<String, usize>,
    /// Erasures that ran together share these counts.
    pub stream: Scrubbed,
    /// How many webhooks they were taken out of in the archive. Null if there is none.
    pub archive: Option<usize>,
}

impl Eraser<'_> {
    /// Comes first, so that a mistake shows before anyone is asked to confirm.
    pub async fn prepare(&self, conn: &Conn, target: &Target) -> anyhow::Result<()> {
        archive_state::ensure_none_is_missed(conn, self.archive).await?;

        if let Target::Person(Name::Lead(id)) = *target {
            let is_known =
                lookup::living(conn, id).await?.is_some() || erasures::covers_lead(conn, id).await?;
            anyhow::ensure!(is_known, Refused::NoSuchLead(id));
        }
        Ok(())
    }

    /// `at` comes from [`erase::moment`].
    pub async fn remove(&self, conn: &mut Conn, target: &Target, at: Time) -> anyhow::Result<Removed> {
        let erased = match target {
            Target::Person(name) => erase::from_database(conn, name, self.mode, at).await?,
            Target::Message(wamid) => redaction::from_database(conn, wamid, self.mode, at).await?,
        };
        if self.mode.end == End::Commit {
            self.journal.ship().await?;
        }
        Ok(Removed { erased, committed_at: pass::now(conn).await? })
    }

    /// `on_progress` hears how many more webhooks were searched.
    pub async fn finish(
        &self,
        conn: &Conn,
        removed: Removed,
        on_progress: impl FnMut(usize),
    ) -> anyhow::Result<Report> {
        let (Removed { erased, committed_at }, dry_run) = (removed, self.mode.end == End::RollBack);
        let scrubber =
            Scrubber { conn, broker: self.broker, stream: &self.broker.stream().await?, mode: self.mode };
        let pass = pass::after(
            committed_at,
            &scrubber,
            Stores { journal: self.journal, archive: self.archive },
            &erased.entries,
            on_progress,
        )
        .await;
        match self.storage {
            _ if dry_run => {}
            Some(storage) => while retention::delete_some_trash(conn, storage).await? > 0 {},
            None => anyhow::ensure!(
                !media_trash::has_copied_files(conn).await?,
                "all but media files are erased: set BUSTIA_MEDIA_STORE and run this again"
            ),
        }
        pass.map(|pass| Report { dry_run, rows: erased.rows, stream: pass.stream, archive: pass.archive })
    }
}
