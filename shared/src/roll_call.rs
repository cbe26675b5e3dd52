//! Every running gateway and processor answers a roll call over NATS with its own counts.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::namespace::Namespace;

const SUBJECT: &str = "roll_call";
/// Nobody knows how many will answer, so the caller listens for a fixed time.
const LISTEN_FOR: Duration = Duration::from_millis(400);

/// This many well-formed signatures that match no secret raise the alarm.
pub const WRONG_SECRET_THRESHOLD: usize = 3;
pub const WRONG_SECRET_REMEDY: &str = "The app secret was probably reset, or a new Meta app points here. \
    Copy it from App settings > Basic into WHATSAPP_APP_SECRET (or its file). \
    Meta retries for 7 days, so nothing is lost if it is mended by then.";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Answer {
    Gateway(GatewayReport),
    Processor(ProcessorReport),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Instance {
    pub name: String,
    pub version: String,
    pub started_at: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatewayReport {
    #[serde(flatten)]
    pub instance: Instance,
    pub accepted: u64,
    pub last_accepted_at: Option<DateTime<Utc>>,
    pub unsigned: u64,
    pub wrong_signature: u64,
    pub too_large: u64,
    pub unavailable: u64,
    /// Wrong signatures that point to a wrong secret, since no later match has explained them.
    pub unresolved_mismatches: usize,
    pub secrets: Vec<SecretReport>,
    /// Wrong signatures of the last ten minutes that came between right ones.
    pub forgeries: usize,
    /// Set while it turns Meta's webhooks away for any reason but their signature being wrong.
    pub refusing: Option<Refusing>,
    /// The last time that it saw the stream go back.
    pub rewind: Option<Rewind>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusing {
    pub count: usize,
    pub last_at: DateTime<Utc>,
    pub cause: String,
}

/// The stream ends before a sequence that it had acked, as after a restore of NATS.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    /// At most this many webhooks went.
    pub webhooks: u64,
    /// When the last of them was accepted.
    pub accepted_at: DateTime<Utc>,
    pub noticed_at: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretReport {
    pub fingerprint: String,
    pub last_match_at: Option<DateTime<Utc>>,
    /// The latest date that a webhook which matched it gave.
    pub latest_dated: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessorReport {
    #[serde(flatten)]
    pub instance: Instance,
    pub webhooks: u64,
    /// Why it cannot work just now.
    pub waiting_for: Option<String>,
    pub waiting_since: Option<DateTime<Utc>>,
    pub last_commit_at: Option<DateTime<Utc>>,
    /// Why some webhooks wait while it goes on with the rest.
    pub set_aside: Option<String>,
    /// The database that it last reached.
    pub database: Option<DatabaseId>,
    /// It takes nothing, because the stream serves another database.
    pub is_turned_away: bool,
}

/// Tells one database from another, and from any copy of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatabaseId {
    /// The server's system identifier and the database's oid. A dump restored elsewhere gets others.
    pub origin: String,
    pub server_started_at: DateTime<Utc>,
    /// It rises when a standby is promoted. 0 if it is not known.
    #[serde(default)]
    pub timeline: i32,
    /// Host, port and name, as `DATABASE_URL` gives them.
    pub address: String,
}

impl DatabaseId {
    /// A copy of the disk keeps its origin, but it runs as another server and at another address. A
    /// restart or a failover changes only the first of those, and a pooler only the second.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.origin == other.origin
            && (self.server_started_at == other.server_started_at || self.address == other.address)
    }

    /// Whether it is the same database, and its server has not been restarted or replaced in between.
    pub fn is_same_server_as(&self, other: &Self) -> bool {
        self.origin == other.origin && self.server_started_at == other.server_started_at
    }

    pub fn was_promoted_from(&self, primary: &Self) -> bool {
        self.origin == primary.origin && primary.timeline > 0 && self.timeline > primary.timeline
    }
}

impl Answer {
    fn instance(&self) -> &Instance {
        match self {
            Self::Gateway(report) => &report.instance,
            Self::Processor(report) => &report.instance,
        }
    }
}

impl Instance {
    pub fn this_process() -> Self {
        Self {
            name: format!("{}:{}", gethostname::gethostname().to_string_lossy(), std::process::id()),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            started_at: Utc::now(),
        }
    }
}

/// Names an app secret without giving it away.
pub fn fingerprint(secret: &str) -> String {
    hex::encode(Sha256::digest(secret)).chars().take(8).collect()
}

/// Answers every roll call for as long as the client lives.
pub async fn attend(
    client: async_nats::Client,
    namespace: Namespace,
    answer: impl Fn() -> Answer,
) -> anyhow::Result<()> {
    let mut calls = client.subscribe(namespace.subject(SUBJECT)).await?;
    while let Some(call) = calls.next().await {
        if let Some(caller) = call.reply {
            client.publish(caller, serde_json::to_vec(&answer())?.into()).await?;
        }
    }
    Ok(())
}

pub async fn call(client: &async_nats::Client, namespace: &Namespace) -> anyhow::Result<Vec<Answer>> {
    call_expecting(client, namespace, &[]).await
}

/// Stops listening once every instance in `expected` has answered, if it names any.
pub async fn call_expecting(
    client: &async_nats::Client,
    namespace: &Namespace,
    expected: &[String],
) -> anyhow::Result<Vec<Answer>> {
    let inbox = client.new_inbox();
    let replies = client.subscribe(inbox.clone()).await?;
    client.publish_with_reply(namespace.subject(SUBJECT), inbox, "".into()).await?;
    let (mut replies, mut answers) =
        (std::pin::pin!(replies.take_until(tokio::time::sleep(LISTEN_FOR))), Vec::new());
    while let Some(reply) = replies.next().await {
        answers.extend(serde_json::from_slice::<Answer>(&reply.payload).ok());
        let has_answered = |name: &String| answers.iter().any(|answer| answer.instance().name == *name);
        if !expected.is_empty() && expected.iter().all(has_answered) {
            break;
        }
    }
    Ok(answers)
}
