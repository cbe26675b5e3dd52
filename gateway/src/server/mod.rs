//! The HTTP server round the two handlers, with its settings, its secrets and its limits.

mod body;
pub mod config;
pub mod refusal;
pub mod secrets;
mod upkeep;

use std::time::Duration;

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use bustia_shared::health::Health;
use bustia_shared::ops;
use bustia_shared::stream::SIGNATURE_HEADER;
use prometheus_client::registry::Registry;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use self::body::BodyReader;
use self::config::Config;
use self::secrets::Secrets;
use self::upkeep::Upkeep;
use crate::report::tally::Tally;
use crate::routing::Router;
use crate::{challenge, receive};

const HEADER_DEADLINE: Duration = Duration::from_secs(5);
/// Longer than a request can take: the body's deadline plus the ack's.
const DRAIN_SECONDS: u64 = 20;
/// Each can hold up to 128 KiB of buffers, whoever opened it. More wait in the kernel's queue.
const CONNECTIONS: usize = 640;

pub struct Gateway {
    pub verify_token: SecretString,
    pub secrets: Secrets,
    pub bodies: BodyReader,
    pub router: Router,
    pub tally: Tally,
}

/// Serves until `shutdown`, then finishes the requests in hand.
pub async fn run(config: Config, shutdown: CancellationToken) -> anyhow::Result<()> {
    let mut registry = Registry::with_prefix("bustia");
    let gateway = web::Data::new(Gateway {
        secrets: Secrets::new(&config.app_secret.required()?)?,
        verify_token: config.verify_token.required()?,
        bodies: BodyReader::default(),
        router: Router::new(&config.nats.namespace),
        tally: Tally::new(&mut registry),
    });
    config.nats.servers()?;
    let routed = gateway.router.reload(&config.routes)?;

    let listener = ops::bind("BUSTIA_LISTEN", &config.listen)?;
    let health = Health::depending_on(&["NATS"]);
    config.ops.serve(&health, registry)?;
    let reloading = secrets::keep_fresh(&gateway.secrets, &config.app_secret)?;
    tracing::info!("listening on http://{}/webhook", listener.local_addr()?);

    let state = gateway.clone();
    let server = HttpServer::new(move || {
        // A resource for each path, since one with two is matched by a regular expression.
        let webhook = |path| web::resource(path).get(challenge::answer).post(receive::receive);
        App::new()
            .app_data(state.clone())
            .service((webhook("/webhook"), webhook("/webhook/")))
            .default_service(web::to(wrong_path))
    })
    .client_request_timeout(HEADER_DEADLINE)
    // A refused upload is closed at once. Reading it to its end would keep its buffers.
    .client_disconnect_timeout(Duration::ZERO)
    .max_connections(CONNECTIONS.div_ceil(std::thread::available_parallelism()?.get()))
    .shutdown_signal(after_warning_proxies(shutdown, health.clone(), config.drain_delay()))
    .shutdown_timeout(DRAIN_SECONDS)
    .listen(listener)?;

    let upkeep = Upkeep { gateway: &gateway, config: &config, health: &health };
    tokio::select! {
        drained = server.run() => Ok(drained?),
        failure = upkeep.run(routed) => failure,
        () = reloading => Ok(()),
    }
}

/// Fails readiness while it still answers, so that a proxy has moved on before the port closes.
async fn after_warning_proxies(shutdown: CancellationToken, health: Health, delay: Duration) {
    shutdown.cancelled().await;
    health.set_hindrance(Some("it is stopping".into()));
    tokio::time::sleep(delay).await;
}

async fn wrong_path(gateway: web::Data<Gateway>, request: HttpRequest) -> HttpResponse {
    if request.headers().contains_key(SIGNATURE_HEADER) || request.query_string().contains("hub.mode") {
        gateway.tally.wrong_path(request.path());
    }
    HttpResponse::NotFound().content_type("text/plain").body("webhooks go to /webhook\n")
}
