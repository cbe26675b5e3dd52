use bustia_devkit::receiver::Receiver;

use crate::system::*;

/// Two processors and a watcher, all reporting to one channel.
async fn watched(settings: &[(&str, &str)]) -> anyhow::Result<(System, Receiver, [Service; 2])> {
    let (mut stack, channel) = (Stack::start().await?, Receiver::start()?);
    stack.set("BUSTIA_ALERT_URL", &channel.url);
    settings.iter().for_each(|(variable, value)| stack.set(variable, value));
    let system = System::on(stack).await?;
    let others = tokio::try_join!(system.service(Role::Processor), system.service(Role::Watch))?;
    Ok((system, channel, others.into()))
}

/// What the channel was told about one alarm: 🔴 for raised, ✅ for cleared.
fn signs(channel: &Receiver, alarm: &str) -> String {
    let posts =
        channel.accepted().into_iter().filter(|post| text(&post["text"]).contains(&format!("[{alarm}]")));
    posts.filter_map(|post| text(&post["text"]).chars().next()).collect()
}

async fn announced(channel: &Receiver, alarm: &str, expected: &str) -> Outcome {
    let compare = async || {
        anyhow::ensure!(signs(channel, alarm) == expected, "{:?}", channel.accepted());
        Ok(())
    };
    wait::until(&format!("{alarm} {expected}"), compare).await
}

#[tokio::test]
async fn a_wrong_secret_raises_its_alarm_everywhere_and_the_right_one_clears_it() -> Outcome {
    let (system, channel, others) = watched(&[]).await?;
    let (body, reset) =
        (webhook([&customer(1).text("a", T, "hello")]), system.meta.with_secret("reset in the dashboard"));
    for _ in 0..5 {
        bustia_devkit::http().post(system.gateway.url("/webhook")).body("a scanner").send().await?;
    }
    reset.post(body.clone()).await?;
    reset.post(body.clone()).await?;
    let gateway = &system.json(&["status"]).await?["nats"]["gateways"][0];
    assert_eq!((&gateway["unsigned"], &gateway["wrong_signature"]), (&json!(5), &json!(2)));

    reset.post(body.clone()).await?;
    let status = system.run(&["status"]).await?;
    assert!(status.code == Some(1) && status.stdout.contains("App settings > Basic"), "{status:?}");
    let watchers = || others.iter().chain([&system.processor]);
    for watcher in watchers() {
        watcher.logs("the app secret is wrong").await?;
        assert_eq!(watcher.metric(r#"bustia_alarm{alarm="wrong_secret"}"#).await?, Some(1.0));
    }
    system.gateway.logs("matched no app secret").await?;
    assert_eq!(system.gateway.ops("/readyz").await?.status(), 200);
    announced(&channel, "wrong_secret", "🔴").await?;

    system.meta.deliver(body).await?;
    for watcher in watchers() {
        watcher.logs("Cleared").await?;
    }
    announced(&channel, "wrong_secret", "🔴✅").await?;
    assert_eq!(system.json(&["status"]).await?["ok"], true);
    Ok(())
}

#[tokio::test]
async fn a_database_outage_and_its_backlog_are_announced_once() -> Outcome {
    let (mut system, channel, _others) = watched(&[("BUSTIA_ALARM_BACKLOG_AGE", "2s")]).await?;
    system.postgres.stop().await?;
    system.meta.send(&[customer(1).text("a", T, "hello")]).await?;
    announced(&channel, "database_down", "🔴").await?;
    announced(&channel, "backlog", "🔴").await?;
    system.postgres.resume().await?;
    announced(&channel, "database_down", "🔴✅").await?;
    announced(&channel, "backlog", "🔴✅").await
}

#[tokio::test]
async fn missing_services_silence_and_the_loss_of_nats_are_announced_once() -> Outcome {
    let (mut system, channel, [second, _watch]) = watched(&[("BUSTIA_ALARM_SILENCE", "1s")]).await?;
    // An announcement that the channel refuses is made again.
    channel.answer_with(500);
    drop(second);
    system.processor.end(Signal::SIGKILL).await?;
    system.gateway.end(Signal::SIGKILL).await?;
    wait::holds("a refused post", async || Ok(!channel.requests().is_empty())).await?;
    channel.answer_with(200);
    for alarm in ["no_processor", "no_gateway", "silence"] {
        announced(&channel, alarm, "🔴").await?;
    }
    system.nats.servers[0].end(Signal::SIGINT).await?;
    announced(&channel, "nats_down", "🔴").await?;
    system.nats.resume().await?;
    system.processor.resume().await?;
    announced(&channel, "nats_down", "🔴✅").await?;
    announced(&channel, "no_processor", "🔴✅").await?;
    assert_eq!(signs(&channel, "no_gateway"), "🔴");
    Ok(())
}

#[tokio::test]
async fn the_heartbeat_waits_until_all_is_well_and_logs_can_be_json() -> Outcome {
    let (mut stack, heartbeat) = (Stack::start().await?, Receiver::start()?);
    stack.set("BUSTIA_HEARTBEAT_URL", &heartbeat.url);
    stack.set("BUSTIA_LOG_FORMAT", "json");
    let processor = stack.service(Role::Processor).await?;
    processor.logs(r#""alarm":"no_gateway""#).await?;
    assert_eq!(heartbeat.requests().len(), 0);
    let _gateway = stack.service(Role::Gateway).await?;
    wait::holds("a heartbeat", async || Ok(!heartbeat.requests().is_empty())).await?;
    assert!(processor.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    Ok(())
}
