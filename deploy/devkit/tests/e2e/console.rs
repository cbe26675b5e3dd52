use fantoccini::Locator;

use crate::browser::Browser;
use crate::system::*;

const SCRIPT: &str = "<script>window.wasRun = true</script>";

#[tokio::test]
async fn an_operator_signs_in_sees_a_wrong_secret_come_and_go_and_looks_up_a_lead() -> Outcome {
    let system = System::start().await?;
    let (console, browser) = tokio::try_join!(system.service(Role::Serve), Browser::start(&system))?;

    browser.client.goto(&console.url("/")).await?;
    browser.submit("#token", "a guess").await?;
    browser.shows("#hint", "not the token").await?;
    browser.review("login").await?;
    browser.submit("#token", API_TOKEN).await?;
    browser.shows("#verdict.waiting", "first webhook").await?;
    let cookie = browser.client.get_named_cookie("bustia_session").await?;
    assert!(cookie.http_only() == Some(true) && cookie.same_site().is_some_and(|rule| rule.is_strict()));
    browser.review("empty").await?;

    let person = Person::phone("34612345678").with_user_id("ES.77").named(SCRIPT);
    let hello = person.text("a", now() - 60, SCRIPT);
    for _ in 0..3 {
        system.meta.with_secret("reset in the dashboard").post(webhook([&hello])).await?;
    }
    browser.shows("#verdict.alarmed", "the app secret is wrong").await?;
    browser.review("alarmed").await?;

    let paused = json!({"event": "PAUSED", "message_template_name": "spring_offer", "reason": "Low quality"});
    let conversation = [
        hello.clone(),
        person.echo("b", now() - 50, "We open at nine."),
        person.status("b", now() - 48, "read"),
        person.text("c", now() - 40, "Thanks, see you at nien"),
        person.edit("d", now() - 30, &person.wamid("c"), "Thanks, see you at nine"),
        person.status("e", now() - 20, "failed"),
        person.text("f", now() - 15, "Sent by mistake"),
        person.message("g", now() - 10, "revoke", json!({"original_message_id": person.wamid("f")})),
        Item::notice("message_template_status_update", paused),
    ];
    system.hear(&conversation).await?;
    browser.shows("#verdict.warning", "Webhooks are being stored").await?;
    browser.shows("#live", "spring_offer").await?;
    browser.review("healthy").await?;

    browser.client.goto(&console.url("/lookup")).await?;
    browser.review("lookup-empty").await?;
    browser.submit("#q", "612 34 56 78").await?;
    browser.shows("#lead", SCRIPT).await?;
    for expected in [SCRIPT, "Before the edit: Thanks, see you at nien", "131047"] {
        browser.shows(".timeline", expected).await?;
    }
    assert_eq!(
        browser.evaluate("[window.wasRun ?? false, document.scripts.length]").await?,
        json!([false, 1])
    );
    browser.review("lookup").await?;

    browser.client.find(Locator::Css(".timeline li:last-child .links a")).await?.click().await?;
    browser.shows("pre", SCRIPT).await?;
    browser.review("raw").await?;

    for (path, name) in [("/notices", "notices"), ("/no/such/page", "not-found")] {
        browser.client.goto(&console.url(path)).await?;
        browser.review(name).await?;
    }
    browser.client.goto(&console.url("/dead-letters")).await?;
    browser.review("dead-letters-empty").await?;
    system.hear(&[hello.without("id")]).await?;
    browser.client.refresh().await?;
    browser.shows("main", "bustia-processor dead-letters retry 1").await?;
    browser.review("dead-letters").await?;

    browser.client.find(Locator::Css("header button")).await?.click().await?;
    browser.shows("#hint", "BUSTIA_API_TOKEN").await?;
    // A copy of the cookie is no good either, even at another `serve`.
    let other = system.service(Role::Serve).await?;
    let with_copy = bustia_devkit::http()
        .get(other.url("/"))
        .header("cookie", format!("bustia_session={}", cookie.value()));
    assert_eq!(with_copy.send().await?.status(), 401);
    Ok(browser.client.clone().close().await?)
}

