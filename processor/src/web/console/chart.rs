//! Traffic as bar charts in inline SVG. Each series has its own scale, since statuses dwarf leads.

use maud::{Markup, html};

use super::layout::count;
use crate::store::traffic::Bucket;

const HEIGHT: u64 = 100;
const BAR_PITCH: usize = 10;

pub fn traffic(title: &str, start_label: &str, buckets: &[Bucket]) -> Markup {
    html! {
        section.card {
            h2 { (title) }
            (series("Messages", "messages", buckets, |bucket| bucket.counts.messages.unsigned_abs()))
            (series("Statuses", "statuses", buckets, |bucket| bucket.counts.statuses.unsigned_abs()))
            (series("New leads", "leads", buckets, |bucket| bucket.counts.leads.unsigned_abs()))
            p.axis.muted { span { (start_label) } span { "now" } }
        }
    }
}

fn series(name: &str, class: &str, buckets: &[Bucket], value: fn(&Bucket) -> u64) -> Markup {
    let (total, peak) = (buckets.iter().map(value).sum(), buckets.iter().map(value).max().unwrap_or(0));
    html! {
        figure class={ "series " (class) } {
            figcaption { span { (name) } strong { (count(total)) } }
            svg viewBox={ "0 0 " (buckets.len() * BAR_PITCH) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ (name) ": " (total) " in all, " (peak) " at the peak" } {
                @for (index, bucket) in buckets.iter().enumerate().filter(|(_, bucket)| value(bucket) > 0) {
                    @let height = (value(bucket) * HEIGHT / peak).max(4);
                    rect x=(index * BAR_PITCH + 1) y=(HEIGHT - height) width=(BAR_PITCH - 2) height=(height) {
                        title { (bucket.start.format("%H:%M UTC")) ": " (count(value(bucket))) }
                    }
                }
            }
        }
    }
}
