//! Judges the alarms every few seconds, and shows them in the log, the metrics and the alert channel.

use std::time::{Duration, Instant};

use bustia_shared::secret_setting;
use bustia_shared::settings::BadSetting;
use bustia_shared::throttle::Throttle;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::alarms::{RULES, Rule, Thresholds};
use super::ledger;
use super::snapshot::Snapshot;
use crate::http;
use crate::services::Services;

const EVERY: Duration = Duration::from_secs(2);
/// A verdict must hold for this many looks, so that a restart raises nothing.
const STEADY_LOOKS: u32 = 3;
/// Watchers speak up when their own verdict changes, so two that disagree do not take turns. This
/// repeat covers one that died while its alarm was raised.
const RESTATE_EVERY: Duration = Duration::from_secs(600);
const HEARTBEAT_EVERY: Duration = Duration::from_secs(30);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

secret_setting!(
    AlertUrl,
    "alert-url",
    "BUSTIA_ALERT_URL",
    "A Slack-compatible webhook, told when an alarm is raised and cleared"
);
secret_setting!(
    HeartbeatUrl,
    "heartbeat-url",
    "BUSTIA_HEARTBEAT_URL",
    "Fetched every 30 s while no alarm is raised"
);

#[derive(clap::Args, Clone, Debug)]
pub struct WatchSettings {
    #[command(flatten)]
    pub thresholds: Thresholds,
    #[command(flatten)]
    alert_url: AlertUrl,
    #[command(flatten)]
    heartbeat_url: HeartbeatUrl,
}

pub struct Watcher<'a> {
    services: &'a Services,
    thresholds: &'a Thresholds,
    alert_url: Option<Url>,
    heartbeat_url: Option<Url>,
    client: reqwest::Client,
    failure_log: Throttle,
}

#[derive(Default)]
struct Verdict {
    is_raised: bool,
    looks: u32,
    was_shown: bool,
    stated: Option<(bool, Instant)>,
    log: Throttle,
}

impl<'a> Watcher<'a> {
    pub fn new(services: &'a Services, settings: &'a WatchSettings) -> anyhow::Result<Self> {
        let url = |variable: &str, given: Option<SecretString>| {
            given
                .map(|url| http::parse_url(url.expose_secret()))
                .transpose()
                .map_err(|cause| BadSetting(format!("{variable} is {cause}")))
        };
        Ok(Self {
            services,
            thresholds: &settings.thresholds,
            alert_url: url("BUSTIA_ALERT_URL", settings.alert_url.optional()?)?,
            heartbeat_url: url("BUSTIA_HEARTBEAT_URL", settings.heartbeat_url.optional()?)?,
            client: http::client(CALL_TIMEOUT)?,
            failure_log: Throttle::default(),
        })
    }

    /// `on_look` is given each snapshot.
    pub async fn run(&self, on_look: impl Fn(&Snapshot)) -> ! {
        let mut verdicts: Vec<_> = RULES.iter().map(|_| Verdict::default()).collect();
        let mut last_beat: Option<Instant> = None;
        loop {
            self.services.health.check_in("watch");
            let snapshot = Snapshot::take(self.services).await;
            on_look(&snapshot);
            self.measure(&snapshot);
            for (rule, verdict) in RULES.iter().zip(&mut verdicts) {
                if let Some(detail) = (rule.check)(&snapshot, self.thresholds) {
                    self.judge(rule, verdict, detail).await;
                }
            }
            let is_well = verdicts.iter().all(|verdict| !verdict.is_raised);
            if let Some(url) = self
                .heartbeat_url
                .as_ref()
                .filter(|_| is_well && last_beat.is_none_or(|at| at.elapsed() >= HEARTBEAT_EVERY))
            {
                last_beat = Some(Instant::now());
                self.note_failure(
                    "BUSTIA_HEARTBEAT_URL",
                    http::expect_success(self.client.get(url.clone())).await,
                );
            }
            tokio::time::sleep(EVERY).await;
        }
    }

    async fn judge(&self, rule: &Rule, verdict: &mut Verdict, detail: Option<String>) {
        let is_raised = detail.is_some();
        verdict.looks = if is_raised == verdict.is_raised { verdict.looks.saturating_add(1) } else { 1 };
        verdict.is_raised = is_raised;
        if verdict.looks < STEADY_LOOKS {
            return;
        }
        self.services.metrics.alarm.get_or_create(&[("alarm", rule.name)]).set(is_raised.into());
        let text = match &detail {
            Some(detail) => format!("{}. {detail} {}", rule.title, rule.remedy),
            None => format!("Cleared: {}", rule.title),
        };
        match (is_raised, std::mem::replace(&mut verdict.was_shown, is_raised)) {
            (true, was_shown) if verdict.log.allows() || !was_shown => {
                tracing::error!(alarm = rule.name, "{text}")
            }
            (false, true) => tracing::info!(alarm = rule.name, "{text}"),
            _ => {}
        }
        if verdict.stated.is_none_or(|(stated, at)| stated != is_raised || at.elapsed() >= RESTATE_EVERY) {
            let outcome = self.announce(rule, is_raised, &text).await;
            verdict.stated = outcome.is_ok().then(|| (is_raised, Instant::now()));
            self.note_failure("BUSTIA_ALERT_URL", outcome);
        }
    }

    async fn announce(&self, rule: &Rule, is_raised: bool, text: &str) -> Result<(), String> {
        let Some(url) = &self.alert_url else { return Ok(()) };
        if !ledger::flip(self.services, rule.name, is_raised).await.map_err(|error| format!("{error:#}"))? {
            return Ok(());
        }
        let sign = if is_raised { "🔴" } else { "✅" };
        let text =
            format!("{sign} Bustia ({}) [{}] {text}", self.services.settings.nats.namespace, rule.name);
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let sent =
            http::expect_success(self.client.post(url.clone()).json(&serde_json::json!({"text": text})))
                .await;
        if sent.is_err() {
            // Undone, so that the next look tries again.
            ledger::flip(self.services, rule.name, !is_raised).await.ok();
        }
        sent
    }

    fn measure(&self, snapshot: &Snapshot) {
        let (metrics, Some(stream)) = (&self.services.metrics, snapshot.stream()) else { return };
        metrics.backlog.set(stream.backlog as i64);
        metrics.backlog_age.set(stream.backlog_age_seconds as i64);
        metrics.stream_bytes.set(stream.bytes as i64);
        metrics.stream_max_bytes.set(stream.max_bytes.unwrap_or(0) as i64);
    }

    fn note_failure(&self, variable: &str, outcome: Result<(), String>) {
        if let Some(cause) = outcome.err().filter(|_| self.failure_log.allows()) {
            tracing::warn!("cannot notify {variable}: {cause}");
        }
    }
}
