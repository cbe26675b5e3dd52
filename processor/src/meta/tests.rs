//! What Meta says of the account, in its notices and when it is asked.

use bustia_devkit::graph::{APP_ID, Graph};
use bustia_devkit::meta::item::ACCOUNT_ID;

use crate::testing::*;

async fn says(system: &System, seconds_ago: i64, field: &'static str, value: Value) -> Outcome {
    system.meta.deliver(resent(&Item::notice(field, value), now() - seconds_ago)).await?;
    system.drained().await
}

#[tokio::test]
async fn an_account_that_is_cut_off_raises_a_critical_alarm_until_it_is_connected_again() -> Outcome {
    let system = System::start().await?;
    let pairs = [
        ("PARTNER_REMOVED", "PARTNER_ADDED"),
        ("ACCOUNT_OFFBOARDED", "ACCOUNT_RECONNECTED"),
        ("ACCOUNT_DELETED", "ACCOUNT_RECONNECTED"),
    ];
    for (days_ago, (cut, mended)) in [30, 20, 10].into_iter().zip(pairs) {
        says(
            &system,
            days_ago * DAY,
            "account_update",
            json!({"event": cut, "waba_info": {"waba_id": ACCOUNT_ID}}),
        )
        .await?;
        says(
            &system,
            days_ago * DAY - 1,
            "account_update",
            json!({"event": mended, "waba_info": {"waba_id": "another"}}),
        )
        .await?;
        assert_eq!(system.alarms().await?, ["account_disconnected"], "{cut}");
        says(&system, days_ago * DAY - 2, "account_update", json!({"event": mended})).await?;
        assert_eq!(system.alarms().await?, [""; 0], "{mended}");
    }
    Ok(())
}

#[tokio::test]
async fn a_messaging_limit_that_falls_is_a_drop_in_quality() -> Outcome {
    let system = System::start().await?;
    for (seconds_ago, limit, alarms) in
        [(30, "TIER_10K", [].as_slice()), (20, "TIER_2K", &["quality_drop"]), (10, "TIER_100K", &[])]
    {
        let update = json!({"display_phone_number": "15550100000", "event": "THROUGHPUT_UPGRADE", "max_daily_conversations_per_business": limit});
        says(&system, seconds_ago, "phone_number_quality_update", update).await?;
        assert_eq!(system.alarms().await?, alarms, "{limit}");
    }
    Ok(())
}

#[tokio::test]
async fn a_payment_fault_is_no_blocked_number() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    graph.world().setup.can_send = "BLOCKED";
    for (code, outcome) in [(141_006, "warning"), (141_014, "fault")] {
        graph.world().setup.health_error = code;
        let report = stack.run(&["meta", "check", "--json"]).await?.json()?;
        let number =
            report["findings"].as_array().unwrap().iter().find(|finding| finding["check"] == "number");
        assert_eq!(number.unwrap()["outcome"], outcome);
    }
    Ok(())
}

#[tokio::test]
async fn the_repeated_check_tells_of_a_low_rating_and_asks_about_accounts_far_less_than_about_the_secret()
-> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    graph.world().setup.is_account_subscribed = true;
    graph.world().setup.quality = "RED";
    stack.set("WHATSAPP_APP_ID", APP_ID);
    let mut system = System::on(stack).await?;
    system.shows("select count(checked_at) from bustia.meta_check", "1").await?;

    // A process that starts looks at once whether a check is due.
    system.sql("update bustia.meta_check set due_at = now(), checked_at = null").await?;
    system.processor = system.service(Role::Processor).await?;
    system.shows("select count(checked_at) from bustia.meta_check", "1").await?;
    assert_eq!(
        graph.world().calls.iter().filter(|call| call.ends_with("subscribed_apps")).count(),
        2,
        "one list has two pages"
    );
    assert!(system.raises("quality_drop").await?.contains("rated red"));
    Ok(())
}
