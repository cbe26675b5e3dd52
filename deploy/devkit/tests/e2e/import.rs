use bustia_devkit::stack::process::Ran;

use crate::system::*;

const LEADS: &str = "select phone, name, external_id, status, source from bustia.leads order by external_id";
const CLEAN: &str = "id,name,phone,status,region\n\
                     1,Papelería Ñu,612 34 56 78,won,\n\
                     2,\"Tools, Ltd\",0034 699 000 111,,\n\
                     3,Tacos,+52 1 55 1234 5678,,\n\
                     4,Padaria,(11) 98765-4321,,BR\n";

async fn import(stack: &Stack, content: impl AsRef<[u8]>, flags: &[&str]) -> anyhow::Result<Ran> {
    std::fs::write(stack.dir.join("leads.csv"), content)?;
    stack.run(&[&["import", "leads.csv", "--json"], flags].concat()).await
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
        (b"mobile\n+34600000001\n", "--phone-column"),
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
