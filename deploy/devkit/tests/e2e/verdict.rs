//! "All is well" needs evidence from every stage.

use bustia_devkit::receiver::Receiver;
use bustia_devkit::stack::nats::NatsKind;

use crate::system::*;

fn hello(key: &str) -> bytes::Bytes {
    webhook([&customer(1).text(key, T, "hello")])
}

async fn posted(channel: &Receiver, words: &str) -> Outcome {
    wait::holds(words, async || Ok(json!(channel.accepted()).to_string().contains(words))).await
}

#[tokio::test]
async fn a_gateway_that_refuses_is_named_with_its_error_until_it_accepts() -> Outcome {
    let system = System::start().await?;
    for _ in 0..3 {
        bustia_devkit::http().post(system.gateway.url("/webhook")).body(hello("a")).send().await?;
    }
    let detail = system.raises("gateway_refusing").await?;
    let its_name = format!(":{} refused", system.gateway.id().unwrap());
    assert!(detail.contains(&its_name) && detail.contains("X-Hub-Signature-256"), "{detail}");
    system.meta.deliver(hello("a")).await?;
    assert_eq!(system.alarms().await?, [""; 0]);

    let mut config = system.stream().await?.cached_info().config.clone();
    config.max_message_size = 10;
    system.nats.jetstream().await?.update_stream(config).await?;
    assert_eq!(system.meta.post(hello("b")).await?, 503);
    assert!(system.raises("gateway_refusing").await?.contains("message size exceeds"));
    Ok(())
}

#[tokio::test]
async fn a_read_only_database_is_named_with_no_traffic_at_all() -> Outcome {
    let system = System::start().await?;
    system.configure_postgres("default_transaction_read_only", "on").await?;
    assert!(system.raises("processor_failing").await?.contains("read-only"));
    Ok(())
}

#[tokio::test]
async fn the_alert_goes_out_when_neither_store_can_be_written_and_no_gauge_freezes() -> Outcome {
    let (mut stack, channel) = (Stack::start().await?, Receiver::start()?);
    stack.set("BUSTIA_ALERT_URL", &channel.url);
    let mut system = System::on(stack).await?;
    let gauge_is = async |system: &System, is_known: bool| {
        let look =
            async || Ok(system.processor.metric("bustia_history_age_seconds").await?.is_some() == is_known);
        wait::holds("the gauge", look).await
    };
    gauge_is(&system, true).await?;

    system.nats.servers[0].end(Signal::SIGKILL).await?;
    gauge_is(&system, false).await?;
    assert_eq!(system.processor.metric("bustia_backlog").await?, None);
    wait::holds("readiness", async || {
        Ok(system.processor.ops("/readyz").await?.text().await? == "waiting for: NATS\n")
    })
    .await?;
    system.postgres.stop().await?;
    posted(&channel, "🔴 Bustia (whatsapp) [database_down]").await?;
    system.postgres.resume().await?;
    posted(&channel, "✅ Bustia (whatsapp) [database_down]").await
}

#[tokio::test]
async fn a_restriction_is_critical_until_acknowledged_and_a_paused_template_only_warns() -> Outcome {
    let (mut stack, channel, heartbeat) = (Stack::start().await?, Receiver::start()?, Receiver::start()?);
    let restricted = |days: i64| {
        let info = json!([{"restriction_type": "RESTRICTED_BIZ_INITIATED_MESSAGING", "expiration": now() + days * DAY}]);
        Item::notice("account_update", json!({"event": "ACCOUNT_RESTRICTION", "restriction_info": info}))
    };
    let paused =
        json!({"event": "PAUSED", "message_template_id": 7, "message_template_name": "spring_offer"});
    stack.set("BUSTIA_ALERT_URL", &channel.url);
    let mut system = System::on(stack).await?;
    system.hear(&[restricted(1), Item::notice("message_template_status_update", paused)]).await?;
    assert_eq!(system.alarms().await?, ["account_restricted", "template_paused"]);
    posted(&channel, "🟡 Bustia (whatsapp) [template_paused]").await?;

    system.json(&["alarms", "ack", "account_restricted"]).await?;
    let status = system.run(&["status"]).await?.succeeded()?.stdout;
    assert!(status.contains("WARNING template_paused") && status.contains("spring_offer"), "{status}");
    system.set("BUSTIA_HEARTBEAT_URL", &heartbeat.url);
    let _watch = system.service(Role::Watch).await?;
    wait::holds("a heartbeat", async || Ok(!heartbeat.requests().is_empty())).await?;

    system.hear(&[restricted(3)]).await?;
    system.raises("account_restricted").await.map(drop)
}

#[tokio::test]
async fn a_stream_with_asynchronous_persistence_fails_the_set_up_check() -> Outcome {
    use async_nats::jetstream::stream::{Config, DiscardPolicy, PersistenceMode};
    let stack = Stack::start_on(NatsKind::Recent).await?;
    let (name, subjects) = ("WHATSAPP".into(), vec!["whatsapp.webhooks".into()]);
    let config = Config {
        name,
        subjects,
        discard: DiscardPolicy::New,
        persist_mode: Some(PersistenceMode::Async),
        ..Config::default()
    };
    stack.nats.jetstream().await?.create_stream(config).await?;
    assert!(System::on(stack).await?.raises("setup").await?.contains("persist mode"));
    Ok(())
}

#[tokio::test]
async fn forgeries_only_warn_and_one_wrong_secret_of_two_is_told() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.set("WHATSAPP_APP_SECRET", format!("{},second app", bustia_devkit::stack::APP_SECRET));
    let system = System::on(stack).await?;
    let fails_between_matches = async || {
        for _ in 0..3 {
            system.meta.with_secret("another").post(hello("a")).await?;
            system.meta.deliver(hello("a")).await?;
        }
        system.alarms().await
    };
    assert_eq!(fails_between_matches().await?, ["forged_signatures"]);
    assert!(
        system.raises("forged_signatures").await?.contains(&format!(":{}.", system.gateway.id().unwrap()))
    );
    system.meta.with_secret("second app").deliver(hello("a")).await?;
    assert_eq!(fails_between_matches().await?, ["wrong_secret", "forged_signatures"]);
    Ok(())
}
