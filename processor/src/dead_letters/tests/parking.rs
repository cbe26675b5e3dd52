use crate::testing::*;

#[tokio::test]
async fn a_refused_item_is_parked_alone_and_stored_on_retry() -> Outcome {
    let system = System::start().await?;
    let listener = system.listener(&["message.received"]).await?;
    system.sql("alter table bustia.leads add constraint polite check (name <> 'Rude')").await?;
    let items = [(1, "Kind"), (2, "Rude"), (3, "Calm")]
        .map(|(number, name)| customer(number).named(name).text("a", T, name));
    system.meta.deliver_all([packed(&items), webhook(&items)]).await?;
    system.drained().await?;
    assert_eq!(system.sql("select body from bustia.messages order by 1").await?, "Calm\nKind");

    let letters = system.json(&["dead-letters", "list"]).await?;
    assert_eq!(letters.as_array().unwrap().len(), 1, "{letters}");
    assert!(text(&letters[0]["reason"]).contains("polite"));
    let id = letters[0]["id"].to_string();
    let shown = system.run(&["dead-letters", "show", &id]).await?.succeeded()?.stdout;
    assert!(shown.contains("Rude") && !shown.contains("Kind"), "{shown}");
    assert_eq!(system.run(&["dead-letters", "retry", &id]).await?.code, Some(1));

    system.sql("alter table bustia.leads drop constraint polite").await?;
    assert_eq!(system.json(&["dead-letters", "retry", &id]).await?["stored"], 1);
    assert_eq!(system.sql("select name from bustia.leads order by 1").await?, "Calm\nKind\nRude");
    assert_eq!(system.json(&["dead-letters", "list"]).await?, json!([]));
    assert_eq!(system.event_types(&listener).await?.len(), 3);
    Ok(())
}
