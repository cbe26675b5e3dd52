//! Judges the alarms every few seconds, and shows them in the log, the metrics and the alert channel.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bustia_shared::secret_setting;
use bustia_shared::settings::BadSetting;
use bustia_shared::throttle::Throttle;
use chrono::TimeDelta;
use futures_util::future::join_all;
use prometheus_client::registry::Registry;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::channel::{Channel, Told};
use super::gauges::Gauges;
use super::sampler::{Look, Sampler};
use super::snapshot::{Snapshot, Sources};
use super::table::{self, ALARMS, Judgement, Row};
use crate::alarms::incidents::{self, Extent, IncidentKind};
use crate::alarms::{Severity, Thresholds};
use crate::http;
use crate::jobs::activity::Activity;
use crate::jobs::{Job, Next};

const EVERY: Duration = Duration::from_secs(2);
/// A verdict must hold for this many looks, so that a restart raises nothing.
const STEADY_LOOKS: u32 = 3;
/// Watchers speak up when their own verdict changes, so two that disagree do not take turns. This
/// repeat covers one that died while its alarm was raised.
const RESTATE_EVERY: Duration = Duration::from_secs(600);
const HEARTBEAT_EVERY: Duration = Duration::from_secs(30);
/// A processor that can see a rewind for itself has recorded it by then.
const REWIND_LEFT_TO_PROCESSORS: TimeDelta = TimeDelta::seconds(10);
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
    "Fetched every 30 s while no critical alarm is raised"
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

pub struct Watcher {
    sources: Sources,
    thresholds: Thresholds,
    channel: Option<Channel>,
    gauges: Arc<Gauges>,
    heartbeat_url: Option<Url>,
    client: reqwest::Client,
    sampler: Sampler,
    failure_log: Throttle,
    on_look: Box<dyn Fn(&Snapshot)>,
    /// One for each row of the table.
    verdicts: Vec<Verdict>,
    last_look: Option<Look>,
    last_beat: Option<Instant>,
    is_well: bool,
}

#[derive(Default)]
struct Verdict {
    is_raised: bool,
    looks: u32,
    /// The last verdict that held for long enough.
    steady: Option<bool>,
    was_logged: bool,
    told: Told,
    stated: Option<(bool, Instant)>,
    log: Throttle,
}

impl Verdict {
    /// Returns what to say of it, if it is steady.
    fn update(&mut self, rule: &Row, detail: Option<String>) -> Option<String> {
        self.looks = if detail.is_some() == self.is_raised { self.looks.saturating_add(1) } else { 1 };
        self.is_raised = detail.is_some();
        if self.looks < STEADY_LOOKS {
            return None;
        }
        self.steady = Some(self.is_raised);
        Some(match detail {
            Some(detail) => format!("{}. {detail} {}", rule.title, rule.remedy),
            None => format!("Cleared: {}", rule.title),
        })
    }
}

impl Job for Watcher {
    const NAME: &'static str = "watch";
    const HAS_SHORT_TURNS: bool = true;

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let started = Instant::now();
        let look = self.sampler.look(&self.sources, self.last_look.take(), self.is_well).await;
        (self.on_look)(&look.snapshot);
        self.judge(&look.snapshot).await;
        // If this fails, the next look tries again.
        self.strike_out_refusals(&look.snapshot).await.ok();
        // An outage of the database has its own alarm.
        self.keep_rewinds(&look.snapshot).await.ok();
        self.beat().await;
        self.last_look = Some(look);
        Ok(Next::After(EVERY.saturating_sub(started.elapsed())))
    }
}

impl Watcher {
    pub fn new(settings: &WatchSettings, sources: Sources) -> anyhow::Result<Self> {
        let url = |variable: &str, given: Option<SecretString>| {
            given
                .map(|url| http::parse_url(url.expose_secret()))
                .transpose()
                .map_err(|cause| BadSetting(format!("{variable} is {cause}")))
        };
        let client = http::client(CALL_TIMEOUT)?;
        Ok(Self {
            thresholds: settings.thresholds.clone(),
            channel: url("BUSTIA_ALERT_URL", settings.alert_url.optional()?)?.map(|url| Channel {
                sources: sources.clone(),
                client: client.clone(),
                url,
            }),
            gauges: Arc::default(),
            heartbeat_url: url("BUSTIA_HEARTBEAT_URL", settings.heartbeat_url.optional()?)?,
            client,
            sampler: Sampler::default(),
            failure_log: Throttle::default(),
            sources,
            on_look: Box::new(|_| {}),
            verdicts: ALARMS.iter().map(|_| Verdict::default()).collect(),
            last_look: None,
            last_beat: None,
            is_well: false,
        })
    }

    pub fn resting_with(self, activity: Activity) -> Self {
        Self { sampler: Sampler { activity: Some(activity), ..self.sampler }, ..self }
    }

