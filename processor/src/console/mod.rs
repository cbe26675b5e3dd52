//! The read-only console. Templates are compiled by maud, which escapes every value.

mod chart;
mod dead_letters;
mod delivery;
pub mod errors;
mod held;
mod last_day;
mod layout;
pub mod login;
mod lookup;
mod merges;
mod notices;
mod outgoing;
mod overview;
mod person;
mod raw;
mod search;
mod stages;
#[cfg(test)]
mod tests;
mod timeline;
mod traces;

use actix_web::{HttpResponse, web};
use tokio::sync::watch;

use crate::alarms::Thresholds;

pub const PUBLIC_PATHS: [&str; 5] = ["/login", "/logout", "/console.css", "/console.js", "/favicon.svg"];

/// What the overview needs to give the same verdict as `status`.
pub struct Context {
    pub thresholds: Thresholds,
    /// Those that answered the watcher's last roll call, so that a page need wait for no others.
    pub instances: watch::Receiver<Vec<String>>,
}

pub fn register(config: &mut web::ServiceConfig) {
    let asset = |kind: &'static str, content: &'static str| {
        web::get().to(move || async move { HttpResponse::Ok().content_type(kind).body(content) })
    };
    config
        .route("/", web::get().to(overview::page))
        .route("/lookup", web::get().to(lookup::page))
        .route("/notices", web::get().to(notices::page))
        .route("/raw", web::get().to(raw::page))
        .route("/dead-letters", web::get().to(dead_letters::page))
        .service(web::resource("/login").get(async || login::prompt("/", None)).post(login::submit))
        .route("/logout", web::post().to(login::leave))
        .route("/console.css", asset("text/css; charset=utf-8", include_str!("assets/console.css")))
        .route("/console.js", asset("text/javascript; charset=utf-8", include_str!("assets/console.js")))
        .route("/favicon.svg", asset("image/svg+xml", include_str!("assets/favicon.svg")));
}
