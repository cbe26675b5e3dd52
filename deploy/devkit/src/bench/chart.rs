//! The throughput figures as a bar chart.

use anyhow::Context;

use super::report::{self, Figures};

const OURS: &str = "#0b7a62";
const THEIRS: &str = "#8c959f";
const BARS: [(&str, &str, &str); 6] = [
    ("Bustia as shipped, sync always", report::COMMITTED_SYNCED, OURS),
    ("the same, delivered to a bot", report::DELIVERED_SYNCED_WIDE, OURS),
    ("Bustia, default sync", report::COMMITTED, OURS),
    ("direct handler", report::DIRECT_WIDE, THEIRS),
    ("Bustia's gateway, default sync", report::GATEWAY, OURS),
    ("pywa, storing nothing", report::PYWA, THEIRS),
];
const HEADINGS: [&str; 2] = ["Webhooks committed to PostgreSQL a second", "Webhooks answered a second"];
const LONGEST_BAR: f64 = 400.0;

pub fn svg(figures: &Figures) -> anyhow::Result<String> {
    let greatest = BARS.iter().filter_map(|(_, name, _)| figures.median(name)).fold(0.0, f64::max);
    let (mut marks, mut y) = (String::new(), 0);
    for (heading, bars) in HEADINGS.into_iter().zip(BARS.chunks(4)) {
        y += 34;
        marks += &format!("<text x=\"16\" y=\"{y}\" font-weight=\"bold\">{heading}</text>\n");
        for (label, name, colour) in bars {
            let value = figures.median(name).with_context(|| format!("the chart needs {name:?}"))?;
            let width = (value / greatest * LONGEST_BAR).round();
            y += 26;
            marks += &format!(
                "<text x=\"16\" y=\"{y}\">{label}</text><rect x=\"240\" y=\"{}\" width=\"{width}\" height=\"18\" fill=\"{colour}\"/>\
                 <text x=\"{}\" y=\"{y}\">{}</text>\n",
                y - 14,
                width + 248.0,
                report::rounded(value)
            );
        }
    }
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"720\" height=\"{}\" font-family=\"sans-serif\" font-size=\"14\" fill=\"#1f2328\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{marks}</svg>\n",
        y + 22
    ))
}
