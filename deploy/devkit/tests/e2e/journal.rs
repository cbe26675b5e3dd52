//! The journal: what it keeps, what it lets go of, and what happens when it cannot be had.

use std::io::Read;
use std::path::Path;

use async_nats::jetstream::stream::Config;
use bustia_devkit::stack::nats::NatsKind;
use futures_util::TryStreamExt;

use crate::archive::{archived, archiving};
use crate::recipes::{recipe, shell};
use crate::site::Site;
use crate::system::*;

const JOURNAL: &str = "WHATSAPP~JOURNAL";
const ARCHIVE: (&str, &str) = ("BUSTIA_ARCHIVE", "archive");

/// Whether any file holds the words, plainly or in gzip at any offset.
fn holds(dir: &Path, words: &str) -> bool {
    let has = |bytes: &[u8]| bytes.windows(words.len()).any(|window| window == words.as_bytes());
    let has_packed = |file: &[u8]| {
        file.windows(3).enumerate().filter(|(_, start)| *start == [0x1f, 0x8b, 8]).any(|(at, _)| {
            let mut unpacked = Vec::new();
            flate2::read::GzDecoder::new(&file[at..]).read_to_end(&mut unpacked).ok();
            has(&unpacked)
        })
    };
    files_under(dir).iter().any(|file| has(file) || has_packed(file))
}

async fn journal_is_archived(stack: &Stack) -> Outcome {
    let copied = "select archive.copied_at > entry_at and not exists (table bustia.facts) from bustia.archive, bustia.journal";
    stack.shows(copied, "t").await
}

#[tokio::test]
async fn each_erasure_takes_its_words_off_the_disk_of_the_journal_and_a_restore_of_nats_does_not_undo_that()
-> Outcome {
    for kind in [NatsKind::Installed, NatsKind::Recent] {
        let mut stack = Stack::start_on(kind).await?;
        stack.set(ARCHIVE.0, ARCHIVE.1);
        let mut system = System::on(stack).await?;
        let places = ["nats-0/jetstream", "archive"].map(|place| system.dir.join(place));
        system
            .hear(&[
                customer(1).named("First name").text("a", T, "hi"),
                customer(2).named("Second name").text("a", T, "hi"),
            ])
            .await?;
        journal_is_archived(&system).await?;
        system.nats.back_up().await?;

        for (phone, name) in [("+34600000001", "First name"), ("+34600000002", "Second name")] {
            assert!(holds(&places[0].join("$G/streams").join(JOURNAL), name));
            wait::until("the erasure", async || system.json(&["erase", "--phone", phone, "--yes"]).await)
                .await?;
            assert!(!places.iter().any(|place| holds(place, name)), "{name}");
        }
        system.nats.restore().await?;
        wait::holds("the words to go again", async || Ok(!places.iter().any(|place| holds(place, " name"))))
            .await?;
    }
    Ok(())
}

#[tokio::test]
async fn retention_reaches_the_journal_and_is_no_loss_to_a_rebuild() -> Outcome {
    let mut system = System::start().await?;
    let api = Api::start(&system).await?;
    system
        .hear(&[customer(1).named("Kept").text("a", T, "hello"), customer(2).preference(T, "stop")])
        .await?;
    let content = bustia_devkit::caller::text("old words");
    let recorded = json!({"wamid": "wamid.old", "recipient": "+34600000001", "content": content, "sent_at": "2026-06-01T00:00:00Z"});
    assert_eq!(api.post("/v1/messages", recorded).await?.0, 201);

    system.processor.end(Signal::SIGTERM).await?;
    system.sql("update bustia.installation set horizon = now()").await?;
    system.set("BUSTIA_RETENTION", "1d");
    let mut processor = system.service(Role::Processor).await?;
    system.shows("select swept_to is not null from bustia.installation", "t").await?;
    assert!(!holds(&system.dir.join("nats-0"), "old words"));

    processor.end(Signal::SIGTERM).await?;
    let rebuilt = system.another_database("rebuilt").await?;
    system.json(&["take-over", "--yes", "--database-url", &rebuilt]).await?;
    let people = "select (select name from bustia.leads), count(*) from bustia.identities where profile -> 'opt_out' is not null";
    assert_eq!(system.sql_on(&rebuilt, people).await?, "Kept|1");
    Ok(())
}

