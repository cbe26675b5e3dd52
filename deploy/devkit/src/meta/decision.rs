//! What a CRM decides about people while their webhooks are still coming.

use std::process::Command;
use std::time::Duration;

use super::Meta;
use super::item::Item;
use crate::stack::database::connect;
use crate::stack::{Stack, process};
use crate::wait;

pub struct Decision {
    /// One message from each of the two leads or identities that it is about.
    pub wamids: [String; 2],
    pub kind: Kind,
    /// Sent once it has taken effect.
    pub then: Vec<Item>,
}

pub enum Kind {
    /// The first lead's phone is set to this, in SQL. It is the second's, so they merge.
    Correct(String),
    /// This user id is split off, by the command, once a status has joined it to the first.
    Split(String),
}

/// It borrows nothing from the stack, which faults are busy with.
pub struct Crm {
    database_url: String,
    processor: Command,
}

impl Crm {
    pub fn of(stack: &Stack) -> Self {
        Self { database_url: stack.postgres.url(), processor: stack.command("bustia-processor") }
    }

    /// Waits, with no deadline, until the decision's messages are stored.
    pub async fn hears_of(&self, decision: &Decision) {
        while self.leads(decision).await.is_err() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Each is tried until it shows, since any attempt may meet a fault.
    pub async fn decide(&self, decisions: &[Decision], meta: &Meta) -> anyhow::Result<()> {
        for decision in decisions {
            let ends_as_one = matches!(decision.kind, Kind::Correct(_));
            wait::holds("a decision's leads", async || Ok(self.leads(decision).await?.1 != ends_as_one))
                .await?;
            let attempt = async || {
                let (lead, is_one) = self.leads(decision).await?;
                if is_one != ends_as_one {
                    self.act(&decision.kind, lead).await?;
                }
                Ok(is_one == ends_as_one)
            };
            wait::holds("a decision to take effect", attempt).await?;
            meta.send(&decision.then).await?;
        }
        Ok(())
    }

    /// The first message's lead, and whether it is also the second's.
    async fn leads(
        &self,
        Decision { wamids: [first, second], .. }: &Decision,
    ) -> anyhow::Result<(i64, bool)> {
        let query = "select a.lead_id, a.lead_id = b.lead_id from bustia.messages a, bustia.messages b where a.wamid = $1 and b.wamid = $2";
        let row = connect(&self.database_url).await?.query_one(query, &[first, second]).await?;
        Ok((row.try_get(0)?, row.try_get(1)?))
    }

    async fn act(&self, kind: &Kind, lead: i64) -> anyhow::Result<()> {
        match kind {
            Kind::Correct(phone) => {
                let update = "update bustia.leads set phone = $1 where id = $2 and phone <> $1";
                connect(&self.database_url).await?.execute(update, &[phone, &lead]).await?;
            }
            Kind::Split(user_id) => {
                let mut command = Command::new(self.processor.get_program());
                command
                    .env_clear()
                    .envs(self.processor.get_envs().filter_map(|(name, value)| Some((name, value?))));
                // Not through the link that faults silence, since a command waits many minutes for an answer.
                command.env("DATABASE_URL", &self.database_url);
                command.args(["split", &lead.to_string(), "--user-id", user_id]);
                process::run(command).await?.succeeded()?;
            }
        }
        Ok(())
    }
}