    /// `on_look` is given each snapshot.
    pub fn showing(self, on_look: impl Fn(&Snapshot) + 'static) -> Self {
        Self { on_look: Box::new(on_look), ..self }
    }

    /// Calling what this returns makes its next look read the database.
    pub fn stirrer(&self) -> impl Fn() + use<> {
        let has_news = self.sampler.has_news.clone();
        move || has_news.store(true, Ordering::Relaxed)
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register_collector(Box::new(self.gauges.clone()));
    }

    async fn judge(&mut self, snapshot: &Snapshot) {
        let mut verdicts = std::mem::take(&mut self.verdicts);
        let mut judged = Vec::new();
        for (rule, verdict) in ALARMS.iter().zip(&mut verdicts) {
            let detail = match rule.judge(snapshot, &self.thresholds) {
                Judgement::Unknown => continue,
                Judgement::Clear => None,
                Judgement::Raised(detail) => Some(detail),
            };
            judged.push((rule, verdict.update(rule, detail), verdict));
        }
        let shown = judged.iter().filter_map(|(rule, _, verdict)| Some((rule.name, verdict.steady?)));
        self.gauges.update(snapshot, shown.collect());
        join_all(judged.into_iter().map(|(rule, text, verdict)| self.tell(rule, verdict, text))).await;
        self.verdicts = verdicts;
        self.is_well = table::is_well(&table::raised(snapshot, &self.thresholds));
    }

    async fn beat(&mut self) {
        let is_due = self.last_beat.is_none_or(|at| at.elapsed() >= HEARTBEAT_EVERY);
        if let Some(url) = self.heartbeat_url.as_ref().filter(|_| self.is_well && is_due) {
            self.last_beat = Some(Instant::now());
            let outcome = http::expect_success(self.client.get(url.clone())).await;
            self.note_failure("BUSTIA_HEARTBEAT_URL", outcome);
        }
    }

    async fn tell(&self, rule: &Row, verdict: &mut Verdict, text: Option<String>) {
        let (Some(text), is_raised) = (text, verdict.is_raised) else { return };
        let was_raised = std::mem::replace(&mut verdict.was_logged, is_raised);
        match (is_raised, rule.severity) {
            (true, Severity::Critical) if verdict.log.allows() || !was_raised => {
                tracing::error!(alarm = rule.name, "{text}")
            }
            (true, Severity::Warning) if !was_raised => tracing::warn!(alarm = rule.name, "{text}"),
            (false, _) if was_raised => tracing::info!(alarm = rule.name, "{text}"),
            _ => {}
        }
        let is_due =
            verdict.stated.is_none_or(|(stated, at)| stated != is_raised || at.elapsed() >= RESTATE_EVERY);
        if let Some(channel) = self.channel.as_ref().filter(|_| is_due) {
            let outcome = channel.announce(rule, is_raised, &text, verdict.told).await;
            verdict.stated = outcome.is_ok().then(|| (is_raised, Instant::now()));
            self.note_failure("BUSTIA_ALERT_URL", outcome.map(|told| verdict.told = told));
        }
    }

    async fn strike_out_refusals(&self, snapshot: &Snapshot) -> anyhow::Result<()> {
        let Some(nats) = snapshot.nats.up() else { return Ok(()) };
        match nats.refusals.as_ref().filter(|record| record.is_explained_by(&nats.gateways)) {
            Some(record) => {
                crate::nats::in_time(async { record.strike_out(self.sources.nats.broker().await?).await })
                    .await
            }
            None => Ok(()),
        }
    }

    /// A gateway forgets at a restart, so a rewind that only it has seen is put on record.
    async fn keep_rewinds(&self, snapshot: &Snapshot) -> anyhow::Result<()> {
        let gateways = snapshot.records().and(snapshot.nats.up()).into_iter().flat_map(|nats| &nats.gateways);
        for rewind in gateways.filter_map(|gateway| gateway.rewind.as_ref()) {
            let conn = self.sources.database.pooled().await?;
            if snapshot.taken_at - rewind.noticed_at >= REWIND_LEFT_TO_PROCESSORS
                && !incidents::any_since(
                    &conn,
                    &[IncidentKind::Rewound, IncidentKind::Recreated],
                    rewind.accepted_at,
                )
                .await?
            {
                let extent = Extent {
                    webhooks: rewind.webhooks.try_into().ok(),
                    since: None,
                    until: Some(rewind.accepted_at),
                };
                incidents::record(&conn, IncidentKind::Rewound, extent).await?;
            }
        }
        Ok(())
    }

    fn note_failure(&self, variable: &str, outcome: Result<(), String>) {
        if let Some(cause) = outcome.err().filter(|_| self.failure_log.allows()) {
            tracing::warn!("cannot notify {variable}: {cause}");
        }
    }
}
