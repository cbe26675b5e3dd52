//! `replay`

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};
use std::ops::Range;

use async_nats::jetstream::stream::Stream;
use bustia_shared::bad_setting;
use chrono::{DateTime, NaiveDate, Utc};
use serde_json::json;

use super::open;
use super::output::{self, Output};
use crate::broker::{self, reader};
use crate::config::Settings;
use crate::history::{catch_up, replay, served};
use crate::ingest::{Mode, Outcome};
use crate::privacy::log::Mirror;
use crate::store::connect::Purpose;
use crate::store::progress;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// Start at webhooks received this long ago (3d), on this UTC day (2026-03-01) or at this time (RFC 3339)
    #[arg(long, value_parser = parse_moment, value_name = "WHEN")]
    since: Option<DateTime<Utc>>,
    /// Stop before this moment, given in the same way
    #[arg(long, value_parser = parse_moment, value_name = "WHEN")]
    until: Option<DateTime<Utc>>,
    /// Start at this stream sequence
    #[arg(long, conflicts_with = "since", value_parser = clap::value_parser!(i64).range(1..i64::MAX))]
    from_seq: Option<i64>,
    /// Stop after this stream sequence
    #[arg(long, conflicts_with = "until", value_parser = clap::value_parser!(i64).range(1..i64::MAX))]
    to_seq: Option<i64>,
    /// Also re-derive parsed columns, as after a parser fix. What people set is never touched
    #[arg(long)]
    rewrite: bool,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Send outgoing events for what changes
    #[arg(long)]
    emit_events: bool,
}

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    if options.since.zip(options.until).is_some_and(|(since, until)| since > until)
        || options.to_seq.is_some_and(|to| Some(to) < options.from_seq)
    {
        bad_setting!("the range ends before it starts");
    }
    let (nats, database) = (settings.nats()?, settings.database()?);
    let quiet = settings.quiet_mode()?.dry_run_if(options.dry_run);
    let broker = nats.broker().await?;
    let stream = broker.stream().await?;
    let mut conn = open::to_write(settings, Purpose::Ingest, quiet.end).await?;
    // Into another database it only reads: it changes nothing in the stream, and no webhook is its to announce.
    let is_served = served::check_connection(broker, &database, &conn).await?.is_ok();
    if !options.dry_run {
        Mirror::new(&database, quiet.erasure_secret.clone(), is_served).reconcile(broker, &conn).await?;
    }
    let range = options.range(&stream).await?;
    let warning = options.warning(&stream);
    if let Some(warning) = &warning {
        eprintln!("warning: {warning}");
    }

    // Webhooks that no processor has acked are live traffic. If this run stores them first, their events are its to send.
    let unacked_from = match broker::consumer_info(&stream).await?.filter(|_| is_served) {
        Some(consumer) => catch_up::first_unacked(
            &progress::of(&conn, &broker::identity(&stream)).await?.unwrap_or_default(),
            &consumer,
        ),
        None => range.end,
    };
    let boundary = unacked_from.clamp(range.start, range.end);
    let mode = Mode { rewrites: options.rewrite, emits_events: options.emit_events, ..quiet };
    let bar = output::progress((range.end - range.start).unsigned_abs(), "webhooks")?;
    let mut tally = Tally { repeats: options.dry_run.then(Default::default), ..Tally::default() };
    for (part, mode) in [(range.start..boundary, mode.clone()), (boundary..range.end, mode.with_events())] {
        replay::run(&mut conn, &stream, is_served.then_some(broker), part, &mode, |done| {
            bar.inc(done.finished.len() as u64);
            tally.add(done.finished.len(), &done.outcome);
        })
        .await?;
    }
    bar.finish_and_clear();

    let result = json!({
        "dry_run": options.dry_run, "from_seq": range.start, "to_seq": range.end - 1, "warning": warning,
        "webhooks": tally.webhooks, "changes": tally.changes,
    });
    output.show(&result, || tally.describe(options.dry_run))?;
    Ok(true)
}

impl Options {
    async fn range(&self, stream: &Stream) -> anyhow::Result<Range<i64>> {
        let state = &stream.cached_info().state;
        let (first, beyond) =
            (i64::try_from(state.first_sequence)?.max(1), i64::try_from(state.last_sequence)? + 1);
        let at = async |moment: Option<DateTime<Utc>>| match moment {
            Some(moment) => anyhow::Ok(Some(reader::sequence_at(stream, moment).await?.unwrap_or(beyond))),
            None => Ok(None),
        };
        let start = at(self.since).await?.or(self.from_seq).unwrap_or(first).max(first);
        let end = at(self.until).await?.or(self.to_seq.map(|last| last + 1)).unwrap_or(beyond).min(beyond);
        Ok(start..end.max(start))
    }

    fn warning(&self, stream: &Stream) -> Option<String> {
        let state = &stream.cached_info().state;
        let starts_earlier = match self.since {
            Some(since) => since < state.first_timestamp,
            None => self.from_seq.unwrap_or(1).unsigned_abs() < state.first_sequence,
        };
        let (sequence, time) = (state.first_sequence, state.first_timestamp.format("%F %T UTC"));
        starts_earlier.then(|| format!("the range starts before the stream does (sequence {sequence}, {time}); nothing earlier can be replayed"))
    }
}

#[derive(Default)]
struct Tally {
    webhooks: usize,
    changes: BTreeMap<&'static str, usize>,
    /// A dry run rolls each batch back, so a later one would count the same change again.
    repeats: Option<(HashSet<u64>, RandomState)>,
}

impl Tally {
    fn add(&mut self, webhooks: usize, outcome: &Outcome) {
        self.webhooks += webhooks;
        self.count("new_messages", &outcome.new_messages);
        self.count("updated_messages", &outcome.updated_messages);
        self.count("statuses", &outcome.advanced_statuses);
        self.count("new_leads", &outcome.new_leads);
        self.count("updated_leads", &outcome.updated_leads);
        self.count("merged_leads", &outcome.merged_leads);
        for (kind, count) in [
            ("group_statuses", outcome.new_member_statuses),
            ("notices", outcome.new_notices),
            ("dead_letters", outcome.parked.len()),
        ] {
            *self.changes.entry(kind).or_default() += count;
        }
    }

    fn count(&mut self, kind: &'static str, names: &[impl Hash]) {
        let is_first = |name: &_| {
            self.repeats.as_mut().is_none_or(|(seen, hasher)| seen.insert(hasher.hash_one((kind, name))))
        };
        let count = names.iter().map(is_first).filter(|is_first| *is_first).count();
        *self.changes.entry(kind).or_default() += count;
    }

    fn describe(&self, is_dry_run: bool) -> String {
        let changes = self.changes.iter().filter(|(_, count)| **count > 0);
        let lines: String =
            changes.map(|(kind, count)| format!("\n  {count:>8} {}", kind.replace('_', " "))).collect();
        let verdict = match (lines.is_empty(), is_dry_run) {
            (true, true) => "Nothing would change.",
            (true, false) => "Nothing changed.",
            (false, true) => "This would change:",
            (false, false) => "This changed:",
        };
        format!("Read {} webhooks. {verdict}{lines}", self.webhooks)
    }
}

fn parse_moment(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let ago = || {
        Utc::now()
            .checked_sub_signed(chrono::TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?)
    };
    let day = || Some(text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0)?.and_utc());
    let moment = text.parse().ok().or_else(day).or_else(ago);
    moment
        .map(|moment| moment.max(DateTime::UNIX_EPOCH))
        .ok_or("use a period (3d), a day (2026-03-01) or a time (2026-03-01T09:00:00Z)")
}
