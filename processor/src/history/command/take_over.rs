//! `take-over`

use std::io::IsTerminal;

use anyhow::Context;
use bustia_shared::bad_setting;
use bustia_shared::stream::{self, StreamLimits};
use serde_json::json;

use crate::alarms::incidents::{self, IncidentKind};
use crate::archive::archive_state;
use crate::cli::open;
use crate::cli::output::{self, Output};
use crate::history::catch_up::decisions;
use crate::history::follow::Follower;
use crate::history::reader::History;
use crate::history::{alarms, gone};
use crate::ingest::tables::progress;
use crate::journal::snapshot::{self, Reason};
use crate::journal::{Journal, ownership, state};
use crate::nats;
use crate::postgres::connect::Purpose;
use crate::postgres::{Conn, End, connection_info, wake};
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// Go on even if the database will lack history that neither the stream nor the archive holds
    #[arg(long)]
    accept_loss: bool,

    /// Do not ask first
    #[arg(long, short)]
    yes: bool,

    #[command(flatten)]
    limits: StreamLimits,
}

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    if !options.yes && !std::io::stdin().is_terminal() {
        bad_setting!("there is no terminal to ask on: pass --yes");
    }
    let (journal, mode) = (settings.journal()?, settings.quiet_mode()?);
    let broker = journal.nats.broker().await?;
    let mut conn = open::as_it_is(settings, Purpose::Ingest, End::Commit).await?;
    let ours = connection_info::of(&journal.database, &conn).await?.id;
    stream::ensure(&broker.jetstream, &broker.namespace, &options.limits).await?;

    ensure_no_rival(&journal, &conn).await?;
    let owner = broker.owner().await?;
    ensure_log_is_at_hand(options, settings, &journal, &conn).await?;
    let replaced = owner.as_ref().map(|owner| &owner.database).filter(|theirs| !theirs.is_same_as(&ours));
    if !options.yes {
        let other = replaced.map(|theirs| format!(", in place of {}", theirs.address)).unwrap_or_default();
        let warning = format!(
            "The database at {} will take the webhooks, tell destinations and make sends{other}.\n",
            ours.address
        );
        anyhow::ensure!(output::confirms(&warning, "take over")?, "nothing was changed");
    }

    let follower = Follower { journal: &journal, archive: settings.archive()?, mode: mode.clone() };
    let acked_below = follower.acked_below().await?;
    if replaced.is_some() && state::read(&conn).await?.copied_at.is_some() {
        state::forget_position(&conn).await?;
    }
    decisions::apply_missing(&journal, &mode).await?;
    let mut reading = None;
    let stored = follower.store_webhooks(&mut conn, acked_below, &mut reading).await?;
    if let Some(mut reading) = reading {
        reading.webhooks.waiting.finish(&mut conn).await?;
        anyhow::ensure!(
            reading.webhooks.has_read_all(),
            "the archive cannot be read; nothing was taken over"
        );
    }

    let history = History::open(Some(broker.stream().await?), settings.archive()?).await?;
    let lacking = gone::not_stored(&conn, gone::find(&history, broker, &conn).await?).await?;
    let mut losses: Vec<_> = lacking.iter().map(gone::Gone::describe).collect();
    let of_journal = incidents::standing(&conn)
        .await?
        .into_iter()
        .filter(|incident| incident.kind == IncidentKind::Journal.name());
    losses.extend(
        of_journal
            .map(|gap| format!("what was decided {}", alarms::period(gap.extent.since, gap.extent.until))),
    );

    let takes_over = losses.is_empty() || options.accept_loss;
    if takes_over {
        for gone in &lacking {
            progress::write_off(&conn, &gone.stream, std::slice::from_ref(&gone.sequences)).await?;
        }
        ensure_no_rival(&journal, &conn).await?;
        anyhow::ensure!(
            broker.set_owner(&ours, owner.as_ref()).await?,
            "another database has claimed the stream meanwhile"
        );
        state::stop_being_copy(&conn).await?;
        decisions::as_owner(&journal, &mode).await?;
        // This is also what tells the database that was replaced.
        snapshot::take(&journal, Reason::TakeOver).await?;
        wake::processors(&conn).await?;
    }

    output.show(&json!({"taken_over": takes_over, "webhooks": stored, "losses": losses}), || {
        let losses: String = losses.iter().map(|loss| format!("\n  {loss}")).collect();
        match (takes_over, losses.is_empty()) {
            (true, true) => format!("Caught up on {stored} webhooks. The log now serves this database."),
            (true, false) => format!("The log now serves this database, which lacks:{losses}"),
            (false, _) => format!(
                "Nothing was taken over, since neither the stream nor the archive holds what this database lacks:{losses}\n\
                 Start from a later backup, or pass --accept-loss."
            ),
        }
    })?;
    Ok(takes_over)
}

/// Taking over writes a snapshot, which replaces whatever the archive alone held. So the archive must be read first.
async fn ensure_log_is_at_hand(
    options: &Options,
    settings: &Settings,
    journal: &Journal,
    conn: &Conn,
) -> anyhow::Result<()> {
    archive_state::ensure_none_is_missed(conn, settings.archive()?.as_ref()).await?;
    if let Some(archive) = &journal.archive {
        archive.latest().await.context("the archive's journal cannot be read; nothing was taken over")?;
        return Ok(());
    }
    // Only a processor or a take-over leaves these marks. Webhooks prove nothing, since a gateway goes on taking them
    // after NATS is lost.
    let broker = journal.nats.broker().await?;
    let has_served =
        broker.owner().await?.is_some() || nats::consumer_info(&broker.stream().await?).await?.is_some();
    // The release before the journal kept no address. Its dump may be from before there was an archive.
    let would_know_of_archive = state::home(conn).await?.is_some_and(|home| !home.address.is_empty());
    anyhow::ensure!(
        has_served || would_know_of_archive || options.accept_loss,
        "NATS is new, and this database cannot tell whether an archive holds its history; \
         set BUSTIA_ARCHIVE if you have one, and otherwise just start a processor"
    );
    Ok(())
}

async fn ensure_no_rival(journal: &Journal, conn: &Conn) -> anyhow::Result<()> {
    let ours = connection_info::of(&journal.database, conn).await?.id;
    let rivals = ownership::processors_of_others(journal.nats.broker().await?, &ours).await?;
    let Some(rival) = rivals.first() else { return Ok(()) };
    let address = rival.database.as_ref().map_or("another address", |theirs| &theirs.address);
    anyhow::bail!(
        "processor {} still runs on the database at {address}; stop those processors first",
        rival.instance.name
    )
}
