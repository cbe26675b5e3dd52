use async_nats::jetstream::consumer::PullConsumer;
use bustia_devkit::meta::Meta;
use bustia_devkit::stack::nats::NatsKind;
use futures_util::StreamExt;

use crate::system::*;

async fn small_stream() -> anyhow::Result<Stack> {
    let mut stack = Stack::start().await?;
    stack.set("BUSTIA_STREAM_MAX_BYTES", "1MB");
    Ok(stack)
}

fn message(key: usize) -> bytes::Bytes {
    webhook([&customer(1).text(&key.to_string(), T, &"word ".repeat(400))])
}

#[tokio::test]
async fn a_small_stream_never_refuses_while_the_processor_keeps_up() -> Outcome {
    let system = System::on(small_stream().await?).await?;
    // Eight times what the stream holds.
    for round in 0..150 {
        assert_eq!(system.meta.deliver_all((round * 20..(round + 1) * 20).map(message)).await?, 0);
        system.drained().await?;
    }
    assert_eq!(system.sql("select count(*) from bustia.messages").await?, "3000");
    assert!(text(&system.json(&["replay"]).await?["warning"]).contains("before the stream"));
    Ok(())
}

#[tokio::test]
async fn a_full_stream_refuses_raises_the_alarm_and_drops_nothing_unprocessed() -> Outcome {
    let stack = small_stream().await?;
    let gateway = stack.service(Role::Gateway).await?;
    let (meta, mut accepted) = (Meta::to([&gateway]), 0);
    while meta.post(message(accepted)).await? == 200 {
        accepted += 1;
        assert!(accepted < 1000, "the limit does not hold");
    }
    assert!(stack.run(&["status"]).await?.stdout.contains("ALARM stream_limits"));

    let _processor = stack.service(Role::Processor).await?;
    meta.deliver(message(accepted)).await?;
    stack.shows("select count(*) from bustia.messages", &(accepted + 1).to_string()).await
}

#[tokio::test]
async fn the_gateway_stops_short_of_the_streams_limit() -> Outcome {
    let stack = small_stream().await?;
    let gateway = stack.service(Role::Gateway).await?;
    let meta = Meta::to([&gateway]);
    meta.deliver(" ".repeat(960_000).into()).await?;

    // A duplicate takes no room, so NATS itself would never refuse this.
    wait::holds("a 503", async || Ok(meta.post(message(1)).await? == 503)).await?;
    gateway.logs("the stream is full").await?;
    stack.json(&["stream", "--max-bytes", "2MB"]).await?;
    meta.deliver(message(2)).await.map(drop)
}

#[tokio::test]
async fn trimming_keeps_a_delivery_that_awaits_its_ack() -> Outcome {
    let mut system = System::on(small_stream().await?).await?;
    let listener = system.listener(&["lead.created"]).await?;
    system.meta.deliver_all((0..200).map(message)).await?;
    system.drained().await?;
    system.processor.end(Signal::SIGTERM).await?;

    // Taken and never acked, as by a processor that is killed.
    system.meta.send(&[customer(2).text("a", T, "in flight")]).await?;
    let consumer: PullConsumer =
        system.stream().await?.get_consumer("processor").await.map_err(anyhow::Error::from_boxed)?;
    assert_eq!(consumer.batch().max_messages(1).messages().await?.count().await, 1);
    system.meta.deliver_all((200..320).map(message)).await?;

    system.processor.resume().await?;
    system.processor.logs("trimming").await?;
    system.drained().await?;
    assert_eq!(system.event_types(&listener).await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_change_of_limits_between_two_restarts_is_not_taken_for_a_new_stream() -> Outcome {
    let mut system = System::start().await?;
    for age in ["7d", "8d"] {
        system.hear(&[customer(1).text(age, T, "hello")]).await?;
        system.json(&["stream", "--max-age", age]).await?;
        system.processor.end(Signal::SIGTERM).await?;
        system.nats.servers[0].end(Signal::SIGINT).await?;
        system.nats.resume().await?;
        system.processor.resume().await?;
    }
    assert_eq!(system.sql("select applied from bustia.stream_progress").await?, "{[1,3)}");
    Ok(())
}

#[tokio::test]
async fn limits_change_by_command_and_never_at_start_up() -> Outcome {
    let mut system = System::start().await?;
    let changed = system.json(&["stream", "--max-age", "7d", "--max-bytes", "10MB"]).await?;
    assert_eq!((&changed["max_age_seconds"], &changed["max_bytes"]), (&json!(7 * DAY), &json!(10_000_000)));
    system.processor.end(Signal::SIGTERM).await?;
    let gateway = system.service(Role::Gateway).await?;
    assert_eq!(system.json(&["stream"]).await?, changed);

    Meta::to([&gateway]).deliver_all((0..500).map(message)).await?;
    for (flags, advice) in
        [(["--max-bytes", "1MB"], "not processed yet"), (["--replicas", "3"], "not a cluster")]
    {
        let refused = system.run(&[&["stream"], &flags[..]].concat()).await?;
        assert!(refused.code == Some(1) && refused.stderr.contains(advice), "{refused:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_limit_that_deletes_history_can_be_previewed_and_a_terminal_is_asked() -> Outcome {
    let system = System::start().await?;
    system.meta.deliver_all((0..600).map(message)).await?;
    system.drained().await?;
    let held = async || anyhow::Ok(system.stream().await?.cached_info().state.messages);
    let preview = system.json(&["stream", "--max-bytes", "1MB", "--dry-run"]).await?;
    let on_a_terminal = async |answer| {
        let script =
            format!("echo {answer} | script -qc 'bustia-processor stream --max-bytes 1MB' /dev/null");
        crate::recipes::shell(&system, &script, &[]).await
    };
    assert!(on_a_terminal("no").await?.contains("can then never be replayed"));
    assert_eq!(held().await?, 600);

    on_a_terminal("delete").await?;
    system.processor.logs("trimming").await?;
    assert!((600 - held().await?).abs_diff(preview["would_delete"]["webhooks"].as_u64().unwrap()) <= 3);
    Ok(())
}

#[tokio::test]
async fn a_backlog_of_large_webhooks_is_drained_from_a_cluster() -> Outcome {
    let stack = Stack::start_on(NatsKind::Cluster).await?;
    let gateway = stack.service(Role::Gateway).await?;
    let large = |number| {
        let body = webhook([&customer(number).text("a", T, "hello")]);
        [&body[..], &vec![b'\n'; 2_500_000]].concat().into()
    };
    Meta::to([&gateway]).deliver_all((0..6).map(large)).await?;

    let processor = stack.service(Role::Processor).await?;
    stack.shows("select count(*) from bustia.messages", "6").await?;
    assert!(!processor.log().contains("MaxBytes"), "{}", processor.log());
    Ok(())
}
