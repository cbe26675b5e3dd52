//! Files as CRMs and shops export them.

use crate::testing::*;

const LEADS: &str = "select phone, external_id, name, status, marketing_opt_out from bustia.leads order by 1";

/// The exit code and the report.
async fn import(stack: &Stack, content: &str, flags: &[&str]) -> anyhow::Result<(Option<i32>, Value)> {
    let file = stack.file("export.csv", content)?;
    let ran = stack.run(&[&["import", &file, "--json"], flags].concat()).await?;
    Ok((ran.code, ran.json()?))
}

#[tokio::test]
async fn the_usual_headers_are_known_and_the_rest_are_named() -> Outcome {
    let stack = Stack::start().await?;
    let hubspot = "Record ID,First Name,Last Name,Email,Phone Number,Mobile Phone Number,Lead Status,Country/Region\n\
                   11,Uno,Prueba,a@example.com,910 00 00 01,600 00 00 01,open,Spain\n\
                   12,Only,Email,b@example.com,,,open,\n";
    let (code, report) = import(&stack, hubspot, &[]).await?;
    assert_eq!(
        (code, &report["skipped"], &report["unused_columns"]),
        (Some(0), &json!(1), &json!(["Email"]))
    );

    let zoho = "Record Id,Contact Name,Last Name,Mobile,Mailing Country\nzcrm_2,Two Sample,Sample,07400 000002,united kingdom\n";
    assert_eq!(import(&stack, zoho, &[]).await?.1["unused_columns"], json!(["Last Name"]));
    assert_eq!(
        stack.sql(LEADS).await?,
        "34600000001|11|Uno Prueba|open|f\n447400000002|zcrm_2|Two Sample|new|f"
    );
    Ok(())
}

#[tokio::test]
async fn a_shops_ids_lose_their_apostrophe_and_its_column_says_who_accepts() -> Outcome {
    let stack = Stack::start().await?;
    let shop = "Customer ID,Phone,Accepts\n'71,'+34600000001,yes\n'72,'+34600000002,no\n\"=\"\"73\"\"\",+34600000003,\n";
    import(&stack, shop, &["--opt-in-column", "Accepts"]).await?;
    assert_eq!(
        stack.sql(LEADS).await?,
        "34600000001|71||new|f\n34600000002|72||new|t\n34600000003|73||new|f"
    );
    Ok(())
}

#[tokio::test]
async fn an_opt_out_counts_on_whichever_row_it_stands() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.api.post("/v1/leads", json!({"phone": "+34600000005", "external_id": "known"})).await?;
    let long = "x".repeat(501);
    let rows = format!(
        "id,phone,name,opt_out\n1,+34600000001,,no\n2,+34 600 00 00 01,,yes\n3,+34600000002,,\n3,+34600000009,,yes\n\
         4,+34600000003,,\n4,,,yes\n5,+34600000004,{long},yes\n6,+34600000005,,yes\n7,+34600000006,,no\n"
    );
    import(&sender, &rows, &[]).await?;
    let stopped =
        "select string_agg(right(phone, 1), ' ' order by phone) from bustia.leads where marketing_opt_out";
    assert_eq!(sender.sql(stopped).await?, "1 2 3 5");

    // Their rows made no lead.
    for phone in ["+34600000004", "+34600000009"] {
        let offer = bustia_devkit::caller::to(phone, bustia_devkit::caller::template("offer", "10%"));
        let id = sender.caller.send(phone, &offer).await?;
        assert_eq!(sender.reaches(&id, "failed").await?["error_code"], 131_050);
    }
    Ok(())
}

#[tokio::test]
async fn an_opt_out_reaches_a_shared_number_and_a_lead_that_once_accepted() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.api.post("/v1/leads", json!({"phone": "+34600000003", "marketing_opt_out": false})).await?;
    let rows = "phone,opt_out,accepts\n+34600000001,,\n+34600000001 / +34600000002,yes,\n+34600000003,yes,\n\
                +34600000004,,\n+34600000004,yes,perhaps\n";
    import(&sender, rows, &["--opt-in-column", "accepts"]).await?;
    let stopped =
        "select string_agg(right(phone, 1), ' ' order by phone) from bustia.leads where marketing_opt_out";
    assert_eq!(sender.sql(stopped).await?, "1 2 3 4");
    Ok(())
}

#[tokio::test]
async fn neither_an_unreadable_country_nor_a_failed_send_makes_bare_digits_a_number() -> Outcome {
    let system = System::start().await?;
    system.hear(&[Person::phone("2025550123").status("misdirected", T, "failed")]).await?;
    system
        .sql("truncate bustia.business_numbers; insert into bustia.business_numbers values ('34910000000')")
        .await?;
    import(&system, "phone,country\n6595550123,Estados Unidos\n2025550123,Estados Unidos\n", &[]).await?;
    assert_eq!(system.sql("select count(*) from bustia.leads where source = 'import'").await?, "0");
    Ok(())
}

#[tokio::test]
async fn cells_that_differ_are_counted_and_change_only_when_asked() -> Outcome {
    let stack = Stack::start().await?;
    import(
        &stack,
        "id,phone,name,status,opt_out\n1,+34600000001,Old,open,yes\n2,+34600000002,Same,open,\n",
        &[],
    )
    .await?;
    let nightly = "id,phone,name,status,opt_out\n1,+34600000001,New,won,no\n2,+34600000002,Same,,\n";
    let counts = async |flags| {
        let (_, report) = import(&stack, nightly, flags).await?;
        anyhow::Ok(json!([report["matched"], report["cells_left"], report["cells_changed"]]))
    };
    assert_eq!(counts(&[]).await?, json!([2, 2, 0]));
    assert_eq!(counts(&["--overwrite"]).await?, json!([2, 0, 2]));
    assert_eq!(counts(&["--overwrite"]).await?, json!([2, 0, 0]));
    assert_eq!(stack.sql(LEADS).await?, "34600000001|1|New|won|t\n34600000002|2|Same|open|f");
    Ok(())
}
