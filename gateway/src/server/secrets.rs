//! The app secrets in force, when each last matched, and re-reading their file.

use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};
use std::time::Duration;

use bustia_shared::bad_setting;
use bustia_shared::refusals::Refusals;
use bustia_shared::roll_call::{self, SecretReport};
use bustia_shared::throttle::Throttle;
use bytes::Bytes;
use chrono::Utc;
use hmac::KeyInit;
use secrecy::{ExposeSecret, SecretString};
use tokio::signal::unix::{SignalKind, signal};

use super::config::AppSecret;
use super::refusal::{Refusal, Sender};
use crate::report::dated;
use crate::report::mismatches::Mismatches;
use crate::signature::{Signature, SigningKey, VerifiedBody};

const REREAD_EVERY: Duration = Duration::from_secs(1);

pub struct Secrets {
    in_force: RwLock<Vec<Secret>>,
    record: Mutex<Mismatches>,
}

struct Secret {
    key: SigningKey,
    fingerprint: String,
}

impl Secrets {
    pub fn new(list: &SecretString) -> anyhow::Result<Self> {
        let secrets = Self { in_force: RwLock::default(), record: Mutex::default() };
        secrets.replace(list)?;
        Ok(secrets)
    }

    pub fn verify(&self, body: Bytes, signature: Signature) -> Result<VerifiedBody, Refusal> {
        let secrets = self.in_force.read().unwrap_or_else(PoisonError::into_inner);
        let (dated, now) = (dated::of(&body), Utc::now());
        match signature.verify(body.clone(), secrets.iter().map(|secret| &secret.key)) {
            Some((verified, position)) => {
                self.record().matched(position, dated.unwrap_or(now), now);
                Ok(verified)
            }
            None => {
                self.record().mismatched(Sender::of(&body), dated, now);
                Err(Refusal::WrongSignature)
            }
        }
    }

    pub fn sign_part(&self, whole: &VerifiedBody, part: Bytes) -> Result<VerifiedBody, Refusal> {
        let secrets = self.in_force.read().unwrap_or_else(PoisonError::into_inner);
        whole.part(part, secrets.iter().map(|secret| &secret.key)).ok_or(Refusal::WrongSignature)
    }

    pub fn unresolved_mismatches(&self) -> usize {
        self.record().unresolved(Utc::now())
    }

    pub fn refusals(&self) -> Option<Refusals> {
        self.record().refusals(Utc::now())
    }

    pub fn forgeries(&self) -> usize {
        self.record().forgeries(Utc::now())
    }

    pub fn report(&self) -> Vec<SecretReport> {
        self.record().report()
    }

    /// Returns the fingerprints if they changed.
    fn replace(&self, list: &SecretString) -> anyhow::Result<Option<Vec<String>>> {
        let mut secrets = Vec::new();
        for secret in list.expose_secret().split([',', '\n']).map(str::trim).filter(|text| !text.is_empty()) {
            let fingerprint = roll_call::fingerprint(secret);
            secrets.push(Secret { key: SigningKey::new_from_slice(secret.as_bytes())?, fingerprint });
        }
        if secrets.is_empty() {
            bad_setting!("WHATSAPP_APP_SECRET holds no secret");
        }
        let fingerprints: Vec<_> = secrets.iter().map(|secret| secret.fingerprint.clone()).collect();
        let mut in_force = self.in_force.write().unwrap_or_else(PoisonError::into_inner);
        let changed = !in_force.iter().map(|secret| &secret.fingerprint).eq(&fingerprints);
        self.record().track(&fingerprints);
        *in_force = secrets;
        Ok(changed.then_some(fingerprints))
    }

    fn record(&self) -> MutexGuard<'_, Mismatches> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Re-reads the file every second and on SIGHUP. Polling also sees a swapped symlink, as Kubernetes makes.
pub fn keep_fresh(secrets: &Secrets, setting: &AppSecret) -> std::io::Result<impl Future<Output = ()>> {
    let mut hangups = signal(SignalKind::hangup())?;
    Ok(async move {
        let throttle = Throttle::default();
        loop {
            let was_asked = tokio::time::timeout(REREAD_EVERY, hangups.recv()).await.is_ok();
            match setting.required().map_err(Into::into).and_then(|list| secrets.replace(&list)) {
                Ok(Some(fingerprints)) => tracing::info!(?fingerprints, "app secrets changed"),
                Ok(None) if was_asked => tracing::info!("app secrets are unchanged"),
                Err(error) if was_asked || throttle.allows() => {
                    tracing::warn!("keeping the old secrets: {error}")
                }
                _ => {}
            }
        }
    })
}
