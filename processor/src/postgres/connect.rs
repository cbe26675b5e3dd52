//! Connections to PostgreSQL: a pool for occasional work, and dedicated ones for ingest.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bustia_shared::bad_setting;
use bustia_shared::settings::BadSetting;
use diesel::ConnectionError;
use diesel_async::pooled_connection::deadpool::{Hook, HookError, Object, Pool};
use diesel_async::pooled_connection::{AsyncDieselConnectionManager, ManagerConfig, RecyclingMethod};
use diesel_async::{AsyncConnection, SimpleAsyncConnection};
use futures_util::FutureExt;
use secrecy::{ExposeSecret, SecretString};
use tokio::task::AbortHandle;
use tokio_postgres::config::Host;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Connection, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Conn, server_check, tls, watchdog};

const NO_ANSWER: &str = "PostgreSQL does not answer";
const POOL_SIZE: usize = 8;
pub const SPARE_AFTER: Duration = Duration::from_secs(4);
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// A pooled connection that was lent this lately is not asked whether it still answers.
const TRUSTED_FOR: Duration = Duration::from_millis(100);
/// Short, since after a network fault every connection of the pool may have to fail it in turn.
const RECYCLE_DEADLINE: Duration = Duration::from_secs(2);

/// A frozen process must not keep its locks. Read committed is what the batch protocol assumes.
const SESSION: &str = "
    set idle_in_transaction_session_timeout = '15s';
    set default_transaction_isolation = 'read committed';
    set jit = off";

/// Ingest only ever looks rows up by key. Left to itself, the planner scans a table that it last saw empty.
/// A wait for a lock ends before the statement's time does, so that the two can be told apart.
const INGEST_SESSION: &str = "
    set enable_seqscan = off;
    set enable_hashjoin = off;
    set enable_mergejoin = off;
    set plan_cache_mode = force_generic_plan;
    set lock_timeout = '3s';
    set idle_session_timeout = '60s'";

/// How long after the server should have given up on a statement the connection is taken for dead.
const SILENCE_MARGIN: Duration = Duration::from_secs(4);

/// What a connection is for, which sets how long one statement may take.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Only for webhooks.
    Ingest,
    /// As ingest, but its chunks do not shrink, so it gives them longer.
    Import,
    /// Requests, queues and alarms: what the pool serves.
    Short,
    /// An operator's command, which may read all of one person or of one table.
    Command,
    Migration,
}

impl Purpose {
    fn statement_timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::Ingest => 5,
            Self::Import => 60,
            Self::Short => 8,
            Self::Command => 15 * 60,
            Self::Migration => 12 * 3600,
        })
    }
}

#[derive(Clone)]
pub struct Database {
    server: Arc<Server>,
    pool: Pool<Conn>,
}

struct Server {
    config: tokio_postgres::Config,
    tls: tls::Tls,
}

impl Database {
    /// Checks the URL, and connects to nothing yet.
    pub fn new(url: &SecretString) -> anyhow::Result<Self> {
        let (url, tls) = tls::extract(url.expose_secret())?;
        let mut config: tokio_postgres::Config = match url.parse() {
            Ok(config) => config,
            Err(_) => bad_setting!(
                "DATABASE_URL is not like postgres://user:password@host/database, or has an unknown option"
            ),
        };
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            bad_setting!("DATABASE_URL names no host");
        }
        if config.get_application_name().is_none() {
            config.application_name("bustia");
        }
        config.keepalives_idle(Duration::from_secs(30));
        let server = Arc::new(Server { config, tls });

        let (mut manager, for_pool) = (ManagerConfig::default(), server.clone());
        manager.recycling_method = RecyclingMethod::Fast;
        manager.custom_setup = Box::new(move |_| {
            let server = for_pool.clone();
            async move {
                server
                    .session(Purpose::Short)
                    .await
                    .map_err(|error| ConnectionError::BadConnection(format!("{error:#}")))
            }
            .boxed()
        });
        let pool = Pool::builder(AsyncDieselConnectionManager::new_with_config("", manager))
            .max_size(POOL_SIZE)
            .queue_mode(deadpool::managed::QueueMode::Lifo)
            .wait_timeout(Some(CONNECT_DEADLINE))
            .create_timeout(Some(2 * CONNECT_DEADLINE))
            .post_recycle(Hook::async_fn(|conn, used| ping_if_rested(conn, used.last_used()).boxed()))
            .runtime(deadpool::Runtime::Tokio1)
            .build()?;
        Ok(Self { server, pool })
    }

    pub async fn pooled(&self) -> anyhow::Result<Object<Conn>> {
        self.pool.get().await.map_err(|error| {
            anyhow::anyhow!(
                "{}",
                error.to_string().trim_start_matches("Error occurred while creating a new object: ")
            )
        })
    }

    /// Keeps only one pooled connection open, once the rest have gone unused for a few seconds.
    pub fn close_spare_connections(&self) {
        let mut open = self.pool.status().size;
        self.pool.retain(|_, used| {
            let is_spare = open > 1 && used.last_used() >= SPARE_AFTER;
            open -= usize::from(is_spare);
            !is_spare
        });
    }

    /// Not pooled, so that its owner sees every reconnection.
    pub async fn connect(&self, purpose: Purpose) -> anyhow::Result<Conn> {
        self.server.session(purpose).await
    }

    /// Calls `on_notice` for each notification on the channel, until the connection fails.
    pub async fn listen(&self, channel: &str, on_notice: impl Fn()) -> anyhow::Result<()> {
        let (client, mut connection) = self.server.connect().await?;
        let hearing = async {
            while std::future::poll_fn(|context| connection.poll_message(context))
                .await
                .transpose()?
                .is_some()
            {
                on_notice();
            }
            Ok(())
        };
        // Repeating it does nothing, except show that the connection still answers.
        let listen = async || {
            anyhow::Ok(
                tokio::time::timeout(CONNECT_DEADLINE, client.batch_execute(&format!("listen {channel}")))
                    .await??,
            )
        };
        let asking = async {
            listen().await?;
            // For whatever was committed while nothing listened.
            on_notice();
            loop {
                tokio::time::sleep(2 * CONNECT_DEADLINE).await;
                listen().await?;
            }
        };
        tokio::select! { ended = hearing => ended, ended = asking => ended }
    }

    /// Host, port and name, with no credentials.
    pub fn address(&self) -> String {
        let config = &self.server.config;
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => config.get_hostaddrs().first().map(ToString::to_string).unwrap_or_default(),
        };
        let name = config.get_dbname().or(config.get_user()).unwrap_or_default();
        format!("{host}:{}/{name}", config.get_ports().first().unwrap_or(&5432))
    }

    pub async fn check_server(&self) -> anyhow::Result<()> {
        let ((first, first_task), (second, second_task)) =
            tokio::try_join!(self.server.client(), self.server.client())?;
        let checked = tokio::time::timeout(2 * CONNECT_DEADLINE, server_check::run(&first, &second)).await;
        checked
            .inspect_err(|_| [first_task, second_task].iter().for_each(AbortHandle::abort))
            .context(NO_ANSWER)?
    }
}

