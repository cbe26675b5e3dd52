//! The figures and their ratios, as Markdown tables.

pub const COMMITTED_SYNCED: &str = "committed a second, sync always, 256 connections";
pub const COMMITTED: &str = "committed a second";
pub const WITHOUT_JOURNAL: &str = "committed a second, with no journal";
pub const WITH_TURNS: &str = "committed a second, with a destination for turns";
pub const DELIVERED: &str = "committed and delivered to a bot, webhooks a second";
pub const DELIVERED_SYNCED: &str = "delivered to a bot, webhooks a second, sync always";
pub const DELIVERED_SYNCED_WIDE: &str = "delivered to a bot, webhooks a second, sync always, 256 connections";
pub const BARE: &str = "bare handler, answered a second";
pub const QUEUED: &str = "sends queued through the API a second";
pub const SENT: &str = "sent a second, Meta taking 200 ms";
pub const DIRECT: &str = "direct handler, committed a second";
pub const DIRECT_WIDE: &str = "direct handler, committed a second, 256 connections";
pub const PYWA: &str = "pywa, answered a second";
pub const GATEWAY: &str = "gateway alone, answered a second";
pub const STEADY_SYNCED: [&str; 2] =
    ["at 3,300 a second, sync always, p99 ms to answer", "at 3,300 a second, sync always, p99 ms to commit"];
pub const TO_THE_BOT: &str = "at 1,000 a second, sync always, p99 ms from receipt to the bot";
pub const DRAIN: &str = "backlog drained a second";
pub const REPLAY: &str = "replayed a second";
pub const REBUILD: &str = "rebuilt from the archive a second";
pub const REBUILD_MEMORY: [&str; 2] =
    ["rebuilding 50,000 webhooks, peak MB", "rebuilding 200,000 webhooks, peak MB"];
pub const ARCHIVE_BYTES: &str = "bytes of archive for each webhook";
pub const DISTANT_ONE: &str = "drained a second, database 20 ms away, 1 processor";
pub const DISTANT_FOUR: &str = "drained a second, database 20 ms away, 4 processors";
pub const DRAIN_SMALL: &str = "drained a second at 200,000 messages";
pub const DRAIN_LARGE: &str = "drained a second at 2 million messages";
pub const OVERVIEW_PAGE: &str = "console overview at 2 million messages, ms";
pub const LOOKUP_PAGE: &str = "console look-up at 2 million messages, ms";
pub const GATEWAY_MEMORY: &str = "gateway, peak MB";
pub const PROCESSOR_MEMORY: &str = "processor, peak MB";
pub const LARGE_BODY_MEMORY: &str = "processor on 3 MB bodies of long texts, peak MB";
pub const HISTORY_MEMORY: &str = "processor on 3 MB bodies of history, peak MB";

/// A label, and the two figures whose ratio it is.
const RATIOS: [(&str, &str, &str); 14] = [
    (
        "delivered with sync always, 256 connections, to the direct handler",
        DELIVERED_SYNCED_WIDE,
        DIRECT_WIDE,
    ),
    ("delivered with sync always, to the direct handler", DELIVERED_SYNCED, DIRECT),
    ("gateway alone, to the bare handler", GATEWAY, BARE),
    ("sends queued, to sends made", QUEUED, SENT),
    ("committed with sync always, to the direct handler", COMMITTED_SYNCED, DIRECT_WIDE),
    ("committed, to the direct handler", COMMITTED, DIRECT),
    ("committed and delivered, to the direct handler", DELIVERED, DIRECT),
    ("committed, to the same with no journal", COMMITTED, WITHOUT_JOURNAL),
    ("committed with turns, to the same without", WITH_TURNS, COMMITTED),
    ("gateway alone, to pywa", GATEWAY, PYWA),
    ("4 processors, to 1", DISTANT_FOUR, DISTANT_ONE),
    ("drain at 2 million, to 200,000", DRAIN_LARGE, DRAIN_SMALL),
    ("replay, to live drain", REPLAY, DRAIN),
    ("rebuild from the archive, to live drain", REBUILD, DRAIN),
];

/// Each figure's samples, sorted.
#[derive(Default)]
pub struct Figures(Vec<(String, Vec<f64>)>);

impl Figures {
    pub fn add(&mut self, name: &str, value: f64) {
        eprintln!("{:>10}  {name}", rounded(value));
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, samples)) => samples.insert(samples.partition_point(|sample| *sample < value), value),
            None => self.0.push((name.into(), vec![value])),
        }
    }

    pub fn median(&self, name: &str) -> Option<f64> {
        let (_, samples) = self.0.iter().find(|(known, _)| *known == name)?;
        Some(samples[samples.len() / 2].midpoint(samples[(samples.len() - 1) / 2]))
    }

    pub fn tables(&self) -> String {
        let mut text = String::from("| Measure | Median | Range |\n|---|--:|--:|\n");
        for (name, samples) in &self.0 {
            let [median, least, most] =
                [self.median(name).unwrap_or_default(), samples[0], samples[samples.len() - 1]].map(rounded);
            text += &format!("| {name} | {median} | {least} to {most} |\n");
        }
        text += "\n| Ratio | Of the medians |\n|---|--:|\n";
        for (label, ours, theirs) in RATIOS {
            if let Some((ours, theirs)) = self.median(ours).zip(self.median(theirs)) {
                text += &format!("| {label} | {:.2}× |\n", ours / theirs);
            }
        }
        text
    }
}

/// No more digits than runs agree on.
pub fn rounded(value: f64) -> String {
    match (value / 100.0).round() as u64 {
        _ if value < 100.0 => format!("{value:.1}"),
        0..10 => format!("{value:.0}"),
        hundreds => format!("{},{}00", hundreds / 10, hundreds % 10),
    }
}
