//! The ops port: `/healthz`, `/readyz` and `/metrics`.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use actix_web::{App, HttpResponse, HttpServer, web};
use prometheus_client::registry::Registry;

use crate::bad_setting;
use crate::health::Health;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct OpsSettings {
    /// Address for /healthz, /readyz and /metrics; off when unset
    #[arg(long, env = "BUSTIA_OPS_LISTEN", value_name = "ADDRESS", global = true)]
    ops_listen: Option<String>,
}

pub fn bind(variable: &str, address: &str) -> anyhow::Result<TcpListener> {
    match TcpListener::bind(address) {
        Ok(listener) => Ok(listener),
        Err(error) => bad_setting!("{variable}: cannot listen on {address:?}: {error}"),
    }
}

impl OpsSettings {
    pub fn address(&self) -> Option<&str> {
        self.ops_listen.as_deref().filter(|address| !address.is_empty())
    }

    /// Serves in the background until the process ends.
    pub fn serve(&self, health: &Health, registry: Registry) -> anyhow::Result<()> {
        let Some(address) = self.address() else { return Ok(()) };
        let (health, registry) = (web::Data::new(health.clone()), web::Data::new(registry));
        let server = HttpServer::new(move || {
            App::new()
                .app_data(health.clone())
                .app_data(registry.clone())
                .route("/healthz", web::get().to(liveness))
                .route("/readyz", web::get().to(readiness))
                .route("/metrics", web::get().to(metrics))
        });
        tokio::spawn(server.workers(1).disable_signals().listen(bind("BUSTIA_OPS_LISTEN", address)?)?.run());
        Ok(())
    }

    /// Asks a running service for `/readyz`, so that an image needs no curl.
    pub fn probe(&self) -> anyhow::Result<()> {
        let Some(address) = self.address() else { bad_setting!("BUSTIA_OPS_LISTEN is not set") };
        let mut socket = TcpStream::connect(address.replace("0.0.0.0", "127.0.0.1"))?;
        socket.set_read_timeout(Some(Duration::from_secs(3)))?;
        socket.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
        let mut status = String::new();
        BufReader::new(socket).read_line(&mut status)?;
        anyhow::ensure!(status.contains(" 200 "), "not ready: {}", status.trim());
        Ok(())
    }
}

async fn liveness(health: web::Data<Health>) -> HttpResponse {
    verdict("stuck", &health.stuck_loops(Instant::now()))
}

async fn readiness(health: web::Data<Health>) -> HttpResponse {
    match (health.missing_dependencies().as_slice(), health.hindrance()) {
        ([], Some(hindrance)) => verdict("cannot work", &[&hindrance]),
        (missing, _) => verdict("waiting for", missing),
    }
}

fn verdict(complaint: &str, culprits: &[&str]) -> HttpResponse {
    match culprits {
        [] => HttpResponse::Ok().body("ok\n"),
        _ => HttpResponse::ServiceUnavailable().body(format!("{complaint}: {}\n", culprits.join(", "))),
    }
}

async fn metrics(registry: web::Data<Registry>) -> HttpResponse {
    let mut text = String::new();
    match prometheus_client::encoding::text::encode(&mut text, &registry) {
        Ok(()) => HttpResponse::Ok()
            .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
            .body(text),
        Err(_) => HttpResponse::InternalServerError().finish(),
    }
}
