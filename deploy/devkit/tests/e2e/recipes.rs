//! Runs the recipes in `docs/` as they are printed.

use std::process::Command;

use bustia_devkit::stack::process::Process;
use bustia_devkit::stack::{ports, programs};

use crate::system::*;
use bustia_devkit::stack::process;

/// The first block of code in `language` under a heading.
pub fn recipe(page: &str, heading: &str, language: &str) -> String {
    let page = std::fs::read_to_string(programs::checkout().join("docs").join(page)).unwrap();
    let (_, section) = page.split_once(&format!("# {heading}\n")).expect(heading);
    let (_, block) = section.split_once(&format!("```{language}\n")).expect(language);
    block.split_once("```").unwrap().0.to_owned()
}

/// Runs a block of shell in the stack's folder, with the product's settings and `variables`.
pub async fn shell(stack: &Stack, script: &str, variables: &[(&str, &str)]) -> anyhow::Result<String> {
    Ok(process::run(bash(stack, script, variables)?).await?.succeeded()?.stdout)
}

/// For one that runs until it is stopped.
pub fn start_shell(stack: &Stack, script: &str, variables: &[(&str, &str)]) -> anyhow::Result<Process> {
    Process::spawn(bash(stack, script, variables)?, stack.dir.join("logs/shell.log"), Signal::SIGKILL)
}

fn bash(stack: &Stack, script: &str, variables: &[(&str, &str)]) -> anyhow::Result<Command> {
    let postgres = programs::find("pg_dump")?.with_file_name("");
    let path = format!("{}:{}:{}", stack.binaries.display(), postgres.display(), std::env::var("PATH")?);
    let mut bash = Command::new(programs::find("bash")?);
    bash.current_dir(&stack.dir).envs(&stack.env).envs(variables.iter().copied()).env("PATH", path);
    bash.args(["-euo", "pipefail", "-c", script.trim_end()]);
    Ok(bash)
}

fn python(stack: &Stack, page: &str, heading: &str, variables: &[(&str, &str)]) -> anyhow::Result<Process> {
    let mut python = Command::new(programs::find("python3")?);
    python.args(["-u", "-c", &recipe(page, heading, "python")]).envs(variables.iter().copied());
    Process::spawn(python, stack.dir.join("logs/recipe.log"), Signal::SIGTERM)
}

#[tokio::test]
async fn the_common_questions_get_their_answers() -> Outcome {
    let system = System::start().await?;
    let (recent, earlier) = (Person::phone("34612345678"), customer(2));
    let campaign = |person: &Person, status| {
        person.status("offer", T + 9, status).with("biz_opaque_callback_data", "spring")
    };
    let referral = json!({"source_id": "ad-1", "ctwa_clid": "click"});
    let items = [
        recent.text("a", now(), "hello").with("referral", referral.clone()),
        earlier.text("a", T, "hello").with("referral", referral),
        campaign(&recent, "read"),
        campaign(&earlier, "delivered"),
        campaign(&customer(3), "failed"),
    ];
    system.hear(&items).await?;

    let answer = async |heading| system.sql(&recipe("data.md", heading, "sql")).await;
    let conversation = answer("A lead's conversation").await?;
    assert!(
        conversation.lines().count() == 2 && conversation.ends_with("inbound|text|hello|"),
        "{conversation}"
    );
    assert_eq!(answer("Leads per ad").await?, "ad-1|2");
    let open = answer("Who is inside the 24-hour window").await?;
    assert!(open.lines().count() == 1 && open.contains("34612345678"), "{open}");
    let refused = r#"insert into bustia.send_rows (id, state, content) values ('x', 'failed', '{"biz_opaque_callback_data": "spring"}')"#;
    system.sql(refused).await?;
    assert_eq!(answer("A campaign's delivery funnel").await?, "4|2|1|2");
    let inbox = answer("The inbox").await?;
    assert!(inbox.lines().count() == 2 && inbox.lines().next().unwrap().contains("34612345678"), "{inbox}");
    system.hear(&[recent.status("b", now(), "sent")]).await?;
    assert_eq!(answer("Billable messages by category").await?, "marketing|1");
    Ok(())
}

#[tokio::test]
async fn a_crm_table_follows_new_leads_merges_and_erasures() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "before the trigger")]).await?;
    system.sql("create table deals (lead_id bigint)").await?;
    system.sql(&recipe("integration.md", "Keep your own table in step", "sql")).await?;

    system.hear(&[Person::user("ES.77").named("Shop").text("a", T, "hello")]).await?;
    system.sql("insert into deals select lead_id from contacts where name = 'Shop'").await?;
    system.hear(&[customer(1).with_user_id("ES.77").status("b", T, "sent")]).await?;
    let contacts = "select phone, name, deals is not null from contacts left join deals using (lead_id)";
    assert_eq!(system.sql(contacts).await?, "34600000001|Shop|t");

    system.json(&["erase", "--user-id", "ES.77", "--yes"]).await?;
    assert_eq!(system.sql(contacts).await?, "");
    Ok(())
}

#[tokio::test]
async fn bustia_runs_as_a_plain_role_and_a_reader_can_only_read() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.sql(&recipe("integration.md", "A role for Bustia", "sql")).await?;
    let url = format!("postgres://bustia:change-me@127.0.0.1:{}/postgres", stack.postgres.port);
    stack.set("DATABASE_URL", url);
    let system = System::on(stack).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    system.sql(&recipe("integration.md", "Read-only grants", "sql")).await?;

    let as_reader = async |statement| system.sql(&format!("set role bustia_reader; {statement}")).await;
    assert_eq!(
        as_reader("select body from bustia.messages join bustia.leads l on l.id = lead_id").await?,
        "hello"
    );
    for forbidden in
        ["update bustia.leads set name = 'x'", "table bustia.destinations", "table bustia.erasure_keys"]
    {
        assert!(
            format!("{:#}", as_reader(forbidden).await.unwrap_err()).contains("permission denied"),
            "{forbidden}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_standard_webhooks_verifier_accepts_an_event_only_under_its_secret() -> Outcome {
    let (system, port) = (System::start().await?, ports::free());
    let url = format!("http://127.0.0.1:{port}/");
    let add = async |name| system.json(&["destinations", "add", name, &url, "--types", "lead.created"]).await;
    let (right, _) = (add("right").await?, add("wrong").await?);
    let variables = [("SIGNING_SECRET", text(&right["secret"])), ("PORT", &port.to_string())];
    let receiver = python(&system, "events.md", "Verify an event", &variables)?;
    ports::listening(port).await?;

    system.hear(&[customer(1).named("Papelería Ñu").text("a", T, "hello")]).await?;
    receiver.logs("lead.created").await?;
    system.shows("select destination, last_error from bustia.outbox", "wrong|answered 401 Unauthorized").await
}

#[tokio::test]
async fn a_second_consumer_reads_the_raw_stream_and_takes_nothing_from_the_processor() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "before it started")]).await?;
    let reader =
        python(&system, "integration.md", "Read the raw stream", &[("NATS_URL", &system.nats.url())])?;
    reader.logs("before it started").await?;
    system.hear(&[customer(1).text("b", T, "while it runs")]).await?;
    reader.logs("while it runs").await?;
    assert_eq!(system.sql("select count(*) from bustia.messages").await?, "2");
    Ok(())
}
