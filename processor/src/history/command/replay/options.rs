//! The flags of `replay`, and what part of history they choose.

use bustia_rules::party::{Key, parse_user_id};
use bustia_rules::sequences::Sequences;
use bustia_shared::bad_setting;
use chrono::{DateTime, NaiveDate, Utc};

use crate::archive::index::Stretch;
use crate::cli::phone::{self, PhoneRegion};
use crate::history::filter::Filter;
use crate::history::gone::Gone;
use crate::history::reader::{ALWAYS, History, Times};
use crate::postgres::Conn;
use crate::privacy::command::person::PersonArgs;
use crate::privacy::subject;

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
    /// Only the items of the person with this number
    #[arg(long, group = "person", value_parser = phone::parse)]
    phone: Option<String>,
    #[command(flatten)]
    region: PhoneRegion,
    /// Only the items of the person with this business-scoped user id
    #[arg(long, group = "person", value_parser = parse_user_id)]
    user_id: Option<Key>,
    /// Only the items of this lead
    #[arg(long, group = "person")]
    lead: Option<i64>,
    /// Only these webhook fields, such as messages or history
    #[arg(long, value_delimiter = ',')]
    field: Vec<String>,
    /// Only the items of these business numbers
    #[arg(long, value_delimiter = ',', value_name = "ID")]
    phone_number_id: Vec<String>,
    /// Also re-derive parsed columns, as after a parser fix. What people set is never touched
    #[arg(long)]
    pub rewrite: bool,
    /// Print what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Send outgoing events for what changes
    #[arg(long)]
    pub emit_events: bool,
    /// Tell this destination again, whether or not anything changes
    #[arg(long, value_name = "DESTINATION", conflicts_with = "emit_events")]
    pub to: Option<String>,
    /// Fill a database that the stream does not serve, and keep it current until stopped
    #[arg(long, conflicts_with_all = [
        "since", "until", "from_seq", "to_seq", "person", "field", "phone_number_id", "rewrite", "dry_run", "emit_events", "to",
    ])]
    pub follow: bool,
}

impl Options {
    pub fn check_range(&self) -> anyhow::Result<()> {
        if self.times().start > self.times().end || self.to_seq.is_some_and(|to| Some(to) < self.from_seq) {
            bad_setting!("the range ends before it starts");
        }
        Ok(())
    }

    pub fn times(&self) -> Times {
        self.since.unwrap_or(ALWAYS.start)..self.until.unwrap_or(ALWAYS.end)
    }

    /// Sequences are those of the present stream, so one to start from leaves out all earlier streams.
    pub fn former(&self, history: &History) -> Vec<Stretch> {
        if self.from_seq.is_some() { Vec::new() } else { history.former(&self.times()) }
    }

    pub async fn sequences(&self, history: &History) -> anyhow::Result<Sequences> {
        let Sequences { start: first, end: beyond } = history.sequences();
        let at = async |moment: Option<DateTime<Utc>>| match moment {
            Some(moment) => anyhow::Ok(Some(history.sequence_at(moment).await?.unwrap_or(beyond))),
            None => Ok(None),
        };
        let start = at(self.since).await?.or(self.from_seq).unwrap_or(first).max(first);
        let end = at(self.until).await?.or(self.to_seq.map(|last| last + 1)).unwrap_or(beyond).min(beyond);
        Ok(start..end.max(start))
    }

    pub async fn filter(&self, conn: &Conn) -> anyhow::Result<Filter> {
        let whom = PersonArgs { phone: self.phone.clone(), user_id: self.user_id.clone(), lead: self.lead };
        let mut filter = Filter {
            identities: None,
            fields: self.field.clone(),
            phone_number_ids: self.phone_number_id.clone(),
        };
        if whom.phone.is_some() || whom.user_id.is_some() || whom.lead.is_some() {
            let identities = subject::find(conn, &whom.name(conn, self.region).await?).await?.identities;
            anyhow::ensure!(!identities.is_empty(), "there is no lead {}", self.lead.unwrap_or_default());
            filter.identities = Some(identities);
        }
        Ok(filter)
    }

    /// Only a range with a start asks for history that may be gone.
    pub fn reaches(&self, gone: &Gone, history: &History) -> bool {
        let by_sequence = |from| gone.stream == history.present() && gone.sequences.end > from;
        let starts_by_then = self.from_seq.is_some_and(by_sequence)
            || self.since.is_some_and(|since| Some(since) < gone.until);
        let ends_before =
            self.to_seq.is_some_and(|to| gone.stream == history.present() && to < gone.sequences.start)
                || (self.until.is_some() && self.until <= gone.since);
        starts_by_then && !ends_before
    }

    pub fn warning(&self, history: &History) -> Option<String> {
        let in_stream = history.stream.as_ref().map(|stream| stream.cached_info().state.first_timestamp);
        let (place, time) = match history.first_archived_at() {
            Some(time) if in_stream.is_none_or(|other| time < other) => ("archive", time),
            _ => ("stream", in_stream?),
        };
        let sequence = history.sequences().start;
        let starts_earlier = self.since.map_or(self.from_seq.unwrap_or(1) < sequence, |since| since < time);
        let time = time.format("%F %T UTC");
        starts_earlier.then(|| format!("the range starts before the {place} does (sequence {sequence}, {time}); nothing earlier can be replayed"))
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
