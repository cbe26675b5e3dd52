//! The state of every stage, right now. Taking one never fails: a stage that is down says why.

use std::collections::BTreeMap;
use std::time::Duration;

use bustia_shared::health::Health;
use bustia_shared::roll_call::{self, Answer, DatabaseId, GatewayReport, ProcessorReport};
use bustia_shared::stream::max_payload_problem;
use bustia_whatsapp::concerns::Concern;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::refusals;
use crate::alarms::acknowledgements;
use crate::archive;
use crate::archive::archive_state::{self, ArchiveState};
use crate::events::{self, backlog};
use crate::ingest::tables::messages;
use crate::journal;
use crate::meta;
use crate::meta::meta_check::{self, MetaCheck};
use crate::meta::notices::concerns_in_force;
use crate::nats::Nats;
use crate::nats::state::{StreamState, misconfigurations};
use crate::postgres::connect::Database;
use crate::postgres::{Conn, connection_info, installation, migrations};
use crate::queue::claims::Depth;
use crate::sends::senders::{self, SendingState};
use crate::{dead_letters, history, media};

const DEADLINE: Duration = Duration::from_secs(3);

/// What a snapshot is taken of.
#[derive(Clone)]
pub struct Sources {
    pub database: Database,
    pub nats: Nats,
}

#[derive(Serialize)]
pub struct Snapshot {
    pub taken_at: DateTime<Utc>,
    pub nats: Reached<NatsState>,
    pub database: Reached<DatabaseState>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Reached<T> {
    Up(T),
    Down { error: String },
}

#[derive(Serialize)]
pub struct NatsState {
    pub version: String,
    pub max_payload: usize,
    pub gateways: Vec<GatewayReport>,
    pub processors: Vec<ProcessorReport>,
    pub stream: Option<StreamState>,
    /// The database that the stream serves.
    pub serves: Option<DatabaseId>,
    #[serde(skip)]
    pub refusals: Option<refusals::Record>,
    pub setup_problems: Vec<String>,
}

#[derive(Serialize)]
pub struct DatabaseState {
    pub id: DatabaseId,
    pub pending_migrations: Vec<String>,
    pub has_messages: bool,
    #[serde(flatten)]
    pub parked: dead_letters::alarms::Status,
    #[serde(flatten)]
    pub events: events::alarms::Status,
    #[serde(flatten)]
    pub media: media::alarms::Status,
    #[serde(flatten)]
    pub history: history::alarms::Status,
    /// By queue.
    pub queues: BTreeMap<&'static str, Depth>,
    pub journal: journal::alarms::Status,
    pub archive: Option<ArchiveState>,
    pub sending: Option<SendingState>,
    pub meta_check: Option<MetaCheck>,
    /// Only those that nobody has acknowledged.
    pub concerns: Vec<Concern>,
    pub setup_problems: Vec<String>,
}

impl<T> Reached<T> {
    pub fn up(&self) -> Option<&T> {
        if let Self::Up(state) = self { Some(state) } else { None }
    }

    pub fn error(&self) -> Option<&str> {
        if let Self::Down { error } = self { Some(error) } else { None }
    }

    pub async fn by(asking: impl Future<Output = anyhow::Result<T>>) -> Self {
        match tokio::time::timeout(DEADLINE, asking).await {
            Ok(Ok(state)) => Self::Up(state),
            Ok(Err(error)) => Self::Down { error: format!("{error:#}") },
            Err(_) => Self::Down { error: format!("no answer within {} s", DEADLINE.as_secs()) },
        }
    }
}

impl NatsState {
    /// Gateways forget at a restart, and the stream does not see duplicates, so both are asked.
    pub fn last_accepted_at(&self) -> Option<DateTime<Utc>> {
        let by_gateways = self.gateways.iter().filter_map(|gateway| gateway.last_accepted_at).max();
        by_gateways.max(self.stream.as_ref().and_then(|stream| stream.last_at))
    }

    /// Leaves out those of a database that the stream does not serve.
    pub fn working_processors(&self) -> impl Iterator<Item = &ProcessorReport> {
        self.processors.iter().filter(|processor| !processor.is_turned_away)
    }
}

impl Snapshot {
    /// The roll call ends early once all the `expected` instances have answered.
    pub async fn take(sources: &Sources, expected: &[String]) -> Self {
        let (nats, database) =
            tokio::join!(Reached::by(ask_nats(&sources.nats, expected)), Reached::by(ask_database(sources)));
        Self { taken_at: Utc::now(), nats, database }
    }

    pub async fn with_nats_again(self, sources: &Sources) -> Self {
        let nats = Reached::by(ask_nats(&sources.nats, &[])).await;
        Self { taken_at: Utc::now(), nats, ..self }
    }

    /// The names of those that answered the roll call.
    pub fn instances(&self) -> Vec<String> {
        let Some(nats) = self.nats.up() else { return Vec::new() };
        let all = nats
            .gateways
            .iter()
            .map(|one| &one.instance)
            .chain(nats.processors.iter().map(|one| &one.instance));
        all.map(|instance| instance.name.clone()).collect()
    }

    pub fn report_to(&self, health: &Health) {
        health.report("NATS", self.nats.up().is_some());
        health.report("PostgreSQL", self.database.up().is_some());
    }

