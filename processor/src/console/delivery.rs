//! What became of the last day's outbound messages.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bustia_rules::delivery_status::DeliveryStatus::{self, Delivered, Failed, Read, Sent};
use bustia_rules::meta_error;
use maud::{Markup, html};

use super::last_day::Messages;
use super::last_day::RefusedSends;
use super::layout::count;

/// A later status implies the earlier ones.
pub fn funnel(messages: &[Messages]) -> Markup {
    let total = |is_counted: &dyn Fn(DeliveryStatus) -> bool| {
        messages
            .iter()
            .filter(|some| status_of(some).is_some_and(is_counted))
            .map(|some| some.tally.count.unsigned_abs())
            .sum::<u64>()
    };
    let reached = |least| total(&|status| least <= status && status != Failed);
    let (all, failed) = (total(&|_| true), total(&|status| status == Failed));
    html! {
        section.card {
            h2 { "Delivery in the last day" }
            @if all == 0 { p.muted { "No statuses." } } @else {
                div.funnel {
                    @for (name, number) in [("Sent", reached(Sent)), ("Delivered", reached(Delivered)), ("Read", reached(Read)), ("Failed", failed)] {
                        span { (name) }
                        progress.failed[name == "Failed"] value=(number) max=(all) aria-label=(name) {}
                        strong { (count(number)) }
                        span.muted { (number * 100 / all) "%" }
                    }
                }
                p.muted { "Of the " (count(all)) " outbound messages that have a status." }
            }
        }
    }
}

pub fn failures(messages: &[Messages], refused: &[RefusedSends]) -> Markup {
    let failed = messages.iter().filter(|some| status_of(some) == Some(Failed));
    let of_statuses = failed.map(|some| (some.error_code, &some.error_title, some.tally.count));
    let mut by_code = BTreeMap::new();
    for (code, reason, number) in
        of_statuses.chain(refused.iter().map(|some| (some.error_code, &some.reason, some.count)))
    {
        // With no code, only the reason tells them apart.
        let kind = (code, reason.as_deref().filter(|_| code.is_none()));
        by_code.entry(kind).or_insert((0, reason)).0 += number.unsigned_abs();
    }
    let mut rows = Vec::from_iter(by_code);
    rows.sort_by_key(|(_, (number, _))| Reverse(*number));
    html! {
        section.card #failures {
            h2 { "Failures in the last day" }
            @if rows.is_empty() { p.muted { "None." } }
            ul.rows { @for ((code, _), (number, title)) in rows { li { div { (failure(code, title.as_deref())) } strong { (count(number)) } } } }
        }
    }
}

/// Meta's own reason serves for a code that is not known here.
pub fn failure(code: Option<i32>, reason: Option<&str>) -> Markup {
    let known = code.and_then(|code| meta_error::meaning(code, None));
    let meaning =
        known.map(|known| known.advice).or(reason).or(code.map(|_| "")).unwrap_or("Meta gave no code.");
    html! { @if let Some(code) = code { code { (code) } " " } (meaning) }
}

fn status_of(messages: &Messages) -> Option<DeliveryStatus> {
    DeliveryStatus::parse(messages.status.as_deref()?)
}
