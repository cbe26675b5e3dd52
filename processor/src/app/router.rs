//! The HTTP server of `serve`: every feature's routes, behind the guard.

use std::net::TcpListener;

use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::{App, HttpServer, web};
use tokio_util::sync::CancellationToken;

use super::{guard, openapi};
use crate::access::Access;
use crate::web::State;
use crate::web::problem::Problem;
use crate::web::request::only;
use crate::{console, leads, media, messages, privacy, sends};

const MAX_BODY_BYTES: usize = 256 * 1024;
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const DRAIN_SECONDS: u64 = 10;

/// What the handlers are given.
pub struct Site {
    pub state: State,
    pub access: Access,
    pub console: console::Context,
}

fn routes(config: &mut web::ServiceConfig) {
    config
        .service(only("GET", "/openapi.json").get(openapi::document))
        .configure(leads::routes::register)
        .configure(crate::handover::routes::register)
        .configure(messages::register)
        .configure(media::routes::register)
        .configure(sends::routes::register)
        .configure(privacy::routes::register)
        .configure(console::register);
}

pub async fn serve(site: Site, listener: TcpListener, shutdown: CancellationToken) -> anyhow::Result<()> {
    let state = web::Data::new(site.state);
    let access = web::Data::new(site.access);
    let console = web::Data::new(site.console);
    let intake = web::Data::new(sends::intake::Intake::default());
    let server =
        HttpServer::new(move || {
            let headers = DefaultHeaders::new()
                .add(("Content-Security-Policy", CONTENT_SECURITY_POLICY))
                .add(("X-Content-Type-Options", "nosniff"))
                .add(("Referrer-Policy", "no-referrer"))
                .add(("Cache-Control", "no-store"));
            App::new()
                .app_data(state.clone())
                .app_data(access.clone())
                .app_data(intake.clone())
                .app_data(console.clone())
                .app_data(web::PayloadConfig::new(MAX_BODY_BYTES))
                .app_data(web::PathConfig::default().error_handler(|_, _| {
                    Problem::NotFound("there is no such lead: its id is a number").into()
                }))
                .app_data(
                    web::QueryConfig::default()
                        .error_handler(|error, _| Problem::Malformed(error.to_string()).into()),
                )
                .wrap(from_fn(crate::web::deadline::limit_body))
                .wrap(from_fn(super::journaling::around_request))
                .wrap(from_fn(guard::admit))
                .wrap(from_fn(console::errors::as_pages))
                .wrap(headers)
                .configure(routes)
                .default_service(web::to(async || Err::<String, _>(Problem::NO_ROUTE)))
        });
    let server = server.shutdown_signal(shutdown.cancelled_owned()).shutdown_timeout(DRAIN_SECONDS);
    Ok(server.listen(listener)?.run().await?)
}
