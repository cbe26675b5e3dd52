//! Who may make a request: by a bearer token, or by the session cookie that the login form sets.

pub mod command;
pub mod main_token;
pub mod session;
mod sessions;
#[cfg(test)]
mod tests;
mod tokens;

use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;
use tokio::sync::Mutex;

use self::main_token::MainToken;
use self::tokens::Hash;
use crate::journal::Journal;
use crate::postgres::connect::Database;
use crate::web::problem::Problem;
use crate::web::request::TokenName;
use crate::web::scope::Scope;

/// Lets a secret scanner know one, and spares the database a look-up for anything else.
pub const NAMED_TOKEN_PREFIX: &str = "bustia_";

/// What BUSTIA_API_TOKEN is called, as the author of a send.
const MAIN_TOKEN_NAME: &str = "main";

pub struct Access {
    pub token: MainToken,
    /// Held by each attempt to sign in, so that guesses cannot run side by side.
    pub login_turn: Mutex<()>,
    database: Database,
    journal: Journal,
    ended_sessions: session::Ended,
}

impl Access {
    pub fn new(token: MainToken, journal: Journal) -> Self {
        Self {
            token,
            database: journal.database.clone(),
            journal,
            login_turn: Mutex::default(),
            ended_sessions: session::Ended::default(),
        }
    }
}

/// Whose token it is.
#[derive(Clone, Copy)]
pub enum KeyHolder {
    Main,
    Named(Hash),
}

impl KeyHolder {
    /// Hashes are compared, so that not even the length shows in the timing.
    pub fn of(access: &Access, token: &str) -> Option<Self> {
        let (given, main) = (tokens::hash_of(token), tokens::hash_of(access.token.current().expose_secret()));
        if given.ct_eq(&main).into() {
            Some(Self::Main)
        } else {
            token.starts_with(NAMED_TOKEN_PREFIX).then_some(Self::Named(given))
        }
    }

    /// Any one of `wanted` will do, and any token if there are none.
    pub async fn check(self, access: &Access, wanted: &[Scope]) -> Result<TokenName, Problem> {
        let Self::Named(hash) = self else { return Ok(TokenName(MAIN_TOKEN_NAME.into())) };
        // A restored database may not yet know that it was revoked.
        access.journal.admit().await?;
        let token =
            tokens::find(&*access.database.pooled().await?, &hash).await?.ok_or(Problem::Unauthorized)?;
        let is_granted = |scope: &Scope| token.scopes.iter().any(|name| name == scope.name());
        match wanted.first() {
            Some(scope) if !wanted.iter().any(is_granted) => Err(Problem::Forbidden(*scope)),
            _ => Ok(TokenName(token.name)),
        }
    }
}