    pub fn is_of_another_database(&self) -> bool {
        let ids = self.nats.up().and_then(|nats| nats.serves.as_ref()).zip(self.database.up());
        ids.is_some_and(|(owner, database)| {
            !owner.is_same_as(&database.id) && owner.address != database.id.address
        })
    }

    /// What the stream's own database holds. Another's troubles are not this stream's.
    pub fn records(&self) -> Option<&DatabaseState> {
        self.database.up().filter(|_| !self.is_of_another_database())
    }

    pub fn stream(&self) -> Option<&StreamState> {
        self.nats.up()?.stream.as_ref()
    }

    pub fn last_accepted_at(&self) -> Option<DateTime<Utc>> {
        self.nats.up()?.last_accepted_at()
    }

    pub fn setup_problems(&self) -> Vec<&str> {
        let of_nats = self.nats.up().into_iter().flat_map(|nats| &nats.setup_problems);
        let of_database = self.records().into_iter().flat_map(|records| &records.setup_problems);
        of_nats.chain(of_database).map(String::as_str).collect()
    }
}

async fn ask_nats(nats: &Nats, expected: &[String]) -> anyhow::Result<NatsState> {
    let broker = nats.broker().await?;
    let stream = broker.find_stream().await?;
    let state = async {
        Ok(if let Some(stream) = &stream { Some(StreamState::of(broker, stream).await?) } else { None })
    };
    let (answers, state) =
        tokio::try_join!(roll_call::call_expecting(&broker.client, &broker.namespace, expected), state)?;
    let (mut gateways, mut processors) = (Vec::new(), Vec::new());
    for answer in answers {
        match answer {
            Answer::Gateway(report) => gateways.push(report),
            Answer::Processor(report) => processors.push(report),
        }
    }
    gateways.sort_by(|a, b| a.instance.name.cmp(&b.instance.name));
    processors.sort_by(|a, b| a.instance.name.cmp(&b.instance.name));
    let server = broker.client.server_info();
    let setup_problems = max_payload_problem(&broker.client)
        .into_iter()
        .chain(stream.iter().flat_map(misconfigurations))
        .collect();
    Ok(NatsState {
        refusals: refusals::Record::read(broker).await?,
        serves: broker.owner().await?.map(|owner| owner.database),
        version: server.version,
        max_payload: server.max_payload,
        gateways,
        processors,
        stream: state,
        setup_problems,
    })
}

async fn ask_database(sources: &Sources) -> anyhow::Result<DatabaseState> {
    let conn = sources.database.pooled().await?;
    let mut state = DatabaseState {
        id: connection_info::of(&sources.database, &conn).await?.id,
        pending_migrations: migrations::pending(&conn).await?,
        has_messages: false,
        parked: Default::default(),
        events: Default::default(),
        media: Default::default(),
        history: Default::default(),
        queues: BTreeMap::new(),
        journal: Default::default(),
        archive: None,
        sending: None,
        meta_check: None,
        concerns: Vec::new(),
        setup_problems: Vec::new(),
    };
    if let count @ 1.. = state.pending_migrations.len() {
        state.setup_problems.push(format!("{count} migrations are pending: run `bustia-processor migrate`"));
        return Ok(state);
    }
    if migrations::is_ahead(&conn).await? {
        state.setup_problems.push(migrations::TOO_OLD.into());
        return Ok(state);
    }
    let ours = sources.nats.namespace().to_string();
    if let Some(owner) = installation::namespace(&conn).await?.filter(|owner| *owner != ours) {
        state
            .setup_problems
            .push(format!("the database belongs to namespace {owner}, and BUSTIA_NAMESPACE is {ours}"));
    }
    (state.has_messages, state.parked, state.events, state.media, state.history, state.concerns) = futures_util::try_join!(
        messages::any(&conn),
        dead_letters::alarms::status(&conn),
        events::alarms::status(&conn),
        media::alarms::status(&conn),
        history::alarms::status(&conn),
        standing_concerns(&conn)
    )?;
    state.journal = journal::alarms::status(&conn).await?;
    state.archive = archive_state::find(&conn).await?;
    state.queues = BTreeMap::from([
        ("events", backlog::depth(&conn).await?),
        ("media", media::queries::depth(&conn).await?),
    ]);
    state.meta_check = meta_check::latest(&conn).await?;
    let sending = state.sending.insert(senders::state(&conn).await?);
    state.queues.insert("sends", Depth { waiting: sending.waiting, oldest: sending.oldest });
    Ok(state)
}

pub async fn standing_concerns(conn: &Conn) -> diesel::QueryResult<Vec<Concern>> {
    let mut standing = concerns_in_force(conn).await?;
    standing.extend(meta_check::latest(conn).await?.iter().flat_map(meta::alarms::low_ratings));
    standing.extend(media::alarms::concerns(conn).await?);
    standing.extend(archive_state::find(conn).await?.iter().flat_map(archive::alarms::concerns));
    if !standing.is_empty() {
        let seen = acknowledgements::acknowledged_among(
            conn,
            standing.iter().map(|concern| concern.cause.as_str()).collect(),
        )
        .await?;
        standing.retain(|concern| !seen.contains(&concern.cause));
    }
    Ok(standing)
}
