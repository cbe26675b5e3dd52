//! The least that a gateway can do, to compare the real one with: check the HMAC, publish, and await the ack.

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use async_nats::jetstream;
use bytes::Bytes;

use super::backlog::publish;
use super::load::{self, Pace};
use super::migrated_stack;
use super::report::{self, Figures};
use crate::meta::{SIGNATURE_HEADER, sign};
use crate::stack::nats::NatsKind;
use crate::stack::{APP_SECRET, Role};

pub async fn compare(webhooks: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    figures.add(report::BARE, rate(webhooks).await?);
    figures.add(report::GATEWAY, publish(&migrated_stack(NatsKind::Recent).await?, webhooks).await?);
    Ok(())
}

async fn rate(webhooks: &[Bytes]) -> anyhow::Result<f64> {
    let stack = migrated_stack(NatsKind::Recent).await?;
    // The real one makes the stream.
    drop(stack.service(Role::Gateway).await?);
    let subject = stack.stream().await?.cached_info().config.subjects[0].clone();
    let target = web::Data::new((stack.nats.jetstream().await?, subject));
    let server = HttpServer::new(move || {
        App::new().app_data(target.clone()).route("/webhook", web::post().to(receive))
    });
    let server = server.disable_signals().bind("127.0.0.1:0")?;
    let (port, server) = (server.addrs()[0].port(), server.run());
    let handle = server.handle();
    tokio::spawn(server);
    let rate = load::send(port, webhooks, Pace::ALL_AT_ONCE).await?.rate();
    handle.stop(false).await;
    Ok(rate)
}

async fn receive(
    target: web::Data<(jetstream::Context, String)>,
    request: HttpRequest,
    body: Bytes,
) -> HttpResponse {
    let (jetstream, subject) = target.get_ref();
    if request.headers().get(SIGNATURE_HEADER).is_none_or(|given| *given != sign(APP_SECRET, &body)) {
        return HttpResponse::Unauthorized().finish();
    }
    match async { jetstream.publish(subject.clone(), body).await?.await }.await {
        Ok(_) => HttpResponse::Ok().finish(),
        Err(_) => HttpResponse::ServiceUnavailable().finish(),
    }
}
