use std::collections::HashSet;

use bustia_devkit::meta::Meta;
use bustia_devkit::stack::nats::NatsKind;
use bustia_devkit::stack::proxy::{Link, Proxy};
use bytes::Bytes;

use crate::system::*;

/// A slow link makes the gateway batch, however quick this machine's disk is.
async fn behind_slow_link(kind: NatsKind) -> anyhow::Result<(System, Proxy)> {
    let mut stack = Stack::start_on(kind).await?;
    let link = Proxy::to(stack.nats.ports[0]).await?;
    link.set(Link::Up(std::time::Duration::from_millis(4)));
    let url = stack.nats.url_at(link.port);
    stack.set("NATS_URL", url);
    Ok((System::on(stack).await?, link))
}

fn crowd(numbers: std::ops::Range<u32>) -> Vec<Bytes> {
    numbers.map(|number| webhook([&customer(number).text("a", T, &format!("words of {number}."))])).collect()
}

/// Each message of the stream, and whether it came in a batch.
async fn stored(stack: &Stack) -> anyhow::Result<Vec<(Bytes, bool)>> {
    let (stream, mut all) = (stack.stream().await?, Vec::new());
    for sequence in 1..=stream.cached_info().state.last_sequence {
        let message = stream.get_raw_message(sequence).await?;
        assert!(
            message.headers.get("Nats-Msg-Id").is_some()
                && message.headers.get("X-Hub-Signature-256").is_some()
        );
        all.push((message.payload, message.headers.get("Nats-Batch-Id").is_some()));
    }
    Ok(all)
}

#[tokio::test]
async fn under_pressure_each_webhook_is_still_its_own_message_once_and_can_be_erased() -> Outcome {
    let (system, _link) = behind_slow_link(NatsKind::SyncAlways).await?;
    // Duplicates of these, which this gateway has not seen, refuse whole batches.
    let other = system.service(Role::Gateway).await?;
    Meta::to([&other]).deliver_all(crowd(300..310)).await?;
    let sent = crowd(0..400);
    assert_eq!(system.meta.deliver_all(sent.iter().chain(&sent[..50]).cloned()).await?, 0);

    let stored = stored(&system).await?;
    assert_eq!(stored.len(), sent.len());
    assert_eq!(stored.iter().map(|(body, _)| body).collect::<HashSet<_>>(), sent.iter().collect());
    let (batched, _) = stored.iter().find(|(_, is_batched)| *is_batched).expect("nothing was batched");
    let number = sent.iter().position(|body| body == batched).unwrap();

    system.drained().await?;
    let is_on_disk = || {
        let words = format!("words of {number}.");
        files_under(&system.dir.join("nats-0"))
            .iter()
            .any(|file| String::from_utf8_lossy(file).contains(&words))
    };
    assert!(is_on_disk());
    system.json(&["erase", "--phone", &format!("346{number:08}"), "--yes"]).await?;
    wait::holds("no copy is left", async || Ok(!is_on_disk())).await
}

#[tokio::test]
async fn a_stream_without_it_is_never_batched_and_says_how_to_get_it() -> Outcome {
    let (system, _link) = behind_slow_link(NatsKind::SyncAlways).await?;
    assert_eq!(system.json(&["stream", "--group-commit", "false"]).await?["group_commit"], "off");
    system.meta.deliver_all(crowd(0..200)).await?;
    assert!(stored(&system).await?.iter().all(|(_, is_batched)| !is_batched));
    assert!(system.run(&["status"]).await?.stdout.contains("stream --group-commit true"));
    assert_eq!(system.json(&["stream", "--group-commit", "true"]).await?["group_commit"], "on");
    Ok(())
}

#[tokio::test]
async fn a_batch_that_was_answered_survives_a_power_cut() -> Outcome {
    if !has_root_for("a power cut")? {
        return Ok(());
    }
    let (mut system, _link) = behind_slow_link(NatsKind::OnOwnDisk).await?;
    system.processor.end(Signal::SIGTERM).await?;
    system.meta.deliver_all(crowd(0..400)).await?;
    system.nats.cut_power(std::time::Duration::from_millis(100)).await?;

    let stored = stored(&system).await?;
    assert_eq!(stored.len(), 400);
    assert!(stored.iter().any(|(_, is_batched)| *is_batched));
    Ok(())
}
