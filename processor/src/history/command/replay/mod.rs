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
use crate::history::catch_up;
use crate::history::follow::Follower;
use crate::history::reader::History;
use crate::history::replay::Replay;
use crate::ingest::tables::progress;
use crate::ingest::{Done, Mode};
use crate::nats::{self, Broker};
use crate::ownership;
use crate::postgres::Conn;
use crate::postgres::connect::Purpose;
use crate::privacy::log::ErasureSync;
use crate::settings::Settings;

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    options.check_range()?;
    let (nats, database, archive) = (settings.nats()?, settings.database()?, settings.archive()?);
    let quiet = settings.quiet_mode()?.dry_run_if(options.dry_run);
    let broker = nats.broker().await?;
    let stream = if archive.is_some() { broker.find_stream().await? } else { Some(broker.stream().await?) };
    let mut conn = open::to_write(settings, Purpose::Ingest, quiet.end).await?;

    // Into another database it only reads: it changes nothing in the stream, and no webhook is its to announce.
    let verdict = ownership::check_connection(broker, &database, &conn).await?;
    let owns_stream = verdict.is_ok();
    if options.follow {
        return follow(broker, settings, owns_stream, output).await;
    }
    let mut resender = match &options.to {
        Some(name) => Some(verdict.map(|()| Resender::to(&conn, name))?.await?),
        None => None,
    };
    if !options.dry_run {
        ErasureSync::new(&database, &quiet, owns_stream).reconcile(broker, &conn).await?;
    }

    let history = History::open(stream, archive).await?;
    let (range, filter, warning) =
        (options.sequences(&history).await?, options.filter(&conn).await?, options.warning(&history));
    if let Some(warning) = &warning {
        eprintln!("warning: {warning}");
    }
    // Webhooks that no processor has acked are live traffic. If this run stores them first, their events are its to send.
    let live_from = if owns_stream { first_unacked(&conn, &history).await? } else { None };
    let boundary = live_from.unwrap_or(range.end).clamp(range.start, range.end);
    let present = |sequences| Stretch { stream: history.present(), sequences };
    let past = [options.former(&history), vec![present(range.start..boundary)]].concat();
    let mode = Mode { rewrites: options.rewrite, emits_events: options.emit_events, ..quiet };

    let total = past.iter().map(|stretch| stretch.sequences.end - stretch.sequences.start).sum::<i64>()
        + range.end
        - boundary;
    let bar = output::progress(total.unsigned_abs(), "webhooks")?;
    let (mut report, mut damage) = (Report::new(output, options.dry_run), Vec::new());
    for (stretches, mode) in [(past, mode.clone()), (vec![present(boundary..range.end)], mode.with_events())]
    {
        let shredder = owns_stream.then_some(broker);
        let replay = Replay { history: &history, times: options.times(), filter: &filter, shredder, mode };
        let on_done = async |conn: &mut Conn, read, done: &Done| {
            if let Some(resender) = &mut resender {
                resender.send(conn, done, &replay.mode).await?;
            }
            bar.advance(read);
            report.add(done)
        };
        damage.extend(replay.run(&mut conn, stretches, on_done).await?.iter().map(ToString::to_string));
    }
    drop(bar);

    let queued = resender.map(|resender| resender.queued);
    let summary = json!({
        "dry_run": options.dry_run, "from_seq": range.start, "to_seq": range.end - 1, "warning": warning,
        "webhooks": report.webhooks, "changes": report.changes, "resent": queued, "damage": damage,
    });
    let verb = if options.dry_run { "Would queue" } else { "Queued" };
    let resent = queued.zip(options.to.as_ref()).map(|(count, name)| format!("\n{verb} {count} for {name}."));
    let left_out = damage.iter().map(|damage| format!("\nPart of the archive was left out: {damage}."));
    report.finish(summary, &resent.into_iter().chain(left_out).collect::<String>())?;
    Ok(damage.is_empty())
}

async fn first_unacked(conn: &Conn, history: &History) -> anyhow::Result<Option<i64>> {
    let Some(stream) = &history.stream else { return Ok(None) };
    let consumer = nats::consumer_info(stream).await?;
    let known = progress::of(conn, &history.present()).await?.unwrap_or_default();
    Ok(consumer.map(|consumer| catch_up::first_unacked(&known, &consumer)))
}

async fn follow(
    broker: &Broker,
    settings: &Settings,
    owns_stream: bool,
    output: Output,
) -> anyhow::Result<bool> {
    if owns_stream {
        bad_setting!(
            "--follow fills another database than the one that the stream serves; point DATABASE_URL at that"
        );
    }
    let (database, webhooks) = (settings.database()?, Cell::new(0));
    let follower =
        Follower { broker, database: &database, archive: settings.archive()?, mode: settings.quiet_mode()? };
    let following = follower.run(|count| webhooks.set(webhooks.get() + count));
    let owns_stream = shutdown::on_signal()?.run_until_cancelled(following).await.is_some();
    output.show(&json!({"webhooks": webhooks.get(), "is_served": owns_stream}), || {
        let ending = if owns_stream { " The stream now serves this database." } else { "" };
        format!("Stored {} webhooks.{ending}", webhooks.get())
    })?;
    Ok(true)
}