async fn ping_if_rested(conn: &mut Conn, rested: Duration) -> Result<(), HookError> {
    if rested < TRUSTED_FOR {
        return Ok(());
    }
    match tokio::time::timeout(RECYCLE_DEADLINE, conn.batch_execute("select 1")).await {
        Ok(Ok(())) => Ok(()),
        _ => Err(HookError::message(NO_ANSWER)),
    }
}

/// For a session that reads all of one person. On tables that were loaded and not yet analysed, the planner would
/// otherwise scan them once for each message.
pub async fn look_up_by_key(conn: &mut Conn) -> diesel::QueryResult<()> {
    conn.batch_execute("set enable_seqscan = off; set enable_hashjoin = off; set enable_mergejoin = off")
        .await
}

/// A prepared statement keeps the plan that suited its tables when it was made. PostgreSQL makes a new one only
/// after an analyse, which can be a minute late for a table that grows fast.
pub async fn plan_afresh(mut conn: &Conn) -> diesel::QueryResult<()> {
    diesel_async::RunQueryDsl::execute(diesel::sql_query("discard plans"), &mut conn).await.map(drop)
}

impl Server {
    async fn session(&self, purpose: Purpose) -> anyhow::Result<Conn> {
        let (client, task) = self.client().await?;
        let timeout = purpose.statement_timeout();
        let (calls, overdue) = watchdog::new(timeout + SILENCE_MARGIN);
        let opening = async {
            let mut conn = Conn::try_from(client).await?;
            conn.set_instrumentation(calls);
            let own = match purpose {
                Purpose::Ingest | Purpose::Import => INGEST_SESSION,
                // A queue's table is often empty when it is analysed, and long a moment later.
                Purpose::Short => "set enable_seqscan = off",
                // Its statements can be long, and must not run on after their client has left.
                Purpose::Command => "set client_connection_check_interval = '1s'",
                Purpose::Migration => "",
            };
            // The journal's triggers read this. What is derived from a webhook can be derived again.
            let writer = if let Purpose::Ingest = purpose { "deriving" } else { "deciding" };
            let timeout = timeout.as_millis();
            conn.batch_execute(&format!(
                "{SESSION}; set statement_timeout = {timeout}; set bustia.writer = '{writer}'; {own}"
            ))
            .await?;
            Ok(conn)
        };
        let opened = tokio::time::timeout(CONNECT_DEADLINE, opening).await;
        tokio::spawn(overdue.map(move |()| task.abort()));
        opened.context(NO_ANSWER)?
    }

    /// Also returns the task that drives the connection. Aborting it fails every call that is waiting.
    async fn client(&self) -> anyhow::Result<(Client, AbortHandle)> {
        let (client, connection) = self.connect().await?;
        Ok((client, tokio::spawn(connection).abort_handle()))
    }

    async fn connect(
        &self,
    ) -> anyhow::Result<(Client, Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>)>
    {
        let mut failure = None;
        for mode in self.tls.modes {
            let mut config = self.config.clone();
            let connecting = config.ssl_mode(*mode).connect(self.tls.connector.clone());
            match tokio::time::timeout(CONNECT_DEADLINE, connecting).await.context(NO_ANSWER)? {
                Ok(connected) => return Ok(connected),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.map_or_else(|| anyhow::anyhow!("no sslmode to try"), explain))
    }
}

fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    let is_refusal = error.code().is_some_and(|code| code.code().starts_with("28") || code.code() == "3D000");
    let is_mismatch =
        ["certificate", "does not support TLS", "password missing"].iter().any(|sign| cause.contains(sign));
    if is_refusal || is_mismatch {
        BadSetting(format!("DATABASE_URL: {cause}")).into()
    } else {
        anyhow::anyhow!("cannot reach PostgreSQL at DATABASE_URL: {cause}")
    }
}
