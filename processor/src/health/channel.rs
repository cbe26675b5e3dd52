//! Posts each change of an alarm to `BUSTIA_ALERT_URL`: once, if the watchers can agree on who does it.

use std::time::Duration;

use url::Url;

use super::receiving::NATS_DOWN;
use super::snapshot::Sources;
use super::table::Row;
use crate::alarms::Severity;
use crate::http;
use crate::postgres::installation;

const RECORD_DEADLINE: Duration = Duration::from_secs(2);

pub struct Channel {
    pub sources: Sources,
    pub client: reqwest::Client,
    pub url: Url,
}

/// What one watcher knows of what the channel was told about one alarm.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Told {
    #[default]
    Clear,
    Raised,
    /// This watcher posted it while the shared record could not be written.
    RaisedUnrecorded,
}

impl Channel {
    /// With no shared record to be had every watcher posts, since twice is better than never.
    pub async fn announce(
        &self,
        rule: &Row,
        is_raised: bool,
        text: &str,
        told: Told,
    ) -> Result<Told, String> {
        let recorded = self.flip(rule.name, is_raised).await;
        let is_ours_to_post = match (recorded, told) {
            (_, Told::RaisedUnrecorded) => !is_raised,
            (Some(has_flipped), _) => has_flipped,
            (None, told) => is_raised != (told == Told::Raised),
        };
        if is_ours_to_post && let Err(cause) = self.post(rule, is_raised, text).await {
            if recorded == Some(true) {
                // Undone, so that the next look tries again.
                self.flip(rule.name, !is_raised).await;
            }
            return Err(cause);
        }
        Ok(match (is_raised, recorded) {
            (false, _) => Told::Clear,
            (true, None) if told != Told::Raised => Told::RaisedUnrecorded,
            (true, _) => Told::Raised,
        })
    }

    /// True for the one caller that changes the record, and None if it is out of reach. It is kept in NATS,
    /// so that it works while the database is down; only the alarm about NATS itself is kept in the database.
    async fn flip(&self, alarm: &str, is_raised: bool) -> Option<bool> {
        let flipping = async {
            match alarm {
                _ if alarm == NATS_DOWN.name => {
                    Ok(installation::set_nats_alarm(&*self.sources.database.pooled().await?, is_raised)
                        .await?)
                }
                _ => self.sources.nats.broker().await?.flip_alarm(alarm, is_raised).await,
            }
        };
        tokio::time::timeout(RECORD_DEADLINE, flipping).await.ok()?.ok()
    }

    async fn post(&self, rule: &Row, is_raised: bool, text: &str) -> Result<(), String> {
        let sign = match (is_raised, rule.severity) {
            (false, _) => "✅",
            (true, Severity::Critical) => "🔴",
            (true, Severity::Warning) => "🟡",
        };
        let text = format!("{sign} Bustia ({}) [{}] {text}", self.sources.nats.namespace(), rule.name);
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        http::expect_success(self.client.post(self.url.clone()).json(&serde_json::json!({"text": text})))
            .await
    }
}
