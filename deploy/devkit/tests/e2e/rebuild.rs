use bustia_devkit::meta::scenario::Scenario;

use crate::recipes::{recipe, shell};
use crate::system::*;

const LEADS: &str = "select id, phone, name, status, source, external_id, merged_into, marketing_opt_out,
        (select string_agg(body, ' ' order by body) from bustia.messages where lead_id = l.id)
    from bustia.leads l where merged_into is null or external_id is not null order by id";

#[tokio::test]
async fn a_database_is_rebuilt_beside_production_and_takes_its_place_with_the_same_ids() -> Outcome {
    let mut system = System::start().await?;
    let (api, rebuilt) = (Api::start(&system).await?, system.another_database("rebuilt").await?);
    let pair = customer(5).with_user_id("ES.55");
    system.meta.deliver_all(Scenario::new(3, 30).webhooks(3, 10)).await?;
    system.hear(&[1, 2, 3, 4].map(|number| customer(number).named("Profile").text("a", T, "hello"))).await?;
    system.hear(&[pair.text("a", T, "by id"), customer(5).text("b", T + 1, "by phone")]).await?;

    let mut follower = system.spawn(&["replay", "--follow", "--database-url", &rebuilt])?;
    follower.logs("caught up").await?;
    assert_eq!(system.run(&["replay", "--follow"]).await?.code, Some(2));
    let listener = system.listener(&["message.received", "lead.created"]).await?;

    let [one, two, five] =
        [api.lead_of(&customer(1)).await?, api.lead_of(&customer(2)).await?, api.lead_of(&pair).await?];
    api.patch(&one, json!({"name": "Set by staff", "status": "won", "external_id": "crm-1"})).await?;
    api.patch(&two, json!({"external_id": "crm-2", "marketing_opt_out": true})).await?;
    assert_eq!(api.decide(&one, "merge", json!({"other_id": two["id"]})).await?.0, 200);
    assert_eq!(api.decide(&five, "split", json!({"user_id": "ES.55"})).await?.0, 200);
    let typed = api.post("/v1/leads", json!({"phone": "+34600000008", "name": "Typed"})).await?.1;
    assert_eq!(api.patch(&typed, json!({"phone": "+34600000009"})).await?.0, 200);
    let sent = json!({"wamid": "wamid.out", "recipient": "34600000003", "content": {"type": "text", "text": {"body": "sent"}}});
    assert_eq!(api.post("/v1/messages", sent).await?.0, 201);
    system.json(&["erase", "--phone", "+34600000004", "--yes"]).await?;
    system.hear(&[customer(3).text("b", T + 1, "followed")]).await?;

    let copy = bustia_devkit::stack::database::connect(&rebuilt).await?;
    let is_current = "select from bustia.messages where body = 'followed' and not exists (select from bustia.leads where phone = '34600000004')";
    wait::holds("the copy to be current", async || Ok(copy.execute(is_current, &[]).await? == 1)).await?;
    let (leads, told) = (system.sql(LEADS).await?, system.event_types(&listener).await?.len());
    system.processor.end(Signal::SIGTERM).await?;
    assert!(follower.end(Signal::SIGTERM).await?.success());
    system.meta.send(&[customer(6).text("a", T, "during the switch")]).await?;

    for _ in 0..2 {
        shell(&system, &recipe("runbook.md", "Switch to it", "sh"), &[("NEW_DATABASE_URL", &rebuilt)])
            .await?;
    }
    system.set("DATABASE_URL", &rebuilt);
    itertools::assert_equal(system.sql_on(&rebuilt, LEADS).await?.lines(), leads.lines());
    let _processor = system.service(Role::Processor).await?;
    wait::holds("the waiting webhook's events", async || Ok(listener.events().len() == told + 2)).await?;
    // The scenario has broken items, and the rebuild has parked them too.
    assert_eq!(system.alarms().await?, ["dead_letters"]);
    Ok(())
}
