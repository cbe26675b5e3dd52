//! The one way of taking words out of webhooks. The stream, the archive and forwarding all cut them here.

use std::collections::HashMap;

use bustia_rules::erasure::{Erasure, Fate};
use bustia_whatsapp::Webhook;
use bustia_whatsapp::cut::{Rest, cut};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use super::verdict;
use crate::ingest::Mode;
use crate::ingest::policy::Policy;
use crate::postgres::Conn;

/// For each webhook, what is left of it; or None if it stays whole. `unrecorded` are the entries of a dry run.
pub async fn rests(
    conn: &Conn,
    webhooks: &[&Webhook],
    policy: &Policy,
    mode: &Mode,
    unrecorded: &[Erasure],
) -> anyhow::Result<Vec<Option<Rest>>> {
    let items: Vec<_> = webhooks.iter().flat_map(|webhook| &webhook.items).collect();
    let mut verdicts = verdict::judge(conn, &items, policy, mode, unrecorded).await?.into_iter();
    let rest_of = |webhook: &&Webhook| {
        let mut fates = HashMap::<usize, Fate>::new();
        for (item, verdict) in
            webhook.items.iter().zip(&mut verdicts).filter(|(_, verdict)| verdict.fate != Fate::Kept)
        {
            let fate = fates.entry(item.place).or_insert(verdict.fate);
            *fate = verdict.fate.max(*fate);
        }
        let fate_at = |place| fates.get(&place).copied().unwrap_or(Fate::Kept);
        (!fates.is_empty()).then(|| cut(&webhook.body, webhook.received_at.into(), fate_at))
    };
    Ok(webhooks.iter().map(rest_of).collect())
}

/// Signs what is left with the app secret that signed the whole, so that a tool can check it. None if this processor
/// was not given that secret.
pub fn sign(rest: &str, whole: &Webhook, app_secrets: &[SecretString]) -> Option<String> {
    let signature = |secret: &SecretString, body: &[u8]| {
        let key = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()).ok()?;
        Some(format!("sha256={}", hex::encode(key.chain_update(body).finalize().into_bytes())))
    };
    let of_whole = whole.signature.as_ref()?.to_lowercase();
    let secret =
        app_secrets.iter().find(|secret| signature(secret, &whole.body).as_ref() == Some(&of_whole))?;
    signature(secret, rest.as_bytes())
}