#[tokio::test]
async fn with_only_the_archive_left_everything_comes_back() -> Outcome {
    let mut site = Site::start(&[ARCHIVE]).await?;
    archived(&site).await?;
    site.shows(
        "select count(*) from bustia.destinations, bustia.stream_progress where heard <> applied",
        "0",
    )
    .await?;
    journal_is_archived(&site).await?;
    let before = site.all_that_users_see().await?;
    let tables = shell(&site, &recipe("archive.md", "The journal", "sh"), &[]).await?;
    assert!(tables.contains("Set by staff"), "{tables}");

    site.processor.end(Signal::SIGKILL).await?;
    site.nats.lose_everything().await?;
    site.restore("").await?;
    site.is_as_it_was(&site.database_url, &before).await?;
    site.goes_on().await?;
    assert_eq!(site.graph.taken().len(), 1);
    Ok(())
}

#[tokio::test]
async fn when_both_stores_go_back_the_archive_brings_them_forward() -> Outcome {
    let mut site = Site::start(&[ARCHIVE]).await?;
    site.processor.end(Signal::SIGTERM).await?;
    let queued = site.notify(1, "queued").await?;
    let backup = site.backup().await?;
    site.nats.back_up().await?;
    site.processor.resume().await?;
    site.reaches(&queued, "accepted").await?;
    site.work(200).await?;
    archived(&site).await?;
    journal_is_archived(&site).await?;
    let before = site.all_that_users_see().await?;

    site.processor.end(Signal::SIGKILL).await?;
    site.nats.restore().await?;
    site.restore(&backup).await?;
    site.is_as_it_was(&site.database_url, &before).await?;
    site.goes_on().await?;
    assert_eq!(site.taken(3).await?, ["100", "queued", "200"]);
    Ok(())
}

#[tokio::test]
async fn a_restored_database_admits_no_revoked_token_and_no_write_until_it_has_caught_up() -> Outcome {
    let mut system = System::start().await?;
    let (api, token) =
        (Api::start(&system).await?, system.json(&["tokens", "add", "leaked", "--scopes", "read"]).await?);
    let backup = system.backup().await?;
    system.json(&["tokens", "revoke", "leaked"]).await?;
    let with_token = async || {
        let request =
            bustia_devkit::http().get(api.0.url("/v1/conversations")).bearer_auth(text(&token["token"]));
        anyhow::Ok(request.send().await?.status().as_u16())
    };

    system.processor.end(Signal::SIGTERM).await?;
    system.load_dump(&format!("drop schema bustia cascade;\n{backup}"), &system.database_url).await?;
    assert_eq!(with_token().await?, 503);
    assert_eq!(api.post("/v1/leads", json!({"phone": "+34600000001"})).await?.0, 503);
    assert!(system.run(&["tokens", "add", "other", "--scopes", "read"]).await?.stderr.contains("take-over"));

    system.processor.resume().await?;
    assert_eq!(with_token().await?, 401);
    Ok(())
}

#[tokio::test]
async fn while_nats_is_down_the_api_takes_writes_and_they_follow_as_does_an_edit_in_sql() -> Outcome {
    let mut system = System::start().await?;
    let api = Api::start(&system).await?;
    system.nats.servers[0].end(Signal::SIGKILL).await?;
    let (status, lead) = api.post("/v1/leads", json!({"phone": "+34600000001"})).await?;
    assert_eq!(status, 201);

    system.nats.resume().await?;
    system.sql("update bustia.leads set status = 'set in SQL'").await?;
    system.shows("select count(*) from bustia.facts", "0").await?;
    system.restore("").await?;
    assert_eq!(
        system.sql("select id, status from bustia.leads").await?,
        format!("{}|set in SQL", lead["id"])
    );
    Ok(())
}

#[tokio::test]
async fn an_entry_that_cannot_be_read_raises_an_alarm_and_holds_the_sends_from_before() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    sender.shows("select snapshot_at is null from bustia.journal", "f").await?;
    sender.processor.end(Signal::SIGTERM).await?;
    let id = sender.notify(1, "held").await?;
    let backup = sender.backup().await?;
    assert_eq!(sender.api.post(&format!("/v1/sends/{id}/cancel"), Value::Null).await?.0, 200);

    let jetstream = sender.jetstream().await?;
    let journal = jetstream.get_stream(JOURNAL).await?;
    journal.delete_message(journal.cached_info().state.last_sequence).await?;
    jetstream.publish("whatsapp.journal.v1", "rot".into()).await?.await?;
    sender.restore(&backup).await?;
    assert!(sender.raises("journal_damaged").await?.contains("between"));
    sender.reaches(&sender.notify(2, "new").await?, "accepted").await?;
    assert_eq!(sender.taken(1).await?, ["new"]);

    sender.json(&["alarms", "ack", "journal_damaged"]).await?;
    sender.reaches(&id, "accepted").await.map(drop)
}

