//! Keyed hashes that recognise an erased person without naming them.

use bustia_rules::erasure::StoredKey;
use bustia_rules::item::Item;
use bustia_rules::party::Key;
use bustia_shared::bad_setting;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

const HASH_BYTES: usize = 16;

pub struct Marker {
    mac: Hmac<Sha256>,
    salt: String,
}

impl Marker {
    /// The marker for a new erasure: under a key already in use if it fits the settings, else a new one.
    pub fn for_new_erasure(keys: &[StoredKey], secret: Option<&SecretString>) -> anyhow::Result<Self> {
        for key in keys {
            let marker = Self::new(&key.salt, secret)?;
            if marker.stored_key() == *key {
                return Ok(marker);
            }
        }
        Self::new(&hex::encode(rand::random::<[u8; 32]>()), secret)
    }

    /// Fails rather than miss an erasure. Those made before a secret was set stay readable.
    pub fn open(key: &StoredKey, secret: Option<&SecretString>) -> anyhow::Result<Self> {
        for secret in [None, secret] {
            let marker = Self::new(&key.salt, secret)?;
            if marker.stored_key() == *key {
                return Ok(marker);
            }
        }
        bad_setting!("BUSTIA_ERASURE_KEY is missing, or is not the one under which erasures were recorded")
    }

    pub fn open_all(keys: &[StoredKey], secret: Option<&SecretString>) -> anyhow::Result<Vec<Self>> {
        keys.iter().map(|key| Self::open(key, secret)).collect()
    }

    fn new(salt: &str, secret: Option<&SecretString>) -> anyhow::Result<Self> {
        let key = [salt, secret.map_or("", ExposeSecret::expose_secret)].concat();
        Ok(Self { mac: Hmac::new_from_slice(key.as_bytes())?, salt: salt.to_owned() })
    }

    pub fn stored_key(&self) -> StoredKey {
        StoredKey { salt: self.salt.clone(), proof: hex::encode(self.hash(b"proof")) }
    }

    pub fn hash(&self, name: &[u8]) -> Vec<u8> {
        self.mac.clone().chain_update(name).finalize().into_bytes().into_iter().take(HASH_BYTES).collect()
    }

    pub fn hashes_of_key(&self, key: &Key) -> impl Iterator<Item = Vec<u8>> {
        key.past_and_present().map(|key| self.hash(key.0.as_bytes()))
    }

    pub fn hash_of_stop(&self, key: &Key) -> Vec<u8> {
        self.hash(format!("stop {}", key.0).as_bytes())
    }

    pub fn hash_of_content(&self, wamid: &str) -> Vec<u8> {
        self.hash(format!("content {wamid}").as_bytes())
    }

    pub fn hashes_of<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = Vec<u8>> + 'a {
        item.keys
            .iter()
            .flat_map(|key| self.hashes_of_key(key))
            .chain(item.own_name().map(|name| self.hash(name)))
    }
}
