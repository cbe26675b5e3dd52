//! The console's cookie. It holds a signed expiry and never a token, so changing the main token ends every session.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::cookie::{Cookie, SameSite, time};
use bustia_rules::time::Time;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::Access;
use super::{KeyHolder, sessions};

pub const COOKIE: &str = "bustia_session";
const SECONDS: i64 = 12 * 3600;
/// The console must still open while the database is down, to say so.
const DATABASE_DEADLINE: Duration = Duration::from_secs(1);

pub struct Session {
    pub holder: KeyHolder,
    id: String,
    expires: Time,
}

/// The sessions that this process knows to have ended, with their expiry. It covers an outage of the database.
#[derive(Default)]
pub struct Ended(Mutex<HashMap<String, Time>>);

pub fn cookie(key: &SecretString, holder: KeyHolder, request: &HttpRequest) -> Cookie<'static> {
    let token = if let KeyHolder::Named(hash) = holder { hex::encode(hash) } else { String::new() };
    let claims = format!("{}-{}-{token}", Time::now().0 + SECONDS, hex::encode(rand::random::<[u8; 16]>()));
    Cookie::build(COOKIE, format!("{claims}.{}", signature(key, &claims).unwrap_or_default()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(request.connection_info().scheme() == "https")
        .max_age(time::Duration::seconds(SECONDS))
        .finish()
}

impl Session {
    /// None if there is no cookie, or it is forged or has expired.
    pub fn of(access: &Access, request: &HttpRequest) -> Option<Self> {
        let cookie = request.cookie(COOKIE)?;
        let (claims, given) = cookie.value().split_once('.')?;
        let is_signed: bool =
            signature(&access.token.current(), claims)?.as_bytes().ct_eq(given.as_bytes()).into();
        let [expires, id, token] = claims.split('-').collect::<Vec<_>>()[..] else { return None };
        let holder = if token.is_empty() {
            KeyHolder::Main
        } else {
            KeyHolder::Named(hex::FromHex::from_hex(token).ok()?)
        };
        let session = Self { holder, id: id.into(), expires: Time(expires.parse().ok()?) };
        (is_signed && session.expires > Time::now()).then_some(session)
    }

    pub async fn has_ended(&self, access: &Access) -> bool {
        let asking =
            async { anyhow::Ok(sessions::has_ended(&*access.database.pooled().await?, &self.id).await?) };
        if matches!(tokio::time::timeout(DATABASE_DEADLINE, asking).await, Ok(Ok(true))) {
            access.ended_sessions.add(self);
        }
        access.ended_sessions.all().contains_key(&self.id)
    }

    pub async fn end(&self, access: &Access) {
        access.ended_sessions.add(self);
        let recording = async {
            sessions::end(&*access.database.pooled().await?, &self.id, self.expires.utc()).await?;
            // If it cannot be shipped now, a processor does that later.
            anyhow::Ok(access.journal.ship().await.ok())
        };
        if let Err(error) = recording.await {
            tracing::warn!("a session has ended for this process alone: {error:#}");
        }
    }
}

impl Ended {
    fn add(&self, session: &Session) {
        let mut all = self.all();
        all.retain(|_, expires| *expires > Time::now());
        all.insert(session.id.clone(), session.expires);
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Time>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn signature(key: &SecretString, claims: &str) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(key.expose_secret().as_bytes()).ok()?;
    Some(hex::encode(mac.chain_update(format!("session {claims}")).finalize().into_bytes()))
}
