//! `BUSTIA_API_TOKEN`, which has every scope and signs the console's sessions.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use bustia_shared::secret_setting;
use secrecy::SecretString;

const REREAD_AFTER: Duration = Duration::from_secs(1);

secret_setting!(
    ApiToken,
    "api-token",
    "BUSTIA_API_TOKEN",
    "The bearer token for the API and the console, with every scope"
);

pub struct MainToken {
    setting: ApiToken,
    last_read: Mutex<(Instant, SecretString)>,
}

impl MainToken {
    pub fn new(setting: &ApiToken) -> anyhow::Result<Self> {
        Ok(Self { last_read: Mutex::new((Instant::now(), setting.required()?)), setting: setting.clone() })
    }

    /// A file that is being replaced can be missing or empty for a moment, so the last good value stays.
    pub fn current(&self) -> SecretString {
        let (read_at, token) = &mut *self.last_read.lock().unwrap_or_else(PoisonError::into_inner);
        if read_at.elapsed() >= REREAD_AFTER {
            *read_at = Instant::now();
            match self.setting.required() {
                Ok(read) => *token = read,
                Err(error) => tracing::warn!("keeping the last token: {error}"),
            }
        }
        token.clone()
    }
}
