//! `serve`: the API under `/v1`, and the console.

pub mod paging;
pub mod problem;
pub mod request;
pub mod scope;

use std::net::TcpListener;

use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::{App, HttpServer, web};
use tokio_util::sync::CancellationToken;

use self::problem::Problem;
use crate::access::main_token::MainToken;
use crate::app::router;
use crate::archive::Archive;
use crate::files::Storage;
use crate::health::alarms::Thresholds;
use crate::ingest::Mode;
use crate::nats::Nats;
use crate::postgres::connect::Database;
use crate::postgres::{Conn, End, locks, transaction};
use crate::{access, console};

const MAX_BODY_BYTES: usize = 256 * 1024;
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct State {
    pub database: Database,
    pub nats: Nats,
    pub storage: Option<Storage>,
    pub archive: Option<Archive>,
    /// None if sending is off.
    pub graph: Option<crate::graph::Graph>,
    pub quiet: Mode,
    pub token: MainToken,
    /// Held by each attempt to sign in, so that guesses cannot run side by side.
    pub login_turn: tokio::sync::Mutex<()>,
    pub ended_sessions: access::session::Ended,
    pub thresholds: Thresholds,
    /// Those that answered the watcher's last roll call, so that a page need wait for no others.
    pub instances: tokio::sync::watch::Receiver<Vec<String>>,
}

impl State {
    /// One transaction. While a CRM has the lead locked it is tried again, holding nothing in between.
    pub async fn write<T>(&self, work: impl AsyncFn(&Conn) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let attempt = async || transaction(&mut *self.database.pooled().await?, End::Commit, &work).await;
        locks::until_free(locks::REQUEST_PATIENCE, attempt).await
    }
}

pub async fn serve(state: State, listener: TcpListener, shutdown: CancellationToken) -> anyhow::Result<()> {
    let state = web::Data::new(state);
    let server = HttpServer::new(move || {
        let headers = DefaultHeaders::new()
            .add(("Content-Security-Policy", CONTENT_SECURITY_POLICY))
            .add(("X-Content-Type-Options", "nosniff"))
            .add(("Referrer-Policy", "no-referrer"))
            .add(("Cache-Control", "no-store"));
        App::new()
            .app_data(state.clone())
            .app_data(web::PayloadConfig::new(MAX_BODY_BYTES))
            .app_data(web::PathConfig::default().error_handler(|_, _| Problem::NotFound.into()))
            .app_data(
                web::QueryConfig::default()
                    .error_handler(|error, _| Problem::Malformed(error.to_string()).into()),
            )
            .wrap(from_fn(access::guard))
            .wrap(from_fn(console::errors::as_pages))
            .wrap(headers)
            .configure(router::routes)
            .configure(console::routes)
            .default_service(web::to(async || Err::<String, _>(Problem::NotFound)))
    });
    Ok(server
        .shutdown_signal(shutdown.cancelled_owned())
        .shutdown_timeout(10)
        .listen(listener)?
        .run()
        .await?)
}
