use crate::system::*;

const BODIES: &str = "select string_agg(body, ' ' order by body) from bustia.messages";

#[tokio::test]
async fn a_restored_database_catches_up_with_the_same_ids_and_no_new_event() -> Outcome {
    let mut system = System::start().await?;
    let listener = system.listener(&["lead.created"]).await?;
    system.hear(&[customer(1).text("a", T, "saved")]).await?;
    system.event_types(&listener).await?;
    let backup = system.backup().await?;
    system.hear(&[customer(2).text("a", T, "forgotten"), customer(1).status("b", T, "read")]).await?;
    system.event_types(&listener).await?;
    let (facts, last_id) = (system.facts().await?, system.sql("select max(id) from bustia.leads").await?);

    system.restore(&backup).await?;
    assert_eq!(system.facts().await?, facts);
    assert!(system.processor.log().contains("as after a restore"));
    system.hear(&[customer(3).text("a", T, "new")]).await?;
    assert_eq!(system.event_types(&listener).await?.len(), 3);
    assert_eq!(
        system.sql(&format!("select phone from bustia.leads where id = {last_id}")).await?,
        "34600000002"
    );
    Ok(())
}

#[tokio::test]
async fn a_recreated_stream_is_followed_though_its_sequences_start_again() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "one"), customer(1).text("b", T, "broken").without("id")]).await?;
    system.nats.jetstream().await?.delete_stream("WHATSAPP").await?;
    system
        .hear(&[customer(1).text("c", T, "two"), customer(1).text("d", T, "broken too").without("id")])
        .await?;
    assert_eq!(system.sql(BODIES).await?, "one two");
    assert_eq!(system.sql("select stream_seq from bustia.dead_letters").await?, "2\n2");
    Ok(())
}
