//! What the console's pages say. `console.rs` drives them in a browser.

use crate::testing::*;

async fn start() -> anyhow::Result<(System, Api)> {
    let system = System::start().await?;
    let console = Api::start(&system).await?;
    Ok((system, console))
}

/// The page's text, with a space for each tag.
async fn page(console: &Api, path: &str) -> anyhow::Result<String> {
    let html = console.fetch(path).await?.text().await?;
    Ok(html
        .split('<')
        .filter_map(|piece| piece.split_once('>'))
        .flat_map(|(_, text)| text.split_whitespace())
        .collect::<Vec<_>>()
        .join(" "))
}

async fn look_up(console: &Api, typed: &str) -> anyhow::Result<String> {
    page(console, &format!("/lookup?q={}", escaped(typed))).await
}

#[track_caller]
fn says(page: &str, expected: &[&str]) {
    assert!(expected.iter().all(|text| page.contains(text)), "{expected:?} in: {page}");
}

#[tokio::test]
async fn a_full_number_means_itself_and_any_ambiguity_gives_the_chooser() -> Outcome {
    let (system, console) = start().await?;
    system.hear(&[Person::phone("5533987001122").named("In Brazil").text("a", T, "olá")]).await?;
    says(&look_up(&console, "+33 9 87 00 11 22").await?, &["Nothing found", "backlog"]);
    system.hear(&[Person::phone("33987001122").named("In France").text("a", T, "salut")]).await?;
    says(&look_up(&console, "33987001122").await?, &["could be any of these", "In Brazil", "In France"]);
    assert!(!look_up(&console, "+33 9 87 00 11 22").await?.contains("In Brazil"));

    let people = [
        ("5491155550000", "011 15 5555-0000"),
        ("79123456789", "8 (912) 345-67-89"),
        ("34600000001", "crm-1"),
        ("34600000002", "phone:34600000002"),
    ];
    system
        .hear(&people.map(|(phone, _)| Person::phone(phone).text("a", T, &format!("from {phone}"))))
        .await?;
    system.sql("update bustia.leads set external_id = 'crm-1' where phone = '34600000001'").await?;
    for (phone, typed) in people {
        says(&look_up(&console, typed).await?, &[&format!("from {phone}")]);
    }
    assert!(!look_up(&console, "what is this").await?.contains("backlog"));
    Ok(())
}

#[tokio::test]
async fn all_that_is_held_on_someone_with_no_lead_is_shown() -> Outcome {
    let (system, console) = start().await?;
    let in_group =
        customer(2).status("g", T, "read").with("recipient_type", "group").with("recipient_id", "group-1");
    let theirs = [
        customer(1).status("a", T, "delivered"),
        customer(1).preference(T + 1, "stop"),
        customer(1).text("b", T + 2, "refused").without("id"),
        Item { contact: None, ..in_group.with("recipient_participant_id", "34600000001") },
    ];
    system.hear(&theirs).await?;
    for typed in ["600 00 00 01", &customer(1).wamid("a")] {
        let found = look_up(&console, typed).await?;
        says(&found, &["+34600000001", "no marketing", "Dead letter 1", "a message in a group", "Delivered"]);
        assert!(!found.contains("never written"));
    }
    Ok(())
}

#[tokio::test]
async fn a_timeline_folds_changes_and_explains_failures_windows_and_merges() -> Outcome {
    let (system, console) = start().await?;
    let (by_phone, both) = (customer(1), customer(1).with_user_id("ES.1"));
    let errors = json!([{"code": 131_053, "title": "Media upload error", "error_data": {"details": "The file is too large"}}]);
    system.hear(&[Person::user("ES.1").text("a", now() - 9, "by id")]).await?;
    system.hear(&[by_phone.text("b", now() - 8, "frist"), by_phone.status("out", now() - 7, "sent")]).await?;
    let revoke =
        |key, target: &str| both.message(key, now(), "revoke", json!({"original_message_id": target}));
    let later = [
        both.edit("c", now(), &by_phone.wamid("b"), "corrected"),
        both.text("f", now() - 1, "regretted"),
        revoke("d", &both.wamid("f")),
        revoke("e", "wamid.unknown"),
        by_phone.status("out", now(), "failed").with("errors", errors),
    ];
    system.hear(&later).await?;

    let found = look_up(&console, "ES.1").await?;
    assert!(found.contains("Its sender deleted it") && !found.contains("regretted"));
    assert_eq!(
        [found.matches("corrected").count(), found.matches("This deletes an earlier message").count()],
        [1, 1]
    );
    says(
        &found,
        &[
            "Deleted by the sender",
            "The file is too large",
            "on number 100200300400500",
            "Meta named +34600000001 and ES.1 together",
        ],
    );
    for (status, other) in [("sent", "failed"), ("failed", "sent")] {
        let raw = page(&console, &format!("/raw?wamid={}&status={status}", escaped(&by_phone.wamid("out"))))
            .await?;
        assert!(
            raw.contains(&format!("&quot;{status}&quot;")) && !raw.contains(&format!("&quot;{other}&quot;")),
            "{raw}"
        );
    }
    let (_, undo) = found.split_once("To undo it: bustia-processor ").unwrap();
    system.json(&undo.split(' ').take(4).collect::<Vec<_>>()).await.map(drop)
}

#[tokio::test]
async fn dead_letters_are_counted_and_paged_both_ways_and_a_bad_address_gets_a_page() -> Outcome {
    let (system, console) = start().await?;
    system
        .meta
        .deliver(packed(&Vec::from_iter(
            (0..45).map(|n| customer(1).text("a", T, &n.to_string()).without("id")),
        )))
        .await?;
    system.drained().await?;
    says(&page(&console, "/dead-letters").await?, &["1 to 20 of 45", "dead-letters discard 45"]);
    let middle = console.fetch("/dead-letters?from=25").await?.text().await?;
    says(&middle, &["21 to 40 of 45", r#"from=45">Newer"#, r#"from=5">Older"#]);

    for (path, status) in
        [("/nowhere", 404), ("/raw", 400), ("/dead-letters?from=x", 400), ("/lookup?q=1&before=x", 400)]
    {
        let response = console.fetch(path).await?;
        assert_eq!(
            (response.status().as_u16(), response.headers()["content-type"].to_str()?),
            (status, "text/html; charset=utf-8")
        );
    }
    assert_eq!(console.get("/v1/nowhere").await?.1["status"], 404);
    Ok(())
}
