use bustia_devkit::meta::scenario::Scenario;

use crate::testing::*;

/// `xmin` changes with any write, even one that leaves the same values.
const ROW_VERSIONS: &str = "select md5(string_agg(version, ' ' order by version)) from (
    select id || ' ' || xmin as version from bustia.leads union all select wamid || xmin from bustia.message_rows
    union all select key || xmin from bustia.identities union all select id || ' ' || xmin from bustia.dead_letter_rows) rows";

async fn with_history() -> anyhow::Result<(System, Scenario)> {
    let (system, scenario) = (System::start().await?, Scenario::new(7, 60));
    system.meta.deliver_all(scenario.webhooks(7, 50)).await?;
    system.drained().await?;
    Ok((system, scenario))
}

#[tokio::test]
async fn a_replay_changes_nothing() -> Outcome {
    let (system, _) = with_history().await?;
    let (listener, before) = (system.listener(&[]).await?, system.sql(ROW_VERSIONS).await?);
    for flags in [&[][..], &["--rewrite"], &["--emit-events"]] {
        let replayed = system.json(&[&["replay"], flags].concat()).await?;
        assert_eq!(replayed["webhooks"], system.stream().await?.cached_info().state.messages);
        assert!(
            replayed["changes"].as_object().unwrap().values().all(|count| count == 0),
            "{flags:?} {replayed}"
        );
    }
    assert_eq!(system.sql(ROW_VERSIONS).await?, before);
    assert_eq!(system.event_types(&listener).await?, [""; 0]);
    assert_eq!(system.stream().await?.cached_info().state.consumer_count, 1);
    Ok(())
}

#[tokio::test]
async fn rewrite_repairs_parsed_columns_and_leaves_what_people_set() -> Outcome {
    let (system, _) = with_history().await?;
    system.sql("update bustia.leads set name = 'Set by staff', status = 'won' where id % 2 = 0 and merged_into is null").await?;
    let facts = system.facts().await?;
    // As a faulty parser would have left them.
    system.sql("update bustia.message_rows set body = 'garbled', type = 'unknown' where type = 'text';
                update bustia.leads set username = 'garbled', revision = revision + 1 where merged_into is null").await?;
    let damaged = system.facts().await?;
    system.json(&["replay"]).await?;
    assert_ne!(system.json(&["replay", "--rewrite", "--dry-run"]).await?["changes"]["updated_messages"], 0);
    assert!(system.facts().await? == damaged);
    system.json(&["replay", "--rewrite"]).await?;
    itertools::assert_equal(system.facts().await?.lines(), facts.lines());
    Ok(())
}

#[tokio::test]
async fn a_range_is_chosen_by_sequence_or_time_and_events_go_only_when_asked() -> Outcome {
    let system = System::start().await?;
    system.hear(&["1", "2", "3", "4", "5"].map(|key| customer(1).text(key, T, key))).await?;
    let listener = system.listener(&["message.received"]).await?;
    let bodies = "select string_agg(body, '' order by body) from bustia.messages";
    system.sql("delete from bustia.message_rows").await?;

    system.json(&["replay", "--from-seq", "2", "--to-seq", "3"]).await?;
    assert_eq!(system.sql(bodies).await?, "23");
    let fifth = system.stream().await?.get_raw_message(5).await?.time.to_rfc3339();
    let early = system.json(&["replay", "--since", "3d", "--until", &fifth]).await?;
    assert!(text(&early["warning"]).contains("before the stream"));
    assert_eq!(system.sql(bodies).await?, "1234");
    system.json(&["replay", "--since", &fifth, "--emit-events"]).await?;
    assert_eq!(system.event_types(&listener).await?, ["message.received"]);
    assert_eq!(listener.events()[0]["data"]["message"]["body"], "5");
    assert_eq!(system.run(&["replay", "--from-seq", "3", "--to-seq", "2"]).await?.code, Some(2));
    Ok(())
}

#[tokio::test]
async fn a_replay_is_aimed_at_a_person_a_field_or_a_number_even_inside_one_body() -> Outcome {
    let system = System::start().await?;
    let (one, two) = (customer(1).with_user_id("ES.11"), customer(2));
    system
        .meta
        .deliver(webhook(&[one.text("a", T, "a"), two.text("b", T, "b"), one.echo("c", T, "c")]))
        .await?;
    system.hear(&[Person::user("ES.11").text("d", T, "d")]).await?;
    let lead = system.sql("select id from bustia.leads where phone = '34600000002'").await?;
    let cases: [(&[&str], _); 7] = [
        (&["--phone", "+34 600 00 00 01"], "acd"),
        (&["--user-id", "ES.11", "--to-seq", "1"], "ac"),
        (&["--lead", &lead], "b"),
        (&["--field", "smb_message_echoes"], "c"),
        (&["--field", "messages", "--user-id", "ES.11"], "ad"),
        (&["--phone-number-id", "100200300400500"], "abcd"),
        (&["--phone-number-id", "1"], ""),
    ];
    for (flags, expected) in cases {
        system.sql("delete from bustia.message_rows").await?;
        system.json(&[&["replay"], flags].concat()).await?;
        assert_eq!(
            system.sql("select string_agg(body, '' order by body) from bustia.messages").await?,
            expected,
            "{flags:?}"
        );
    }
    assert!(system.run(&["replay", "--lead", "7"]).await?.stderr.contains("no lead 7"));
    Ok(())
}

#[tokio::test]
async fn a_dry_run_names_each_row_with_its_columns_before_and_after() -> Outcome {
    let system = System::start().await?;
    let message = customer(1).named("Shop").text("a", T, "hello");
    system.hear(std::slice::from_ref(&message)).await?;
    system.sql("update bustia.message_rows set body = 'garbled'; update bustia.leads set name = 'garbled', revision = revision + 1").await?;

    let lead: i64 = system.sql("select id from bustia.leads").await?.parse()?;
    let rows = json!([
        {"lead": lead, "before": {"name": "garbled"}, "after": {"name": "Shop"}},
        {"wamid": message.wamid(), "before": {"body": "garbled"}, "after": {"body": "hello"}},
    ]);
    assert_eq!(system.json(&["replay", "--rewrite", "--dry-run"]).await?["rows"], rows);
    assert!(
        system
            .run(&["replay", "--rewrite", "--dry-run"])
            .await?
            .stdout
            .contains(r#"body: "garbled" → "hello""#)
    );
    assert_eq!(system.json(&["replay", "--dry-run"]).await?["rows"], json!([]));
    Ok(())
}

#[tokio::test]
async fn a_rewrite_can_tell_of_each_row_that_it_mends() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "hello"), customer(2).text("a", T, "right")]).await?;
    let listener = system.listener(&["message.updated", "message.received"]).await?;
    system.sql("update bustia.message_rows set body = 'he' where body = 'hello'").await?;

    system.json(&["replay", "--rewrite", "--emit-events"]).await?;
    assert_eq!(system.event_types(&listener).await?, ["message.updated"]);
    assert_eq!(bodies(&listener), ["hello"]);
    Ok(())
}
