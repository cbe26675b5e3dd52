//! The Standard Webhooks signature.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const PREFIX: &str = "whsec_";

pub fn new_secret() -> String {
    [PREFIX, &BASE64_STANDARD.encode(rand::random::<[u8; 32]>())].concat()
}

pub fn key_of(secret: &str) -> Result<Vec<u8>, &'static str> {
    let key = secret.strip_prefix(PREFIX).and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    key.filter(|key| (24..=64).contains(&key.len()))
        .ok_or("a signing secret is whsec_ and then 24 to 64 bytes in base64")
}

pub fn sign(secret: &str, id: &str, timestamp: i64, body: &str) -> Result<String, String> {
    let mac = Hmac::<Sha256>::new_from_slice(&key_of(secret)?).map_err(|error| error.to_string())?;
    let signature = mac.chain_update(format!("{id}.{timestamp}.")).chain_update(body).finalize().into_bytes();
    Ok(format!("v1,{}", BASE64_STANDARD.encode(signature)))
}
