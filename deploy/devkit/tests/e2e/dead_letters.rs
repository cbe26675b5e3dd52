use crate::system::*;

#[tokio::test]
async fn unreadable_bodies_raise_the_alarm_and_stay_discarded_through_a_replay() -> Outcome {
    let system = System::start().await?;
    let nested = format!(
        r#"{{"entry":[{{"changes":[{{"field":"x","value":{}{}}}]}}]}}"#,
        "[".repeat(500_000),
        "]".repeat(500_000)
    );
    system.meta.deliver_all([b"\xff not json"[..].into(), nested.into()]).await?;
    system.hear(&[customer(1).text("a", T, "no id").without("id"), customer(1).text("b", T, "fine")]).await?;
    assert_eq!(system.sql("select body from bustia.messages").await?, "fine");
    assert_eq!(
        system.sql(r"select count(*) from bustia.dead_letters where raw = '\377 not json'").await?,
        "1"
    );
    assert_eq!(system.alarms().await?, ["dead_letters"]);

    assert_eq!(system.run(&["dead-letters", "discard", "999"]).await?.code, Some(1));
    assert_eq!(system.json(&["dead-letters", "discard", "--all"]).await?["discarded"], 3);
    system.json(&["replay"]).await?;
    assert_eq!(system.json(&["status"]).await?["ok"], true);
    Ok(())
}

#[tokio::test]
async fn a_missing_privilege_is_waited_out_and_parks_nothing() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.sql("create role app login password 'secret'; create schema bustia authorization app").await?;
    let url = format!("postgres://app:secret@127.0.0.1:{}/postgres", stack.postgres.port);
    stack.set("DATABASE_URL", url);
    let system = System::on(stack).await?;
    system.sql("revoke insert on bustia.leads from app").await?;
    system.meta.send(&[customer(1).text("a", T, "hello")]).await?;
    system.processor.logs("permission denied").await?;
    system.sql("grant insert on bustia.leads to app").await?;
    system.drained().await?;
    assert_eq!(
        system.sql("select count(*), (select count(*) from bustia.dead_letters) from bustia.leads").await?,
        "1|0"
    );
    Ok(())
}
