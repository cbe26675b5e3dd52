//! The figures, their goals, and both as Markdown tables.

pub const COMMITTED: &str = "Bustia, committed a second";
pub const DIRECT: &str = "direct handler, committed a second";
pub const PYWA: &str = "pywa, answered a second";
pub const GATEWAY: &str = "gateway alone, answered a second";
pub const COMMITTED_SYNCED: &str = "Bustia, committed a second (sync always)";
pub const GATEWAY_SYNCED: &str = "gateway alone, answered a second (sync always)";
pub const BARE_PUBLISHER: &str = "bare publisher, acked a second (sync always)";
pub const STEADY: [&str; 2] = ["at 3,300 a second, p99 ms to answer", "at 3,300 a second, p99 ms to commit"];
pub const STEADY_SYNCED: [&str; 2] = [
    "at 3,300 a second, p99 ms to answer (sync always)",
    "at 3,300 a second, p99 ms to commit (sync always)",
];
pub const DRAIN: &str = "backlog drained a second";
pub const REPLAY: &str = "replayed a second";
pub const DISTANT_ONE: &str = "drained a second, database 5 ms away, 1 processor";
pub const DISTANT_THREE: &str = "drained a second, database 5 ms away, 3 processors";
pub const DRAIN_SMALL: &str = "drained a second at 200,000 messages";
pub const DRAIN_LARGE: &str = "drained a second at 2 million messages";
pub const OVERVIEW_PAGE: &str = "console overview at 2 million messages, ms";
pub const LOOKUP_PAGE: &str = "console look-up at 2 million messages, ms";
pub const GATEWAY_MEMORY: &str = "gateway, peak MB";
pub const PROCESSOR_MEMORY: &str = "processor, peak MB";
pub const LARGE_BODY_MEMORY: &str = "processor on 3 MB bodies, peak MB";

/// A label, the two figures whose ratio it is, what it must reach, and the aim.
const RATIOS: [(&str, &str, &str, f64, f64); 7] = [
    ("committed, to the direct handler", COMMITTED, DIRECT, 4.0, 10.0),
    ("committed, to pywa", COMMITTED, PYWA, 1.5, 3.0),
    ("gateway alone, to pywa", GATEWAY, PYWA, 4.0, 6.0),
    ("gateway, to a bare publisher (sync always)", GATEWAY_SYNCED, BARE_PUBLISHER, 0.85, 0.95),
    ("3 processors, to 1", DISTANT_THREE, DISTANT_ONE, 1.5, 2.5),
    ("drain at 2 million, to 200,000", DRAIN_LARGE, DRAIN_SMALL, 0.8, 0.95),
    ("replay, to live drain", REPLAY, DRAIN, 1.5, 3.0),
];

/// A figure, what it must stay under, and the aim.
const CEILINGS: [(&str, f64, Option<f64>); 5] = [
    (STEADY[0], 50.0, Some(10.0)),
    (STEADY[1], 100.0, Some(20.0)),
    (GATEWAY_MEMORY, 50.0, None),
    (PROCESSOR_MEMORY, 50.0, None),
    (LARGE_BODY_MEMORY, 256.0, None),
];

/// Each figure's samples, sorted.
#[derive(Default)]
pub struct Figures(Vec<(&'static str, Vec<f64>)>);

impl Figures {
    pub fn add(&mut self, name: &'static str, value: f64) {
        eprintln!("{:>10}  {name}", rounded(value));
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, samples)) => samples.insert(samples.partition_point(|sample| *sample < value), value),
            None => self.0.push((name, vec![value])),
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
        text += "\n| Goal | Measured | Must reach | Aim |\n|---|--:|---|---|\n";
        let verdict = |is_met: bool| if is_met { "met" } else { "**missed**" };
        for (label, ours, theirs, must, aim) in RATIOS {
            if let Some(ratio) =
                self.median(ours).zip(self.median(theirs)).map(|(ours, theirs)| ours / theirs)
            {
                let [must, aim] = [must, aim].map(|goal| format!("{goal}×, {}", verdict(ratio >= goal)));
                text += &format!("| {label} | {ratio:.2}× | {must} | {aim} |\n");
            }
        }
        for (name, must, aim) in CEILINGS {
            if let Some(value) = self.median(name) {
                let under = |goal: f64| format!("under {goal}, {}", verdict(value < goal));
                text += &format!(
                    "| {name} | {} | {} | {} |\n",
                    rounded(value),
                    under(must),
                    aim.map(under).unwrap_or_default()
                );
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
