//! One token guards everything: as a bearer header, or as the session cookie that the login form sets.

use actix_web::body::{BoxBody, MessageBody};
use actix_web::cookie::{Cookie, SameSite, time};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{Method, header};
use actix_web::middleware::Next;
use actix_web::{HttpRequest, ResponseError, web};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::problem::Problem;
use super::{State, console};

const COOKIE: &str = "bustia_session";
const SESSION_SECONDS: i64 = 12 * 3600;

pub struct Token {
    digest: [u8; 32],
    signer: Hmac<Sha256>,
}

impl Token {
    pub fn new(token: &SecretString) -> anyhow::Result<Self> {
        let token = token.expose_secret();
        Ok(Self { digest: Sha256::digest(token).into(), signer: Hmac::new_from_slice(token.as_bytes())? })
    }

    /// Digests are compared, so that not even the length shows in the timing.
    pub fn matches(&self, given: &str) -> bool {
        Sha256::digest(given).as_slice().ct_eq(&self.digest).into()
    }

    /// It holds a signed expiry and not the token. Changing the token ends every session.
    pub fn session_cookie(&self, request: &HttpRequest) -> Cookie<'static> {
        Cookie::build(COOKIE, self.session(chrono::Utc::now().timestamp() + SESSION_SECONDS))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Strict)
            .secure(request.connection_info().scheme() == "https")
            .max_age(time::Duration::seconds(SESSION_SECONDS))
            .finish()
    }

    fn session(&self, expires: i64) -> String {
        format!(
            "{expires}.{}",
            hex::encode(
                self.signer.clone().chain_update(format!("session {expires}")).finalize().into_bytes()
            )
        )
    }

    fn admits(&self, request: &ServiceRequest) -> bool {
        if let Some(header) = request.headers().get(header::AUTHORIZATION) {
            let credentials = header.to_str().ok().and_then(|header| header.split_once(' '));
            return credentials
                .is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && self.matches(token));
        }
        // A cookie only ever reads, so a forged request from another page can change nothing.
        let Some(cookie) = request.cookie(COOKIE).filter(|_| request.method() == Method::GET) else {
            return false;
        };
        let expires = cookie.value().split('.').next().and_then(|expires| expires.parse().ok()).unwrap_or(0);
        expires > chrono::Utc::now().timestamp()
            && self.session(expires).as_bytes().ct_eq(cookie.value().as_bytes()).into()
    }
}

pub async fn guard(
    state: web::Data<State>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    if console::PUBLIC_PATHS.contains(&request.path()) || state.token.admits(&request) {
        return Ok(next.call(request).await?.map_into_boxed_body());
    }
    let is_page = request.method() == Method::GET
        && !request.path().starts_with("/v1")
        && request.path() != "/openapi.json";
    let refusal = if is_page {
        console::login::prompt(&request.uri().to_string(), false)
    } else {
        Problem::Unauthorized.error_response()
    };
    Ok(request.into_response(refusal))
}
