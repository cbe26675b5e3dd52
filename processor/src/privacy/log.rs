//! The erasure log lives twice: in the database, and in a stream that never expires. Whichever is
//! restored or lost, the other refills it.

use std::collections::{HashMap, HashSet};

use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::Config;
use bustia_shared::stream;

use super::marker::Marker;
use super::{erase, subject};
use crate::broker::{self, Broker};
use crate::domain::party::Key;
use crate::services::Services;
use crate::store::connect::Purpose;
use crate::store::erasures::{self, Erasure};
use crate::store::locks::Lock;
use crate::store::{Conn, End, installation, personal_data, transaction};

const PURPOSE: &str = "erasures";

/// Remembers what it has read, so that a check with no news costs two small queries.
#[derive(Default)]
pub struct Mirror {
    stream: Option<String>,
    read_through: u64,
    in_stream: HashMap<String, u64>,
    agreed_count: Option<usize>,
}

pub async fn publish(broker: &Broker, erasure: &Erasure) -> anyhow::Result<()> {
    broker.side_stream(PURPOSE, Config::default()).await?;
    let message = PublishMessage::build().payload(serde_json::to_vec(erasure)?.into());
    broker.jetstream.send_publish(broker.namespace.subject("erasures.v1"), message).await?.await?;
    Ok(())
}

impl Mirror {
    pub async fn reconcile(
        &mut self,
        services: &Services,
        broker: &Broker,
        conn: &mut Conn,
    ) -> anyhow::Result<()> {
        let stream = stream::find(&broker.jetstream, &broker.namespace.side_stream(PURPOSE)).await?;
        let identity = stream.as_ref().map(broker::identity);
        if identity != self.stream {
            *self = Self { stream: identity, ..Self::default() };
        }
        if let Some(stream) =
            stream.as_ref().filter(|stream| stream.cached_info().state.last_sequence > self.read_through)
        {
            while let Some(message) = broker::first_from(stream, self.read_through + 1).await? {
                self.in_stream
                    .insert(serde_json::from_slice::<Erasure>(&message.payload)?.id, message.sequence);
                self.read_through = message.sequence;
            }
        }
        let count = usize::try_from(erasures::count(conn).await?)?;
        if self.agreed_count == Some(count) && self.in_stream.len() == count {
            return Ok(());
        }

        let in_database: HashSet<_> = erasures::ids(conn).await?.into_iter().collect();
        for id in in_database.iter().filter(|id| !self.in_stream.contains_key(*id)) {
            publish(broker, &erasures::get(conn, id).await?).await?;
        }
        let mut forgotten = Vec::new();
        for (stream, (_, sequence)) in
            stream.iter().cycle().zip(self.in_stream.iter().filter(|(id, _)| !in_database.contains(*id)))
        {
            forgotten.push(serde_json::from_slice(&stream.get_raw_message(*sequence).await?.payload)?);
        }
        if !forgotten.is_empty() {
            apply(services, conn, forgotten).await?;
        }
        Marker::open_all(&installation::rules(conn).await?.erasure_keys, services.erasure_secret.as_ref())?;
        self.agreed_count = Some(in_database.len());
        Ok(())
    }
}

/// A restored database holds again the people who were erased since its backup.
async fn apply(services: &Services, conn: &mut Conn, mut forgotten: Vec<Erasure>) -> anyhow::Result<()> {
    // Read before the lock, so that ingest does not wait for the scan.
    let keys = personal_data::all_keys(&services.database.connect(Purpose::Command).await?).await?;
    let mut holdings = HashMap::<&str, Vec<_>>::new();
    let mut stored_keys = Vec::new();
    for erasure in &forgotten {
        erasure
            .identities
            .iter()
            .for_each(|(hash, held)| holdings.entry(hash).or_default().push((erasure.id.clone(), *held)));
        if !stored_keys.contains(&erasure.key) {
            stored_keys.push(erasure.key.clone());
        }
    }
    let mut found = Vec::new();
    for marker in Marker::open_all(&stored_keys, services.erasure_secret.as_ref())? {
        for key in &keys {
            let matches =
                holdings.get(hex::encode(marker.hash(key.as_bytes())).as_str()).into_iter().flatten();
            found.extend(matches.map(|(id, held)| (id.clone(), Key(key.clone()), *held)));
        }
    }

    transaction(conn, End::Commit, async |conn| {
        Lock::Erasure.hold_until_commit(conn).await?;
        // The `erase` that published an entry, or another processor, may have committed it meanwhile.
        let applied: HashSet<_> = erasures::ids(conn).await?.into_iter().collect();
        forgotten.retain(|erasure| !applied.contains(&erasure.id));
        let identities =
            found.into_iter().filter(|(id, ..)| !applied.contains(id)).map(|(_, key, held)| (key, held));
        erase::remove(conn, &subject::holding(conn, identities.collect()).await?).await?;
        for erasure in &forgotten {
            erasures::save(conn, erasure).await?;
        }
        if !forgotten.is_empty() {
            tracing::warn!(entries = forgotten.len(), "applied erasures that the database did not have");
        }
        Ok(())
    })
    .await
}
