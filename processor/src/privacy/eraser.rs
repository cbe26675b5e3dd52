//! A whole erasure, for the command and the API: the database, the stream, the archive, then the files. Every step
//! can be repeated, and a repeat finishes whatever an interrupted run left.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::log::ErasureSync;
use super::scrub::{self, Scrubbed};
use super::subject::Name;
use super::{erase, media_trash, redact, retention};
use crate::archive::{Archive, archive_state};
use crate::files::Storage;
use crate::ingest::Mode;
use crate::ingest::screen::erasures;
use crate::nats::Broker;
use crate::people::lookup;
use crate::postgres::connect::Database;
use crate::postgres::{Conn, End};
use crate::refusal::Refused;

/// The caller has checked that the stream serves this database.
pub struct Eraser<'a> {
    pub database: &'a Database,
    pub broker: &'a Broker,
    pub storage: Option<&'a Storage>,
    pub archive: Option<&'a Archive>,
    pub mode: &'a Mode,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Erasure)]
pub struct Report {
    pub dry_run: bool,
    /// How many were removed from each place.
    pub rows: BTreeMap<String, usize>,
    pub stream: Scrubbed,
    /// How many webhooks they were taken out of in the archive. Null if there is none.
    pub archive: Option<usize>,
}

impl Eraser<'_> {
    /// Comes before [`Self::erase`], so that a mistake shows before anyone is asked to confirm.
    pub async fn prepare(&self, conn: &Conn, name: &Name) -> anyhow::Result<()> {
        if self.archive.is_none() && archive_state::find(conn).await?.is_some() {
            bustia_shared::bad_setting!("BUSTIA_ARCHIVE must be set, since processors keep an archive");
        }
        if self.mode.end == End::Commit {
            ErasureSync::new(self.database, self.mode.erasure_secret.clone(), true)
                .reconcile(self.broker, conn)
                .await?;
        }
        if let Name::Lead(id) = *name {
            let is_known =
                lookup::living(conn, id).await?.is_some() || erasures::covers_lead(conn, id).await?;
            anyhow::ensure!(is_known, Refused::NoSuchLead(id));
        }
        Ok(())
    }

    /// `on_progress` hears how many more webhooks were searched.
    pub async fn erase(
        &self,
        conn: &mut Conn,
        name: &Name,
        mut on_progress: impl FnMut(usize),
    ) -> anyhow::Result<Report> {
        let (stream, dry_run) = (self.broker.stream().await?, self.mode.end == End::RollBack);
        let erased = erase::from_database(self.broker, conn, name, self.mode).await?;
        let is_theirs = erased.recogniser(self.mode)?;
        let scrubbed =
            scrub::run(conn, self.broker, &stream, &is_theirs, self.mode, &mut on_progress).await?;
        let redacted = match self.archive {
            Some(archive) => {
                redact::whole_archive(conn, archive, self.mode, &is_theirs, on_progress).await.map(Some)
            }
            None => Ok(None),
        };
        match self.storage {
            _ if dry_run => {}
            Some(storage) => while retention::delete_some_trash(conn, storage).await? > 0 {},
            None => anyhow::ensure!(
                media_trash::trash(conn, 1).await?.is_empty(),
                "all but media files are erased: set BUSTIA_MEDIA_STORE and run this again"
            ),
        }
        Ok(Report { dry_run, rows: erased.rows, stream: scrubbed, archive: redacted? })
    }
}
