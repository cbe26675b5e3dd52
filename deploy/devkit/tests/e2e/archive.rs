use std::path::PathBuf;

use bustia_devkit::meta::sign;
use bustia_devkit::stack::{APP_SECRET, s3};

use crate::recipes::{recipe, shell};
use crate::system::*;

const COUNT: &str = "select count(*) from bustia.messages";

pub async fn archiving() -> anyhow::Result<Stack> {
    let mut stack = Stack::start().await?;
    let folder = stack.dir.join("archive").display().to_string();
    stack.set("BUSTIA_ARCHIVE", folder);
    Ok(stack)
}

/// Waits until the archive has all that the stream has had.
pub async fn archived(stack: &Stack) -> Outcome {
    let next = stack.stream().await?.cached_info().state.last_sequence + 1;
    stack.shows("select next_seq from bustia.archive", &next.to_string()).await
}

fn segment(stack: &Stack, number: u32) -> PathBuf {
    stack.dir.join(format!("archive/whatsapp/v1/{number:09}.jsonl.gz"))
}

fn long_message(number: u32) -> bytes::Bytes {
    webhook([&customer(number % 10).text(&number.to_string(), T, &"word ".repeat(4000))])
}

async fn trim_erase_drop_and_rebuild(mut stack: Stack) -> Outcome {
    stack.set("BUSTIA_STREAM_MAX_BYTES", "2MB");
    let mut system = System::on(stack).await?;
    let shared = [customer(3).text("shared", T, "theirs"), customer(4).text("shared", T, "another's")];
    system.meta.deliver(packed(&shared)).await?;
    system.meta.deliver_all((0..300).map(long_message)).await?;
    system.drained().await?;
    assert!(system.stream().await?.cached_info().state.first_sequence > 200);

    assert_ne!(system.json(&["erase", "--phone", "+34600000003", "--yes"]).await?["archive"], 0);
    let facts = system.facts().await?;
    system.restore("").await?;
    system.shows(COUNT, "271").await?;
    assert!(system.facts().await? == facts);
    // So small a stream was full now and then, which takes a while to be forgotten.
    assert!(system.alarms().await?.iter().all(|alarm| alarm == "gateway_refusing"));

    let raw = Api::start(&system)
        .await?
        .fetch(&format!("/raw?wamid={}", escaped(shared[1].wamid())))
        .await?
        .text()
        .await?;
    assert!(raw.contains("another") && !raw.contains("34600000003"), "{raw}");
    Ok(())
}

#[tokio::test]
async fn all_but_an_erased_person_come_back_from_a_folder() -> Outcome {
    trim_erase_drop_and_rebuild(archiving().await?).await
}

#[tokio::test]
#[ignore = "it needs SeaweedFS: deploy/test-production runs it"]
async fn all_but_an_erased_person_come_back_from_s3() -> Outcome {
    let mut stack = Stack::start().await?;
    let _server = stack.s3(&["Read", "Write", "List"]).await?;
    stack.set("BUSTIA_ARCHIVE", format!("s3://{}/history", s3::BUCKET));
    trim_erase_drop_and_rebuild(stack).await
}

#[tokio::test]
async fn history_outlives_its_stream_and_standard_tools_read_it() -> Outcome {
    let mut system = System::on(archiving().await?).await?;
    let first = webhook([&customer(1).text("a", T, "first life")]);
    system.meta.deliver(first.clone()).await?;
    archived(&system).await?;
    let bodies = shell(&system, &recipe("archive.md", "Read it with standard tools", "sh"), &[]).await?;
    assert_eq!(bodies.trim_end().as_bytes(), first);
    assert!(shell(&system, "gzip -dc archive/*/v1/*.gz", &[]).await?.contains(&sign(APP_SECRET, &first)));

    system.nats.jetstream().await?.delete_stream("WHATSAPP").await?;
    system.hear(&[customer(1).text("b", T, "second life")]).await?;
    system.sql("delete from bustia.message_rows").await?;
    assert_eq!(system.json(&["replay"]).await?["changes"]["new_messages"], 2);
    system.restore("").await?;
    system.shows(COUNT, "2").await
}

#[tokio::test]
async fn a_damaged_segment_is_named_and_the_rest_is_still_read() -> Outcome {
    let system = System::on(archiving().await?).await?;
    system.meta.deliver_all((0..500).map(long_message)).await?;
    archived(&system).await?;
    system.drained().await?;
    system.stream().await?.purge().await?;
    let whole = std::fs::read(segment(&system, 1))?;
    std::fs::write(segment(&system, 1), &whole[..whole.len() / 2])?;

    let replayed = system.run(&["replay", "--json"]).await?;
    assert_eq!(replayed.code, Some(1));
    assert!(text(&replayed.json()?["damage"][0]).starts_with("000000001.jsonl.gz is damaged"));
    assert_ne!(replayed.json()?["webhooks"], 0);
    assert_eq!(system.run(&["archive", "verify"]).await?.code, Some(1));
    assert!(system.raises("archive_damaged").await?.contains("000000001.jsonl.gz"));
    Ok(())
}

#[tokio::test]
async fn an_archive_that_cannot_be_written_stops_trimming_and_raises_the_alarm() -> Outcome {
    let mut stack = archiving().await?;
    stack.set("BUSTIA_STREAM_MAX_BYTES", "2MB");
    std::fs::create_dir(stack.dir.join("archive"))?;
    std::fs::write(stack.dir.join("archive/whatsapp"), "a file where the folder should be")?;
    let system = System::on(stack).await?;
    system.meta.deliver_all((0..84).map(long_message)).await?;
    system.drained().await?;
    system.sql("update bustia.archive set copied_at = now() - interval '1 minute'").await?;
    system.raises("archive_behind").await?;
    assert_eq!(system.stream().await?.cached_info().state.first_sequence, 1);
    assert!(system.run(&["stream", "--max-bytes", "1MB"]).await?.stderr.contains("not archived yet"));

    std::fs::remove_file(system.dir.join("archive/whatsapp"))?;
    system.processor.logs("trimming").await
}

#[tokio::test]
async fn retention_shortens_the_archive() -> Outcome {
    let system = System::on(archiving().await?).await?;
    system.hear(&[customer(1).text("a", T, "old")]).await?;
    archived(&system).await?;
    system.sql("update bustia.installation set (horizon, swept_to) = (now(), now())").await?;
    system.sql("update bustia.archive set inspected_at = null").await?;
    wait::holds("the segment to go", async || Ok(!segment(&system, 1).exists())).await?;
    system.shows("select webhooks, damage from bustia.archive", "0|{}").await
}
