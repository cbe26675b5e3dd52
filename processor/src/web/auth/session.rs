//! The console's cookie. It holds a signed expiry and never a token, so changing the main token ends every session.

use actix_web::HttpRequest;
use actix_web::cookie::{Cookie, SameSite, time};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::Holder;

pub const COOKIE: &str = "bustia_session";
const SECONDS: i64 = 12 * 3600;

pub fn cookie(key: &SecretString, holder: Holder, request: &HttpRequest) -> Cookie<'static> {
    let expires = chrono::Utc::now().timestamp() + SECONDS;
    let claims = match holder {
        Holder::Main => expires.to_string(),
        Holder::Named(hash) => format!("{expires}-{}", hex::encode(hash)),
    };
    Cookie::build(COOKIE, format!("{claims}.{}", signature(key, &claims).unwrap_or_default()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(request.connection_info().scheme() == "https")
        .max_age(time::Duration::seconds(SECONDS))
        .finish()
}

/// None if it is forged or has expired.
pub fn holder_of(key: &SecretString, cookie: &str) -> Option<Holder> {
    let (claims, given) = cookie.split_once('.')?;
    let is_signed: bool = signature(key, claims)?.as_bytes().ct_eq(given.as_bytes()).into();
    let (expires, holder) = match claims.split_once('-') {
        None => (claims, Holder::Main),
        Some((expires, hash)) => (expires, Holder::Named(hex::FromHex::from_hex(hash).ok()?)),
    };
    (is_signed && expires.parse::<i64>().ok()? > chrono::Utc::now().timestamp()).then_some(holder)
}

fn signature(key: &SecretString, claims: &str) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(key.expose_secret().as_bytes()).ok()?;
    Some(hex::encode(mac.chain_update(format!("session {claims}")).finalize().into_bytes()))
}
