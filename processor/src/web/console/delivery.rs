//! The delivery funnel, and what Meta's failure codes mean.

use maud::{Markup, html};

use super::layout::count;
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
    let meaning = match code {
        Some(131_047) => "The 24-hour window had closed. Send a template instead.",
        Some(131_026) => "Undeliverable: the number may not be on WhatsApp, or its app is too old.",
        Some(131_049) => {
            "Meta withheld it, to limit how much marketing this person gets. Do not resend at once."
        }
        Some(131_050) => "The person has stopped marketing messages from you.",
        Some(130_429) => "You sent faster than the number's rate limit. Slow down and resend.",
        Some(131_051) => "The Cloud API does not support this type of message.",
        Some(131_060) => "The content was not available. It may still follow.",
        _ => title.unwrap_or("Meta gave no reason."),
    };
    html! { @if let Some(code) = code { code { (code) } " " } (meaning) }
}
