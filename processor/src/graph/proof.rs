//! `appsecret_proof`, for an app that has "Require App Secret" turned on.
//!
//! A wrong proof fails a call even where none is required, so one is sent only once Meta has asked for it. Meta takes
//! nothing from a call that it refuses for its proof, so the call can be repeated with each secret in turn.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hmac::{Hmac, KeyInit, Mac};
use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use sha2::Sha256;

use super::{Failure, Graph, call};

const PARAMETER: &str = "appsecret_proof";

/// The secret whose proof Meta last accepted. None while it wants none.
#[derive(Clone, Default)]
pub struct ProvingSecret(Arc<Mutex<Option<SecretString>>>);

impl ProvingSecret {
    fn get(&self) -> MutexGuard<'_, Option<SecretString>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Graph {
    /// For a request that cannot be repeated. A read of the number first shows which proof Meta wants, if any.
    pub(super) async fn call_once(&self, request: RequestBuilder, number: &str) -> Result<Value, Failure> {
        self.get(&[number], &[("fields", "id")]).await.ok();
        let (token, secret) = (self.token()?, self.proving_secret.get().clone());
        let proof = secret.and_then(|secret| proof_of(&token, &secret)).map(|proof| (PARAMETER, proof));
        call(request.query(proof.as_slice()), &token).await
    }

    /// Makes a call with the Graph token.
    pub(super) async fn call_proving(&self, request: impl Fn() -> RequestBuilder) -> Result<Value, Failure> {
        let token = self.token()?;
        let attempt = |secret: Option<&SecretString>| {
            let proof = secret.and_then(|secret| proof_of(&token, secret)).map(|proof| (PARAMETER, proof));
            call(request().query(proof.as_slice()), &token)
        };
        let usual = self.proving_secret.get().clone();
        let refusal = match attempt(usual.as_ref()).await {
            Err(failure) if is_about_proof(&failure) => failure,
            answer => return answer,
        };
        // The file is read anew, since the secret may have been rotated. Or a proof may no longer be required.
        let secrets = self.settings.app_secrets().unwrap_or_default();
        for secret in secrets.into_iter().map(Some).chain(usual.map(|_| None)) {
            let answer = attempt(secret.as_ref()).await;
            if !answer.as_ref().is_err_and(is_about_proof) {
                *self.proving_secret.get() = secret;
                return answer;
            }
        }
        Err(Failure::NoProof(refusal.to_string()))
    }
}

/// Its code is that of any wrong parameter, so only its words tell.
fn is_about_proof(failure: &Failure) -> bool {
    matches!(failure, Failure::Refused { http_status: 400..500, error } if error.reason.contains(PARAMETER))
}

fn proof_of(token: &SecretString, secret: &SecretString) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()).ok()?;
    Some(hex::encode(mac.chain_update(token.expose_secret()).finalize().into_bytes()))
}
