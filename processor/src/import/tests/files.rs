use bustia_devkit::stack::process::Ran;

use crate::testing::*;

const LEADS: &str = "select phone, name, external_id, status, source from bustia.leads order by external_id";

const CLEAN: &str = "id,name,phone,status,region\n\
                     1,Papelería Ñu,612 34 56 78,won,\n\
                     2,\"Tools, Ltd\",0034 699 000 111,,\n\
                     3,Tacos,+52 1 55 1234 5678,,\n\
                     4,Padaria,(11) 98765-4321,,BR\n";

async fn import(stack: &Stack, content: impl AsRef<[u8]>, flags: &[&str]) -> anyhow::Result<Ran> {
    let file = stack.file("leads.csv", content)?;
    stack.run(&[&["import", &file, "--json"], flags].concat()).await
}

/// New, matched, duplicate and invalid.
fn counts(ran: &Ran) -> [u64; 4] {
    let report = ran.json().unwrap();
    ["new", "matched", "duplicate", "invalid"].map(|kind| report[kind].as_u64().unwrap())
}

#[tokio::test]
async fn an_imported_customer_who_writes_is_matched_and_the_import_emits_nothing() -> Outcome {
    let system = System::start().await?;
    system.hear(&[Person::phone("34699000111").text("a", T, "here before the import")]).await?;
    let listener = system.listener(&["lead.created"]).await?;

    assert_eq!(counts(&import(&system, CLEAN, &["--region", "ES", "--dry-run"]).await?), [3, 1, 0, 0]);
    assert_eq!(system.sql("select count(*) from bustia.leads").await?, "1");
    assert_eq!(counts(&import(&system, CLEAN, &["--region", "ES"]).await?), [3, 1, 0, 0]);

    let writers = ["34612345678", "5215512345678", "551187654321"];
    system.hear(&writers.map(|phone| Person::phone(phone).named("Profile name").text("b", T, "hi"))).await?;
    system.sql("update bustia.leads set status = 'lost' where external_id = '1'").await?;
    assert_eq!(counts(&import(&system, CLEAN, &["--region", "ES"]).await?), [0, 4, 0, 0]);

    let expected = "34612345678|Papelería Ñu|1|lost|import\n34699000111|Tools, Ltd|2|new|whatsapp\n\
                    5215512345678|Tacos|3|new|import\n551187654321|Padaria|4|new|import";
    assert_eq!(system.sql(LEADS).await?, expected);
    assert_eq!(system.event_types(&listener).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn files_as_spreadsheets_save_them_give_the_same_leads() -> Outcome {
    let stack = Stack::start().await?;
    import(&stack, CLEAN, &["--region", "ES"]).await?.succeeded()?;
    let expected = stack.sql(LEADS).await?;

    let delimited = |by: &str| CLEAN.replace(',', by).replace(&format!("Tools{by}"), "Tools,");
    let forms: [(String, &[&str]); 7] = [
        (CLEAN.replace("\n1,", "\n1.0,").replace("612 34 56 78", "612345678.0"), &[]),
        (format!("\u{feff}{}", delimited(";").replace('\n', "\r\n")), &[]),
        (delimited("\t"), &[]),
        (CLEAN.replace('\n', "\r"), &[]),
        (format!("Customers of 2026,,,,\n\n{},,,,\n", CLEAN.replace('\n', "\n\n")), &[]),
        (CLEAN.replace("id,name,phone", "External ID, NAME ,Phone"), &[]),
        (
            CLEAN.replace("name,phone", "Nombre,Móvil"),
            &["--phone-column", "móvil", "--name-column", "nombre"],
        ),
    ];
    for (content, flags) in forms {
        stack.sql("truncate bustia.leads, bustia.identities").await?;
        import(&stack, &content, &[flags, &["--region", "ES"]].concat()).await?.succeeded()?;
        assert_eq!(stack.sql(LEADS).await?, expected, "{content:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_ruined_row_is_named_by_line_and_cause_and_its_neighbours_load() -> Outcome {
    let stack = Stack::start().await?;
    let ran = import(&stack, "phone\n+34612345678\n3.46E+10\n\n612 34 56 79\n+34 612 345 678\n", &[]).await?;
    assert_eq!((ran.code, counts(&ran)), (Some(1), [1, 0, 1, 2]));
    for (index, (line, cause)) in [(3, "spreadsheet"), (5, "--region"), (6, "line 2")].into_iter().enumerate()
    {
        let problem = &ran.json()?["problems"][index];
        assert!(problem["line"] == line && text(&problem["cause"]).contains(cause), "{problem}");
    }

    let unreadable: [(&[u8], &str); 3] = [
        (b"phone,name\n+34600000001,Pe\xf1a\n", "line 2: the text is not UTF-8"),
        (b"phone,name\n+34600000001,\"Open\n+34600000002,Next\n", "line 2: a quotation mark"),
        (b"telefon\n+34600000001\n", "--phone-column"),
    ];
    for (content, cause) in unreadable {
        let ran = import(&stack, content, &[]).await?;
        assert!(ran.code == Some(1) && ran.stderr.contains(cause), "{ran:?}");
    }
    assert_eq!(stack.sql("select phone from bustia.leads").await?, "34612345678");
    Ok(())
}

#[tokio::test]
async fn a_file_of_many_chunks_loads_whole() -> Outcome {
    let stack = Stack::start().await?;
    let rows: String = (0..4500).map(|number| format!("+346{number:08},{number}\n")).collect();
    assert_eq!(counts(&import(&stack, format!("phone,id\n{rows}"), &[]).await?), [4500, 0, 0, 0]);
    assert_eq!(stack.sql("select count(external_id) from bustia.leads").await?, "4500");
    Ok(())
}

#[tokio::test]
async fn a_byte_order_mark_or_the_flag_gives_the_encoding() -> Outcome {
    let stack = Stack::start().await?;
    let lead_ads = "\u{feff}id\tfull_name\tphone_number\nl:1\tPapelería Ñu\tp:+34612345678\n".encode_utf16();
    import(&stack, lead_ads.flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &["--encoding", "latin1"])
        .await?
        .succeeded()?;
    import(&stack, b"id,phone,name\nm,+34612345679,Pe\xf1a\n", &["--encoding", "windows-1252"])
        .await?
        .succeeded()?;
    assert_eq!(
        stack.sql(LEADS).await?,
        "34612345678|Papelería Ñu|l:1|new|import\n34612345679|Peña|m|new|import"
    );
    Ok(())
}

#[tokio::test]
async fn a_region_column_of_states_is_ignored_unless_it_is_named() -> Outcome {
    let stack = Stack::start().await?;
    stack.run(&["migrate"]).await?.succeeded()?;
    let countries = async |content: &str, flags: &[&str]| {
        let report =
            import(&stack, content, &[flags, &["--region", "US", "--dry-run"]].concat()).await?.json()?;
        anyhow::Ok((report["countries"].clone(), report["notes"].as_array().unwrap().len()))
    };
    let indiana = "Phone,REGION\n(812) 555-0142,IN\n";
    assert_eq!(countries(&format!("{indiana}(512) 555-0143,TX\n"), &[]).await?, (json!({"US": 2}), 1));
    assert_eq!(countries(indiana, &[]).await?, (json!({"US": 1}), 1));
    assert_eq!(countries(indiana, &["--region-column", "region"]).await?, (json!({"IN": 1}), 0));
    Ok(())
}

#[tokio::test]
async fn a_person_has_all_their_numbers_but_none_that_another_row_shares() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(4).text("a", T, "before")]).await?;
    let file = "id,First,Last,Work,Mobile\n1,North,Bakery,910000000,600000001 / 600000002\n\
                2,South,,910000000,600000003; 600000004\n3,,Florist,call the shop,600000005\n";
    let flags = [
        "--region",
        "ES",
        "--phone-column",
        "work",
        "--phone-column",
        "mobile",
        "--name-column",
        "first",
        "--name-column",
        "last",
    ];
    let ran = import(&system, file, &flags).await?.succeeded()?;
    assert_eq!(counts(&ran), [2, 1, 0, 0]);
    assert!(
        ran.stdout.contains("+34910000000 is also on line 3") && ran.stdout.contains("call the shop"),
        "{ran:?}"
    );
    assert_eq!(
        system.sql("select name, phone from bustia.leads order by external_id").await?,
        "North Bakery|34600000001\nSouth|34600000004\nFlorist|34600000005"
    );

    let later = now() + 1;
    system
        .hear(&[
            customer(2).text("a", later, "second"),
            customer(3).text("a", later, "third"),
            Person::phone("34910000000").text("a", later, "shared"),
        ])
        .await?;
    assert_eq!(
        system.sql(OWNERS).await?,
        "34600000002|1|second\n34600000003|2|before third\n34600000005|3|\n34910000000||shared"
    );
    assert_eq!(counts(&import(&system, file, &flags).await?), [0, 3, 0, 0]);
    Ok(())
}

#[tokio::test]
async fn a_second_import_corrects_a_phone_only_when_asked() -> Outcome {
    let stack = Stack::start().await?;
    import(&stack, "id,phone\n1,+34600000001\n2,+34600000002\n", &[]).await?.succeeded()?;
    let mended = "id,phone\n1,+34600000009\n2,+34600000002\n";
    assert_eq!(counts(&import(&stack, mended, &[]).await?), [0, 1, 0, 1]);
    assert_eq!(import(&stack, mended, &["--correct-phones"]).await?.succeeded()?.json()?["corrected"], 1);
    assert_eq!(
        counts(&import(&stack, "id,phone\n1,+34600000002\n", &["--correct-phones"]).await?),
        [0, 0, 0, 1]
    );
    assert_eq!(
        stack.sql("select external_id, phone from bustia.leads order by 1").await?,
        "1|34600000009\n2|34600000002"
    );
    Ok(())
}
