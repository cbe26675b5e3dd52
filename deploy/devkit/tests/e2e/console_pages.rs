//! What the console's pages say. `console.rs` drives them in a browser.

use crate::system::*;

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

#[track_caller]
fn says(page: &str, expected: &[&str]) {
    assert!(expected.iter().all(|text| page.contains(text)), "{expected:?} in: {page}");
}

#[tokio::test]
async fn the_overview_counts_by_metas_time_and_keeps_a_restriction_in_sight() -> Outcome {
    let (system, console) = start().await?;
    let info = json!([{"restriction_type": "RESTRICTED_BIZ_INITIATED_MESSAGING", "expiration": now() + DAY}]);
    system
        .hear(&[Item::notice(
            "account_update",
            json!({"event": "ACCOUNT_RESTRICTION", "restriction_info": info}),
        )])
        .await?;
    system.json(&["alarms", "ack", "account_restricted"]).await?;
    let routine = (0..9).map(|id| {
        Item::notice(
            "message_template_status_update",
            json!({"event": "APPROVED", "message_template_id": id}),
        )
    });
    let failures = (0..7).map(|n| {
        customer(9)
            .status(&n.to_string(), now(), "failed")
            .with("errors", json!([{"code": 900 + n, "title": "Odd"}]))
    });
    let inbound =
        [(1, 0), (2, 3 * 3600), (3, 3 * DAY)].map(|(n, age)| customer(n).text("a", now() - age, "hello"));
    system.hear(&routine.chain(failures).chain(inbound).collect::<Vec<_>>()).await?;
    bustia_devkit::http().post(system.gateway.url("/webhook")).body("unsigned").send().await?;

    let overview = page(&console, "/").await?;
    let (hour, day) = overview.split_once("Last day").unwrap();
    says(hour, &["1 refused", "Inbound 1 ", "Outbound 7 ", "New leads 1 "]);
    says(
        day,
        &[
            "Inbound 2 ",
            "New leads 2 ",
            "Failures in the last day",
            "900 Odd",
            "906 Odd",
            "In force at Meta Starting conversations is restricted",
        ],
    );
    let notices = page(&console, "/notices").await?;
    assert!(notices.matches("approved").count() == 9 && !notices.contains(['{', '_']), "{notices}");
    Ok(())
}