#[tokio::test]
async fn history_that_is_gone_is_named_by_a_replay_and_stops_a_take_over() -> Outcome {
    let mut system = System::start().await?;
    system.hear(&[1, 2, 3].map(|number| customer(number).text("a", T, "gone"))).await?;
    system.stream().await?.purge().await?;
    system.hear(&[customer(4).text("a", T, "kept")]).await?;
    for (range, code) in
        [(["--since", "1h"], 1), (["--from-seq", "2"], 1), (["--from-seq", "4"], 0), (["--to-seq", "9"], 0)]
    {
        let replayed = system.run(&[&["replay"], &range[..]].concat()).await?;
        assert_eq!(
            (replayed.code, replayed.stdout.contains("3 webhooks received before")),
            (Some(code), code == 1),
            "{replayed:?}"
        );
    }

    system.processor.end(Signal::SIGTERM).await?;
    let empty = system.another_database("empty").await?;
    system.set("DATABASE_URL", &empty);
    let refused = system.run(&["take-over", "--yes"]).await?;
    assert!(refused.code == Some(1) && refused.stdout.contains("3 webhooks received before"), "{refused:?}");
    assert!(system.run(&["status"]).await?.stdout.contains("bustia-processor take-over"));

    system.json(&["take-over", "--yes", "--accept-loss"]).await?;
    let _processor = system.service(Role::Processor).await?;
    assert_eq!(
        system
            .sql_on(&empty, "select count(*), (select count(*) from bustia.messages) from bustia.leads")
            .await?,
        "4|1"
    );
    assert_eq!(system.alarms().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_take_over_that_was_not_told_of_the_archive_takes_nothing_over() -> Outcome {
    let mut system = System::on(archiving().await?).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    archived(&system).await?;
    system.processor.end(Signal::SIGKILL).await?;
    system.nats.lose_everything().await?;
    system.meta.deliver(webhook(&[customer(2).text("b", T, "since the loss")])).await?;
    system.set("BUSTIA_ARCHIVE", "");

    for url in [system.database_url.clone(), system.another_database("empty").await?] {
        system.set("DATABASE_URL", &url);
        let refused = system.run(&["take-over", "--yes"]).await?;
        assert!(refused.code != Some(0) && refused.stderr.contains("BUSTIA_ARCHIVE"), "{refused:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_take_over_makes_no_lead_while_it_cannot_read_the_archives_journal() -> Outcome {
    let mut system = System::on(archiving().await?).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    archived(&system).await?;
    journal_is_archived(&system).await?;
    let leads = "select id from bustia.leads";
    let before = system.sql(leads).await?;
    system.processor.end(Signal::SIGKILL).await?;
    system.nats.lose_everything().await?;
    let empty = system.another_database("empty").await?;
    system.set("DATABASE_URL", &empty);

    let (folder, aside) = (system.dir.join("archive/whatsapp/journal"), system.dir.join("aside"));
    std::fs::rename(&folder, &aside)?;
    // A link to itself fails even for root, whom no permission would stop.
    std::os::unix::fs::symlink(&folder, &folder)?;
    let refused = system.run(&["take-over", "--yes"]).await?;
    assert!(refused.code == Some(1) && refused.stderr.contains("cannot be read"), "{refused:?}");
    assert_eq!(system.sql_on(&empty, leads).await?, "");

    std::fs::remove_file(&folder)?;
    std::fs::rename(&aside, &folder)?;
    system.json(&["take-over", "--yes"]).await?;
    assert_eq!(system.sql_on(&empty, leads).await?, before);
    Ok(())
}

#[tokio::test]
async fn the_journal_uses_the_room_that_it_has_when_nats_will_reserve_no_more() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    system.json(&["erase", "--phone", "+34600000001", "--yes"]).await?;
    let jetstream = system.jetstream().await?;
    let journal = jetstream.get_stream(JOURNAL).await?.cached_info().config.clone();
    jetstream.update_stream(Config { max_bytes: 12 << 20, ..journal }).await?;
    for power in (20..50).rev() {
        let other = Config { name: format!("OTHER{power}"), max_bytes: 1 << power, ..Config::default() };
        jetstream.create_stream(other).await.ok();
    }

    system.hear(&[customer(2).text("a", T, "hello")]).await?;
    system.json(&["erase", "--phone", "+34600000002", "--yes"]).await?;
    assert_eq!(jetstream.get_stream(JOURNAL).await?.cached_info().config.max_bytes, 12 << 20);
    Ok(())
}

#[tokio::test]
async fn an_entry_that_nats_loses_before_it_is_archived_is_made_good_by_a_snapshot() -> Outcome {
    let mut system = System::on(archiving().await?).await?;
    system.shows("select snapshot_at is not null from bustia.journal", "t").await?;
    journal_is_archived(&system).await?;
    system.processor.end(Signal::SIGTERM).await?;
    let taken_at = system.sql("select snapshot_at from bustia.journal").await?;
    for name in ["lost", "kept"] {
        system.json(&["tokens", "add", name, "--scopes", "read"]).await?;
    }
    let journal = system.jetstream().await?.get_stream(JOURNAL).await?;
    journal.delete_message(journal.cached_info().state.last_sequence - 1).await?;

    // The gap must not be forgotten if the first request for a snapshot fails.
    system.sql("alter table bustia.journal add constraint not_now check (not needs_snapshot)").await?;
    system.processor.resume().await?;
    system.processor.logs("not_now").await?;
    system.sql("alter table bustia.journal drop constraint not_now").await?;
    system.shows(&format!("select snapshot_at > '{taken_at}' from bustia.journal"), "t").await
}

#[tokio::test]
async fn a_dead_letter_that_was_retried_since_the_backup_is_stored_again() -> Outcome {
    let mut system = System::start().await?;
    system.sql("alter table bustia.message_rows add constraint polite check (body <> 'rude')").await?;
    system.hear(&[customer(1).text("a", T, "rude")]).await?;
    system.sql("alter table bustia.message_rows drop constraint polite").await?;
    let backup = system.backup().await?;
    system.json(&["dead-letters", "retry", "--all"]).await?;

    system.restore(&backup).await?;
    system
        .shows("select body, (select count(*) from bustia.dead_letters) from bustia.messages", "rude|0")
        .await
}

#[tokio::test]
async fn a_snapshot_of_many_pages_replaces_older_entries_and_every_stream_has_a_limit() -> Outcome {
    let mut system = System::on(archiving().await?).await?;
    let backup = system.backup().await?;
    let rows: String = (0..5000).map(|number| format!("{number},+346{number:08},Name {number}\n")).collect();
    system.json(&["import", &system.file("leads.csv", format!("id,phone,name\n{rows}"))?]).await?;
    system
        .sql("update bustia.leads set status = repeat(md5(id::text), 100) where external_id::int % 2 = 0")
        .await?;
    system.sql("update bustia.journal set needs_snapshot = true").await?;
    system
        .shows("select needs_snapshot, later_bytes, snapshot_at is null from bustia.journal", "f|0|f")
        .await?;
    let (jetstream, before) = (system.jetstream().await?, system.all_that_users_see().await?);
    wait::holds("a purge", async || {
        Ok(jetstream.get_stream(JOURNAL).await?.cached_info().state.first_sequence > 3)
    })
    .await?;

    system.restore(&backup).await?;
    assert!(system.all_that_users_see().await? == before);

    system.meta.with_secret("wrong").post(webhook([&customer(1).text("a", T, "forged")])).await?;
    let streams: Vec<_> = jetstream.streams().try_collect().await?;
    assert!(streams.len() >= 3 && streams.iter().all(|stream| stream.config.max_bytes > 0), "{streams:?}");
    Ok(())
}

#[tokio::test]
async fn a_snapshot_that_is_the_first_entry_does_not_purge_itself() -> Outcome {
    let system = System::start().await?;
    system.shows("select snapshot_at is not null from bustia.journal", "t").await?;
    let journal = async || anyhow::Ok(system.jetstream().await?.get_stream("WHATSAPP~JOURNAL").await?);
    let first = system.sql("select entry_seq from bustia.journal").await?.parse()?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    assert!(journal().await?.cached_info().state.first_sequence <= first);
    Ok(())
}
