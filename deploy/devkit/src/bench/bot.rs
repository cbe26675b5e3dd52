//! With a bot listening to the default types of event.

use std::sync::Mutex;
use std::time::Duration;

use actix_web::{App, HttpResponse, HttpServer, web};
use bytes::Bytes;
use chrono::{DateTime, Utc};

use super::cpu::Meter;
use super::latency::p99_ms;
use super::load::{self, Pace, Sent};
use super::report::{self, Figures};
use super::{all_acked, migrated_stack};
use crate::stack::Role;
use crate::stack::nats::NatsKind;

const RATE: u32 = 1000;
const SECONDS: usize = 10;

/// Each event, and when it came. It is read only afterwards, since the bot shares the cores too.
type Heard = Mutex<Vec<(DateTime<Utc>, Bytes)>>;

pub async fn measure(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let flood = &usual[..usual.len() / 2];
    let floods = [
        (report::DELIVERED_SYNCED, "with a bot, sync always", NatsKind::SyncAlways, Pace::ALL_AT_ONCE),
        (
            report::DELIVERED_SYNCED_WIDE,
            "with a bot, sync always, 256",
            NatsKind::SyncAlways,
            Pace::WIDE_ALL_AT_ONCE,
        ),
        (report::DELIVERED, "with a bot", NatsKind::Recent, Pace::ALL_AT_ONCE),
    ];
    for (name, case, kind, pace) in floods {
        let (rate, _) = with_bot(kind, flood, pace, Some((case, figures))).await?;
        figures.add(name, rate);
    }

    let steady = &usual[..usual.len().min(RATE as usize * SECONDS)];
    let (_, heard) = with_bot(NatsKind::SyncAlways, steady, Pace::PerSecond(RATE), None).await?;
    figures.add(report::TO_THE_BOT, p99_ms(heard.iter().filter_map(delay_of_message).collect()));
    Ok(())
}

/// Returns the rate from the first POST to the last delivery, and what the bot heard.
async fn with_bot(
    kind: NatsKind,
    webhooks: &[Bytes],
    pace: Pace,
    metered: Option<(&str, &mut Figures)>,
) -> anyhow::Result<(f64, Vec<(DateTime<Utc>, Bytes)>)> {
    let heard = web::Data::new(Heard::default());
    let data = heard.clone();
    let bot = HttpServer::new(move || App::new().app_data(data.clone()).default_service(web::to(hear)));
    let bot = bot.workers(1).disable_signals().bind("127.0.0.1:0")?;
    let (url, bot) = (format!("http://{}/", bot.addrs()[0]), bot.run());
    let handle = bot.handle();
    tokio::spawn(bot);

    let stack = migrated_stack(kind).await?;
    stack.json(&["destinations", "add", "bot", &url]).await?;
    let (gateway, processor) = (stack.service(Role::Gateway).await?, stack.service(Role::Processor).await?);
    let meter = Meter::start(&stack, &gateway, &processor)?;
    let sent: Sent = load::send(gateway.port, webhooks, pace).await?;
    all_acked(&stack).await?;
    let database = stack.client().await?;
    let emptying = async {
        while database.query_opt("select from bustia.outbox order by id desc limit 1", &[]).await?.is_some() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        anyhow::Ok(())
    };
    tokio::time::timeout(Duration::from_secs(600), emptying).await??;
    let rate = sent.rate();
    if let Some((case, figures)) = metered {
        meter.stop(case, webhooks.len(), figures)?;
        let events = heard.lock().unwrap().len();
        figures.add("events for each 100 webhooks", 100.0 * events as f64 / webhooks.len() as f64);
    }
    handle.stop(false).await;

    let heard = std::mem::take(&mut *heard.lock().unwrap());
    anyhow::ensure!(heard.len() >= webhooks.len() / 2, "the bot heard only {} events", heard.len());
    Ok((rate, heard))
}

async fn hear(heard: web::Data<Heard>, body: Bytes) -> HttpResponse {
    heard.lock().unwrap().push((Utc::now(), Bytes::copy_from_slice(&body)));
    HttpResponse::NoContent().finish()
}

fn delay_of_message((heard_at, body): &(DateTime<Utc>, Bytes)) -> Option<Duration> {
    let event = serde_json::from_slice::<serde_json::Value>(body)
        .ok()
        .filter(|event| event["type"] == "message.received")?;
    let received_at: DateTime<Utc> = event["data"]["message"]["received_at"].as_str()?.parse().ok()?;
    (*heard_at - received_at).to_std().ok()
}
