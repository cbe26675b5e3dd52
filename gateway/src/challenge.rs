//! `GET /webhook`: Meta's handshake.

use actix_web::{HttpResponse, web};
use secrecy::ExposeSecret;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::server::Gateway;

#[derive(Deserialize)]
pub struct Handshake {
    #[serde(rename = "hub.mode")]
    mode: String,
    #[serde(rename = "hub.verify_token")]
    token: String,
    /// Opaque text: read as a number, it would lose its leading zeros.
    #[serde(rename = "hub.challenge")]
    challenge: String,
}

pub async fn answer(gateway: web::Data<Gateway>, handshake: Option<web::Query<Handshake>>) -> HttpResponse {
    let Some(web::Query(handshake)) = handshake else { return HttpResponse::Forbidden().finish() };
    let expected = gateway.verify_token.expose_secret().as_bytes();
    if handshake.mode != "subscribe" || !bool::from(handshake.token.as_bytes().ct_eq(expected)) {
        gateway.tally.refused_handshake();
        return HttpResponse::Forbidden().finish();
    }
    HttpResponse::Ok()
        .content_type("text/plain; charset=utf-8")
        .insert_header(("X-Content-Type-Options", "nosniff"))
        .body(handshake.challenge)
}
