//! A number with no country code must not reach a stranger. The simulated business is American.

use bustia_devkit::caller::{self, to};

use crate::testing::*;

/// Area code 659 at home, and a mobile in Singapore.
const TWO_READINGS: &str = "6595550123";

#[tokio::test]
async fn digits_that_may_be_national_are_refused_on_every_path_until_meta_uses_them() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.hear(&[customer(1).text("a", T, "hello")]).await?;
    let lead = sender.api.lead_of(&customer(1)).await?;
    let send = to(TWO_READINGS, caller::template("shipped", "1"));
    let file = sender.file("leads.csv", format!("phone\n{TWO_READINGS}\n"))?;

    for (status, problem) in [
        sender.api.post("/v1/leads", json!({"phone": TWO_READINGS})).await?,
        sender.api.patch(&lead, json!({"phone": TWO_READINGS})).await?,
        sender.caller.post("key", &send).await?,
        sender.api.post(&format!("/v1/phones/{TWO_READINGS}/erase"), json!({})).await?,
        sender.api.get(&format!("/v1/phones/{TWO_READINGS}/export")).await?,
    ] {
        assert!(status == 422 && text(&problem["detail"]).contains("region"), "{problem}");
    }
    for command in
        [["erase", "--yes"].as_slice(), &["export"], &["replay"], &["split", &lead["id"].to_string()]]
    {
        let ran = sender.run(&[command, &["--phone", TWO_READINGS]].concat()).await?;
        assert!(ran.code == Some(2) && ran.stderr.contains("--region"), "{ran:?}");
    }
    assert!(sender.run(&["import", &file]).await?.stdout.contains("--region"));
    sender.sql(&format!("update bustia.leads set phone = '{TWO_READINGS}'")).await?;
    sender.shows("select phone, pinned from bustia.leads", "34600000001|{}").await?;

    sender.hear(&[Person::phone(TWO_READINGS).status("b", T, "sent")]).await?;
    assert_eq!(sender.caller.post("key", &send).await?.1["recipient"], TWO_READINGS);
    assert_eq!(sender.json(&["import", &file]).await?["new"], 1);
    Ok(())
}

#[tokio::test]
async fn a_region_settles_it_and_digits_with_a_country_code_need_none() -> Outcome {
    let sender = Sender::start(&[]).await?;
    // Nothing is known yet of where the business is.
    assert_eq!(sender.api.post("/v1/leads", json!({"phone": "622 00 00 44"})).await?.0, 422);
    sender.hear(&[customer(1).text("a", T, "hello")]).await?;

    let mut send = to(TWO_READINGS, caller::template("shipped", "1"));
    send["region"] = "US".into();
    assert_eq!(sender.caller.post("key", &send).await?.1["recipient"], "16595550123");
    for phone in ["34600000002", "12025550123", "376312345"] {
        assert_eq!(sender.api.post("/v1/leads", json!({"phone": phone})).await?.1["phone"], phone);
    }
    let export = sender.run(&["export", "--phone", "(202) 555-0123", "--region", "US"]).await?;
    assert!(export.stdout.contains("12025550123"), "{export:?}");
    Ok(())
}
