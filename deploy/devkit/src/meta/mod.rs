//! A simulated Meta: it writes webhooks, signs them, and resends until it gets a 200.

pub mod decision;
pub mod item;
pub mod person;
pub mod scenario;

use async_nats::{HeaderMap, jetstream};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use self::item::{Item, webhook};
use crate::stack::{APP_SECRET, Installation, Service};
use crate::wait;

pub const SIGNATURE_HEADER: &str = "X-Hub-Signature-256";
const AT_ONCE: usize = 32;

#[derive(Clone)]
pub struct Meta {
    entrance: Entrance,
    secret: String,
}

#[derive(Clone)]
enum Entrance {
    Gateways { urls: Vec<String>, client: reqwest::Client },
    Stream { jetstream: Box<jetstream::Context>, subject: String },
}

pub fn sign(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    format!("sha256={}", hex::encode(mac.chain_update(body).finalize().into_bytes()))
}

impl Meta {
    pub fn new(urls: Vec<String>, secret: &str) -> Self {
        Self { entrance: Entrance::Gateways { urls, client: crate::http() }, secret: secret.into() }
    }

    /// For tests with no gateway. Each webhook is stored as a gateway would store it, but no resend is dropped.
    pub async fn into_stream_of(installation: &Installation) -> anyhow::Result<Self> {
        let entrance = Entrance::Stream {
            jetstream: Box::new(installation.jetstream().await?),
            subject: installation.subject(),
        };
        Ok(Self { entrance, secret: APP_SECRET.into() })
    }

    /// Each request goes to one of the gateways at random, as through a load balancer.
    pub fn to<'a>(gateways: impl IntoIterator<Item = &'a Service>) -> Self {
        Self::new(gateways.into_iter().map(|gateway| gateway.url("/webhook")).collect(), APP_SECRET)
    }

    pub fn with_secret(&self, secret: &str) -> Self {
        Self { secret: secret.into(), ..self.clone() }
    }

    /// One attempt. Returns the status code.
    pub async fn post(&self, body: Bytes) -> anyhow::Result<u16> {
        let signature = sign(&self.secret, &body);
        match &self.entrance {
            Entrance::Gateways { urls, client } => {
                let request = client.post(&urls[rand::random_range(0..urls.len())]);
                Ok(request.header(SIGNATURE_HEADER, signature).body(body).send().await?.status().as_u16())
            }
            Entrance::Stream { jetstream, subject } => {
                let mut headers = HeaderMap::new();
                headers.insert(SIGNATURE_HEADER, signature);
                jetstream.publish_with_headers(subject.clone(), headers, body).await?.await?;
                Ok(200)
            }
        }
    }

    /// Resends until 200, and returns how many attempts failed.
    pub async fn deliver(&self, body: Bytes) -> anyhow::Result<usize> {
        let mut attempts = 0;
        let attempt = async || {
            attempts += 1;
            let status = self.post(body.clone()).await?;
            anyhow::ensure!(status == 200, "answered {status}");
            Ok(())
        };
        wait::until("a 200", attempt).await?;
        Ok(attempts - 1)
    }

    /// In parallel, so in no set order. Returns how many attempts failed.
    pub async fn deliver_all(&self, bodies: impl IntoIterator<Item = Bytes>) -> anyhow::Result<usize> {
        let deliveries = futures_util::stream::iter(bodies).map(|body| self.deliver(body));
        deliveries.buffer_unordered(AT_ONCE).try_fold(0, async |sum, failed| Ok(sum + failed)).await
    }

    /// In order, each in a webhook of its own.
    pub async fn send(&self, items: &[Item]) -> anyhow::Result<()> {
        for item in items {
            self.deliver(webhook([item])).await?;
        }
        Ok(())
    }
}
