//! Traffic as bar charts in inline SVG, by Meta's time. Each series has its own scale, since a campaign dwarfs the rest.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use maud::{Markup, html};

use super::last_day::{InMinute, Messages};
use super::layout::count;

const HEIGHT: u64 = 100;
const BAR_PITCH: usize = 10;

#[derive(Clone, Copy)]
pub struct Span {
    title: &'static str,
    step: TimeDelta,
    bars: i32,
}

pub const HOUR: Span = Span { title: "Last hour", step: TimeDelta::minutes(1), bars: 60 };
pub const DAY: Span = Span { title: "Last day", step: TimeDelta::minutes(30), bars: 48 };

impl Span {
    /// The last bar ends with this minute, so the bars cover the whole span.
    fn start(self, now: DateTime<Utc>) -> DateTime<Utc> {
        let minute = TimeDelta::minutes(1);
        now.duration_trunc(minute).unwrap_or(now) + minute - self.step * self.bars
    }

    pub fn chart(self, now: DateTime<Utc>, messages: &[Messages], leads: &[InMinute]) -> Markup {
        let going = |direction| {
            messages.iter().filter(|some| some.direction == direction).map(|some| &some.tally).collect()
        };
        let start = self.start(now);
        html! {
            section.card {
                h2 { (self.title) }
                (self.series("Inbound", "inbound", start, going("inbound")))
                (self.series("Outbound", "outbound", start, going("outbound")))
                (self.series("New leads", "leads", start, leads.iter().collect()))
                p.axis.muted { span { (start.format("%H:%M UTC")) } span { "now" } }
            }
        }
    }

    fn series(self, name: &str, class: &str, start: DateTime<Utc>, minutes: Vec<&InMinute>) -> Markup {
        let bar = |index| {
            let period = start + self.step * index..start + self.step * (index + 1);
            (
                period.start,
                minutes
                    .iter()
                    .filter(|one| period.contains(&one.minute))
                    .map(|one| one.count.unsigned_abs())
                    .sum(),
            )
        };
        let bars: Vec<(_, u64)> = (0..self.bars).map(bar).collect();
        let values = || bars.iter().map(|(_, value)| *value);
        let (total, peak) = (values().sum(), values().max().unwrap_or(0));
        html! {
            figure class={ "series " (class) } {
                figcaption { span { (name) } strong { (count(total)) } }
                svg viewBox={ "0 0 " (bars.len() * BAR_PITCH) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                    aria-label={ (name) ": " (total) " in all, " (peak) " at the peak" } {
                    @for (index, (start, value)) in bars.iter().enumerate().filter(|(_, (_, value))| *value > 0) {
                        @let height = (value * HEIGHT / peak).max(4);
                        rect x=(index * BAR_PITCH + 1) y=(HEIGHT - height) width=(BAR_PITCH - 2) height=(height) {
                            title { (start.format("%H:%M UTC")) ": " (count(*value)) }
                        }
                    }
                }
                @if total > 0 {
                    details.small.muted {
                        summary { "Peak " (count(peak)) " in " (self.step.num_minutes()) " min" }
                        dl.facts { @for (start, value) in bars.iter().rev().filter(|(_, value)| *value > 0) { dt { (start.format("%H:%M UTC")) } dd { (count(*value)) } } }
                    }
                }
            }
        }
    }
}
