//! The delivery funnel, and what Meta's failure codes mean.

use maud::{Markup, html};

use super::layout::count;
use crate::domain::meta_error;
use crate::store::overview::{Failures, Funnel};

pub fn funnel(funnel: &Funnel) -> Markup {
    html! {
        section.card {
            h2 { "Delivery" }
            @if funnel.outbound == 0 { p.muted { "No statuses yet." } } @else {
                div.funnel {
                    @for (name, number) in [("Sent", funnel.sent), ("Delivered", funnel.delivered), ("Read", funnel.read), ("Failed", funnel.failed)] {
                        span { (name) }
                        progress.failed[name == "Failed"] value=(number) max=(funnel.outbound) aria-label=(name) {}
                        strong { (count(number)) }
                        span.muted { (number * 100 / funnel.outbound) "%" }
                    }
                }
                p.muted { "Of the latest " (count(funnel.outbound)) " outbound messages." }
            }
        }
    }
}

pub fn failures(funnel: &Funnel) -> Markup {
    html! {
        section.card {
            h2 { "Commonest failures" }
            @if funnel.failures.is_empty() { p.muted { "None among the latest messages." } }
            ul.rows {
                @for Failures { code, title, count: number } in &funnel.failures {
                    li { div { (failure(*code, title.as_deref())) } strong { (count(*number)) } }
                }
            }
        }
    }
}

/// Meta's own title serves for a code that is not explained here.
pub fn failure(code: Option<i32>, title: Option<&str>) -> Markup {
    let known = code.and_then(|code| meta_error::meaning(code, None));
    let meaning = known.map(|known| known.advice).or(title).unwrap_or("Meta gave no reason.");
    html! { @if let Some(code) = code { code { (code) } " " } (meaning) }
}