#[tokio::test]
async fn the_overview_says_what_is_down() -> Outcome {
    let mut system = System::start().await?;
    let console = Api::start(&system).await?;
    system.postgres.stop().await?;
    assert!(
        console.fetch("/").await?.error_for_status()?.text().await?.contains("PostgreSQL is unreachable")
    );
    system.nats.servers[0].end(Signal::SIGINT).await?;
    assert!(console.fetch("/").await?.error_for_status()?.text().await?.contains("NATS is unreachable"));
    Ok(())
}

#[tokio::test]
async fn a_refresh_touches_only_what_changed_and_a_stale_page_looks_stale() -> Outcome {
    let mut stack = Stack::start().await?;
    let _graph = bustia_devkit::graph::Graph::serve(&mut stack)?;
    stack.set("WHATSAPP_APP_ID", bustia_devkit::graph::APP_ID);
    stack.set("BUSTIA_ARCHIVE", "archive");
    let system = System::on(stack).await?;
    let (mut console, browser) = tokio::try_join!(system.service(Role::Serve), Browser::start(&system))?;
    let _bot = system.listener(&[]).await?;
    system.hear(&[customer(1).text("a", now(), "hello")]).await?;
    let reply = bustia_devkit::caller::to("+34600000001", bustia_devkit::caller::text("hi"));
    bustia_devkit::caller::Caller::of(&console).send("key", &reply).await?;
    browser.client.goto(&console.url("/")).await?;
    browser.submit("#token", API_TOKEN).await?;
    for (card, expected) in [
        ("#verdict", "not sending"),
        ("#sends", "accepted"),
        ("#destinations", "up"),
        ("#archive", "1 webhook in"),
        ("#meta-check", "fault"),
    ] {
        browser.shows(card, expected).await?;
    }
    browser.review("everything").await?;

    let mark = "window.alertBefore = document.querySelector('#verdict h1').firstChild, getSelection().selectAllChildren(document.querySelector('#secrets h2')), 0";
    browser.evaluate(mark).await?;
    system.hear(&[customer(2).text("a", now(), "hello")]).await?;
    browser.shows("#path", "2 accepted").await?;
    let kept = "[getSelection().toString(), window.alertBefore === document.querySelector('#verdict h1').firstChild]";
    assert_eq!(browser.evaluate(kept).await?, json!(["App secrets", true]));

    console.end(Signal::SIGKILL).await?;
    browser.shows("#stale", "out of date").await?;
    browser.review("stale").await?;
    let looks = "[getComputedStyle(stale).position, getComputedStyle(live).filter, document.title]";
    assert_eq!(browser.evaluate(looks).await?, json!(["sticky", "grayscale(1)", "Out of date · Bustia"]));
    Ok(browser.client.clone().close().await?)
}

#[tokio::test]
async fn someone_with_a_named_token_is_told_that_the_database_is_down_and_sees_it_return() -> Outcome {
    let mut system = System::start().await?;
    let (console, browser) = tokio::try_join!(system.service(Role::Serve), Browser::start(&system))?;
    system.hear(&[customer(1).text("a", now(), "hello")]).await?;
    let token = system.json(&["tokens", "add", "desk", "--scopes", "console"]).await?;
    browser.client.goto(&console.url("/")).await?;
    browser.submit("#token", text(&token["token"])).await?;
    browser.shows("#verdict.well", "Everything is working").await?;

    system.postgres.stop().await?;
    browser.shows("#verdict", "PostgreSQL is unreachable").await?;
    browser.client.refresh().await?;
    browser.shows("#verdict", "PostgreSQL is unreachable").await?;
    system.postgres.resume().await?;
    browser.shows("#verdict.well", "Everything is working").await
}
