//! `POST /webhook`: check, publish, answer.

use std::time::Instant;

use actix_web::{HttpRequest, HttpResponse, web};

use crate::server::Gateway;
use crate::server::refusal::{Refusal, Sender};
use crate::signature::Signature;

pub async fn receive(
    gateway: web::Data<Gateway>,
    request: HttpRequest,
    payload: web::Payload,
) -> HttpResponse {
    let started = Instant::now();
    match keep(&gateway, &request, payload).await {
        Ok(()) => {
            gateway.tally.accepted(started.elapsed());
            HttpResponse::Ok().finish()
        }
        Err(refusal) => {
            gateway.tally.refused(&refusal);
            refusal.response()
        }
    }
}

async fn keep(gateway: &Gateway, request: &HttpRequest, payload: web::Payload) -> Result<(), Refusal> {
    let (body, _memory) = gateway.bodies.read(request.headers(), payload).await?;
    let signature =
        Signature::from_headers(request.headers()).ok_or_else(|| Refusal::Unsigned(Sender::of(&body)))?;
    let verified = gateway.secrets.verify(body, signature)?;
    gateway.router.publish(verified, &gateway.secrets).await
}
