use bustia_devkit::faults::check;
use bustia_devkit::meta::scenario::Scenario;

use crate::system::*;

async fn with_history() -> anyhow::Result<(System, Scenario)> {
    let (system, scenario) = (System::start().await?, Scenario::new(7, 60));
    system.meta.deliver_all(scenario.webhooks(7, 50)).await?;
    system.drained().await?;
    Ok((system, scenario))
}

#[tokio::test]
async fn a_replay_into_an_empty_database_gives_the_same_facts_and_a_dry_run_foretells_it() -> Outcome {
    let (mut system, scenario) = with_history().await?;
    let facts = system.facts().await?;
    system.processor.end(Signal::SIGTERM).await?;
    system.sql("drop schema bustia cascade").await?;
    // Or the leads would come from there, and not from the webhooks.
    system.jetstream().await?.delete_stream("WHATSAPP~JOURNAL").await?;
    system.json(&["destinations", "add", "crm", "http://127.0.0.1:1/"]).await?;

    let foretold = system.json(&["replay", "--dry-run"]).await?;
    assert_eq!(system.facts().await?, "");
    assert_eq!(system.json(&["replay"]).await?["changes"], foretold["changes"]);
    assert_eq!(foretold["changes"]["new_leads"], scenario.leads.len());
    itertools::assert_equal(system.facts().await?.lines(), facts.lines());
    assert_eq!(check::stored(&system, &scenario).await?, [""; 0]);
    assert_eq!(system.sql("select count(*) from bustia.outbox").await?, "0");
    Ok(())
}
