//! `tokens`

use serde_json::json;

use super::NAMED_TOKEN_PREFIX;
use super::tokens::{self, Token};
use crate::cli::open;
use crate::cli::output::{Output, table};
use crate::postgres::End;
use crate::postgres::connect::Purpose;
use crate::settings::Settings;
use crate::web::scope::Scope;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// Make one, and print it this once
    Add {
        /// What to call it. Its sends have this as their author
        name: String,
        /// What it may do, comma-separated
        #[arg(long, required = true, value_delimiter = ',')]
        scopes: Vec<Scope>,
    },
    /// List their names and scopes
    List,
    /// End one at once, with its console sessions
    Revoke {
        /// The name that it was added under
        name: String,
    },
}

pub async fn run(command: &Command, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let conn = open::to_write(settings, Purpose::Command, End::Commit).await?;
    match command {
        Command::Add { name, scopes } => {
            let token = [NAMED_TOKEN_PREFIX, &hex::encode(rand::random::<[u8; 32]>())].concat();
            let scopes: Vec<_> = scopes.iter().map(|scope| scope.name()).collect();
            let is_added = tokens::add(&conn, name, &tokens::hash_of(&token), &scopes).await?;
            anyhow::ensure!(is_added, "there is already a token {name:?}: choose another name, or revoke it");
            output.show(&json!({"name": name, "scopes": scopes, "token": token}), || {
                format!("Keep this, since it cannot be shown again:\n{token}")
            })?;
        }
        Command::List => {
            let all = tokens::all(&conn).await?;
            let row = |one: &Token| {
                [one.name.clone(), one.scopes.join(","), one.created_at.format("%F %T").to_string()]
            };
            output.show(&all, || match all.as_slice() {
                [] => "No tokens besides BUSTIA_API_TOKEN.".into(),
                _ => table(["NAME", "SCOPES", "CREATED (UTC)"], all.iter().map(row)),
            })?;
        }
        Command::Revoke { name } => {
            anyhow::ensure!(tokens::revoke(&conn, name).await?, "there is no token {name:?}");
            output.show(&json!({"name": name}), || format!("Revoked {name}."))?;
        }
    }
    Ok(true)
}
