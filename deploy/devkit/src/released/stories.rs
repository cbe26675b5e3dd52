//! What is done to a release, to make each fixture. Each story ends with the processor stopped.

use crate::caller::{self, Caller};
use crate::graph::{File, Graph};
use crate::meta::scenario::Scenario;
use crate::receiver::Receiver;
use crate::stack::Stack;
use crate::testing::prelude::*;

type System = crate::testing::System<Stack>;

pub async fn format_1(stack: Stack) -> anyhow::Result<System> {
    let mut system = System::on(stack).await?;
    everyday_use(&system).await?;
    system.hear(&[customer(9001).message("file", T, "image", json!({"id": "1"}))]).await?;
    leave_work_undone(&mut system).await?;
    Ok(system)
}

pub async fn format_2(mut stack: Stack) -> anyhow::Result<System> {
    let graph = Graph::serve(&mut stack)?;
    stack.set("BUSTIA_ARCHIVE", "archive");
    let mut system = System::on(stack).await?;
    let serve = system.service(Role::Serve).await?;
    let (caller, order) =
        (Caller::of(&serve), |number| caller::to("+34600009001", caller::template("shipped", number)));
    everyday_use(&system).await?;

    system.hear(&[graph.document(&customer(9001), "invoice", T, File::of("an invoice"))]).await?;
    system.shows("select state from bustia.media", "stored").await?;
    let both = customer(9006).with_user_id("ES.9006");
    system.hear(&[both.text("a", T, "one of two")]).await?;
    let lead = system.sql("select id from bustia.leads where phone = '34600009006'").await?;
    system.json(&["split", &lead, "--user-id", "ES.9006"]).await?;
    system.json(&["tokens", "add", "reader", "--scopes", "read"]).await?;
    caller.send("sent", &order("1")).await?;
    system.shows("select state from bustia.sends", "accepted").await?;
    let end = system.stream().await?.cached_info().state.last_sequence + 1;
    system.shows("select next_seq from bustia.archive", &end.to_string()).await?;

    leave_work_undone(&mut system).await?;
    caller.send("queued", &order("2")).await?;
    Ok(system)
}

async fn everyday_use(system: &System) -> Outcome {
    system.meta.deliver_all(Scenario::new(5, 40).webhooks(5, 10)).await?;
    system
        .hear(&[customer(9001).named("Profile").text("a", T, "hello"), customer(9002).text("a", T, "secret")])
        .await?;
    system.sql("update bustia.leads set name = 'Set by staff' where phone = '34600009001'").await?;
    system.json(&["erase", "--phone", "34600009002", "--yes"]).await?;
    // One at a time, so that there are two leads for the status to merge.
    system.hear(&[customer(9005).text("a", T, "by phone")]).await?;
    system.hear(&[Person::user("ES.9005").text("a", T, "by user id")]).await?;
    system.hear(&[customer(9005).with_user_id("ES.9005").status("b", T, "sent")]).await
}

/// One event that its destination has not taken, and two webhooks that no processor has.
async fn leave_work_undone(system: &mut System) -> Outcome {
    let receiver = Receiver::start()?;
    receiver.answer_with(503);
    system.json(&["destinations", "add", "crm", &receiver.url, "--types", "message.received"]).await?;
    system.hear(&[customer(9003).text("a", T, "pending")]).await?;
    system.processor.end(Signal::SIGTERM).await?;
    system
        .meta
        .send(&[
            customer(9001).named("Renamed").text("b", T + 1, "backlog"),
            customer(9004).text("a", T, "backlog"),
        ])
        .await
}

/// A Cameroonian number as it was written before its renumbering, and after.
pub fn both_forms(last_digit: u8) -> [Person; 2] {
    ["23777", "237677"].map(|form| Person::phone(&format!("{form}00000{last_digit}")))
}

pub async fn people(stack: Stack) -> anyhow::Result<System> {
    let mut system = System::on(stack).await?;
    let [alone, twin, erased] = [1, 2, 3].map(both_forms);
    let (by_phone, by_id) = (customer(1), Person::user("ES.1"));
    for person in [&alone[1], &twin[0], &twin[1], &erased[1], &by_phone, &by_id] {
        system.hear(&[person.text("a", T, "before")]).await?;
    }
    let recycled = [("ES.7", T), ("ES.8", T + 90 * DAY)]
        .map(|(id, at)| customer(7).with_user_id(id).text(id, at, "joined"));
    system
        .hear(&[&[by_phone.with_user_id("ES.1").status("b", T, "sent")], recycled.as_slice()].concat())
        .await?;
    system.json(&["erase", "--phone", "237677000003", "--yes"]).await?;
    system.json(&["destinations", "add", "crm", "http://127.0.0.1:9/", "--types", "lead.merged"]).await?;
    system.processor.end(Signal::SIGTERM).await?;
    Ok(system)
}
