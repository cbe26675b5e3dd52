//! The ways to lose a database.

use std::fmt;

use rand::prelude::*;

use super::Site;
use crate::stack::Stack;
use crate::wait;

pub enum Loss {
    /// From this dump.
    Restore(String),
    Failover,
    Emptying,
}

#[derive(Default)]
pub struct Backups {
    dumps: Vec<String>,
    has_standby: bool,
}

impl Backups {
    /// A standby that is left alone only lags further.
    pub async fn take(&mut self, site: &Site, random: &mut StdRng) -> anyhow::Result<()> {
        if !self.has_standby && random.random_bool(0.5) {
            self.has_standby = true;
            return site.stack.postgres.start_lagging_replica().await;
        }
        self.dumps.push(site.stack.backup().await?);
        Ok(())
    }

    pub fn choose(&mut self, random: &mut StdRng) -> Loss {
        match (random.random_range(0..5), self.dumps.choose(random)) {
            (0 | 1, _) if std::mem::take(&mut self.has_standby) => Loss::Failover,
            (0..4, Some(dump)) => Loss::Restore(dump.clone()),
            _ => Loss::Emptying,
        }
    }
}

impl Loss {
    pub async fn strike(&self, stack: &mut Stack) -> anyhow::Result<()> {
        let dump = match self {
            Self::Failover => return stack.postgres.fail_over().await,
            Self::Restore(dump) => dump,
            Self::Emptying => "",
        };
        // In one transaction, or a processor would make the schema again in between. It can lose a deadlock to one.
        let script = format!("begin; drop schema bustia cascade;\n{dump}\ncommit;");
        wait::until("the restore", async || stack.load_dump(&script, &stack.database_url).await).await
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Restore(_) => "a restore",
            Self::Failover => "a failover",
            Self::Emptying => "emptying",
        })
    }
}
