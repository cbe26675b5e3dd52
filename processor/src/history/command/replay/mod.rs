//! `replay`

mod options;
mod report;
mod resend;

use std::cell::Cell;

use bustia_shared::{bad_setting, shutdown};
use serde_json::json;

pub use self::options::Options;
use self::report::Report;
use self::resend::Resender;
use crate::archive::index::Stretch;
use crate::cli::open;
use crate::cli::output::{self, Output};
use crate::history::catch_up::decisions;
use crate::history::follow::Follower;
use crate::history::gone::{self, Gone};
use crate::history::reader::History;
use crate::history::replay::Replay;
use crate::history::replay::Waiting;
use crate::ingest::{Done, Mode};
use crate::journal::Journal;
use crate::journal::ownership;
use crate::postgres::Conn;
use crate::postgres::connect::Purpose;
use crate::settings::Settings;

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    options.check_range()?;
    settings.nats.servers()?;
    let (journal, archive) = (settings.journal()?, settings.archive()?);
    let quiet = settings.quiet_mode()?.dry_run_if(options.dry_run);
    let broker = journal.nats.broker().await?;
    let stream = if archive.is_some() { broker.find_stream().await? } else { Some(broker.stream().await?) };
    let mut conn = open::as_it_is(settings, Purpose::Ingest, quiet.end).await?;

    // Into another database it only reads: it changes nothing in the stream.
    let verdict = ownership::check_connection(broker, &journal.database, &conn).await?;
    let owns_stream = verdict.is_ok();
    if options.follow {
        return follow(&journal, settings, owns_stream, output).await;
    }
    let mut resender = match &options.to {
        Some(name) => Some(verdict.map(|()| Resender::to(&conn, name))?.await?),
        None => None,
    };
    // The journal comes first, so that no lead is made anew and nobody who was erased comes back.
    match (options.dry_run, owns_stream) {
        (true, _) => {}
        (false, true) => _ = decisions::as_owner(&journal, &quiet).await?,
        (false, false) => decisions::as_outsider(&journal, &quiet).await?,
    }

    let history = History::open(stream, archive).await?;
    let (range, filter, warning) =
        (options.sequences(&history).await?, options.filter(&conn).await?, options.warning(&history));
    if let Some(warning) = &warning {
        eprintln!("warning: {warning}");
    }
    let mut missing = gone::find(&history, broker, &conn).await?;
    missing.retain(|gone| options.reaches(gone, &history));

    let stretches =
        [options.former(&history), vec![Stretch { stream: history.present(), sequences: range.clone() }]]
            .concat();
    let total: i64 = stretches.iter().map(|stretch| stretch.sequences.end - stretch.sequences.start).sum();
    let (bar, mut report) =
        (output::progress(total.unsigned_abs(), "webhooks")?, Report::new(output, options.dry_run));
    let mode = Mode {
        rewrites: options.rewrite,
        emits_events: options.emit_events,
        needs_journal: owns_stream && !options.dry_run,
        ..quiet
    };
    let replay = Replay {
        history: &history,
        times: options.times(),
        filter: &filter,
        shredder: owns_stream.then_some(broker),
        mode,
    };
    let mut on_done = async |conn: &mut Conn, read, done: &Done| {
        if let Some(resender) = &mut resender {
            resender.send(conn, done, &replay.mode).await?;
        }
        bar.advance(read);
        report.add(done)
    };
    let mut waiting = Waiting::default();
    let damage = replay.run(&mut conn, stretches, &mut waiting, &mut on_done).await?;
    let last = waiting.finish(&mut conn).await?;
    on_done(&mut conn, 0, &last).await?;
    drop(bar);
    if owns_stream && !options.dry_run {
        journal.ship().await?;
    }

    let damage: Vec<_> = damage.iter().map(ToString::to_string).collect();
    let missing: Vec<_> = missing.iter().map(Gone::describe).collect();
    let queued = resender.map(|resender| resender.queued);
    let summary = json!({
        "dry_run": options.dry_run, "from_seq": range.start, "to_seq": range.end - 1, "warning": warning,
        "webhooks": report.webhooks, "changes": report.changes, "resent": queued, "damage": damage, "missing": missing,
    });
    let verb = if options.dry_run { "Would queue" } else { "Queued" };
    let resent = queued.zip(options.to.as_ref()).map(|(count, name)| format!("\n{verb} {count} for {name}."));
    let left_out = damage.iter().map(|damage| format!("\nPart of the archive was left out: {damage}."));
    let gone =
        missing.iter().map(|gone| format!("\nMissing, and in neither the stream nor the archive: {gone}."));
    report.finish(summary, &resent.into_iter().chain(left_out).chain(gone).collect::<String>())?;
    Ok(damage.is_empty() && missing.is_empty())
}

async fn follow(
    journal: &Journal,
    settings: &Settings,
    owns_stream: bool,
    output: Output,
) -> anyhow::Result<bool> {
    if owns_stream {
        bad_setting!(
            "--follow fills another database than the one that the stream serves; point DATABASE_URL at that"
        );
    }
    let webhooks = Cell::new(0);
    let follower = Follower { journal, archive: settings.archive()?, mode: settings.quiet_mode()? };
    let following = follower.run(|count| webhooks.set(webhooks.get() + count));
    let owns_stream = shutdown::on_signal()?.run_until_cancelled(following).await.is_some();
    output.show(&json!({"webhooks": webhooks.get(), "is_served": owns_stream}), || {
        let ending = if owns_stream { " The stream now serves this database." } else { "" };
        format!("Stored {} webhooks.{ending}", webhooks.get())
    })?;
    Ok(true)
}
