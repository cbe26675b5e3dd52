use crate::system::*;

#[tokio::test]
async fn a_running_processor_takes_nothing_once_a_later_release_has_migrated() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "before")]).await?;
    let api = Api::start(&system).await?;
    let lead = api.lead_of(&customer(1)).await?;
    system.sql("insert into bustia.__diesel_schema_migrations (version) values ('20990101000001')").await?;
    system.meta.deliver(packed(&[customer(1).text("b", T, "after")])).await?;
    system.processor.logs("older than its database").await?;
    let status = system.run(&["status", "--json"]).await?.json()?.to_string();
    assert!(status.contains("older than its database"), "{status}");
    assert_eq!(api.patch(&lead, json!({"status": "won"})).await?.0, 503);
    let stored = "select (select count(*) from bustia.messages), count(*) from bustia.dead_letters";
    assert_eq!(system.sql(stored).await?, "1|0");

    system.sql("delete from bustia.__diesel_schema_migrations where version > '2099'").await?;
    system.shows(stored, "2|0").await
}
