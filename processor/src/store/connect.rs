//! Connections to PostgreSQL: a pool for occasional work, and dedicated ones for ingest.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bustia_shared::bad_setting;
use bustia_shared::settings::BadSetting;
use diesel::ConnectionError;
use diesel_async::SimpleAsyncConnection;
use diesel_async::pooled_connection::deadpool::{Object, Pool};
use diesel_async::pooled_connection::{AsyncDieselConnectionManager, ManagerConfig};
use futures_util::FutureExt;
use secrecy::{ExposeSecret, SecretString};
use tokio_postgres::{Client, SimpleQueryMessage};

use super::{Conn, tls};

const POOL_SIZE: usize = 8;
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

/// A frozen process must not keep its locks. Read committed is what the batch protocol assumes.
const SESSION: &str = "
    set idle_in_transaction_session_timeout = '15s';
    set default_transaction_isolation = 'read committed';
    set jit = off";

/// Ingest only ever looks rows up by key. Left to itself, the planner scans a table that it last saw empty.
const INGEST_PLANS: &str = "
    set enable_seqscan = off;
    set enable_hashjoin = off;
    set enable_mergejoin = off;
    set plan_cache_mode = force_generic_plan;
    set statement_timeout = '60s'";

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
        manager.custom_setup = Box::new(move |_| {
            let server = for_pool.clone();
            async move {
                server.session().await.map_err(|error| ConnectionError::BadConnection(format!("{error:#}")))
            }
            .boxed()
        });
        let pool = Pool::builder(AsyncDieselConnectionManager::new_with_config("", manager))
            .max_size(POOL_SIZE)
            .wait_timeout(Some(CONNECT_DEADLINE))
            .recycle_timeout(Some(CONNECT_DEADLINE))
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

    /// Not pooled, so that its owner sees every reconnection.
    pub async fn dedicated(&self) -> anyhow::Result<Conn> {
        self.server.session().await
    }

    pub async fn for_ingest(&self) -> anyhow::Result<Conn> {
        let mut conn = self.dedicated().await?;
        conn.batch_execute(INGEST_PLANS).await?;
        Ok(conn)
    }

    /// Refuses a server on which Bustia would misbehave.
    pub async fn check_server(&self) -> anyhow::Result<()> {
        let (first, second) = (self.server.client().await?, self.server.client().await?);
        let mut backends = Vec::new();
        for client in [&first, &second, &first] {
            backends.push(ask(client, "select pg_backend_pid()").await?);
        }
        if !matches!(backends.as_slice(), [a, b, again] if a != b && a == again) {
            bad_setting!(
                "DATABASE_URL points at a pooler in transaction mode, which loses prepared statements and locks; \
                 connect directly or in session mode (on Supabase, port 5432 and not 6543)"
            );
        }
        if ask(&first, "select current_setting('server_version_num')::int >= 140000").await? != "t" {
            bad_setting!("DATABASE_URL: PostgreSQL 14 or later is needed");
        }
        match ask(&first, "show server_encoding").await?.as_str() {
            "UTF8" => Ok(()),
            other => bad_setting!("DATABASE_URL: the database's encoding is {other}, and UTF8 is needed"),
        }
    }
}

impl Server {
    async fn session(&self) -> anyhow::Result<Conn> {
        let mut conn = Conn::try_from(self.client().await?).await?;
        conn.batch_execute(SESSION).await?;
        Ok(conn)
    }

    async fn client(&self) -> anyhow::Result<Client> {
        let mut failure = None;
        for mode in self.tls.modes {
            let mut config = self.config.clone();
            let connecting = config.ssl_mode(*mode).connect(self.tls.connector.clone());
            match tokio::time::timeout(CONNECT_DEADLINE, connecting)
                .await
                .context("PostgreSQL does not answer")?
            {
                Ok((client, connection)) => {
                    tokio::spawn(connection);
                    return Ok(client);
                }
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

/// Without a prepared statement, which a pooler could lose.
async fn ask(client: &Client, query: &str) -> anyhow::Result<String> {
    let answer = client.simple_query(query).await?.into_iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    });
    answer.context("PostgreSQL gave no answer")
}
