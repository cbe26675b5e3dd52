//! Two rules are written twice. These tests hold the copies equal.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::testing::*;

/// Any of the things that Meta can say about one wamid. The values are so few that ties are common.
fn copy(person: &Person, key: &str, random: &mut StdRng) -> Item {
    let (at, word) = (T + random.random_range(0..3), *["a", "B", "é"].choose(random).unwrap());
    let status = *["sent", "delivered", "read", "played", "failed"].choose(random).unwrap();
    match random.random_range(0..7) {
        0 => person.echo(key, at, word),
        1 => person.history(&[person.echo(key, at, word).with("history_context", json!({"status": status}))]),
        2 => person.echo(key, at, word).with("type", "unsupported").without("text"),
        3 => person.status(key, at, status).with("biz_opaque_callback_data", word),
        4 => person.status(key, at, status).with("pricing", json!({"category": word})),
        5 => person.status(key, at, status).with("errors", json!([{"code": random.random_range(1..20)}])),
        _ => person.status(key, at, status),
    }
}

/// Copies that share a batch are merged in Rust, and those that do not, in SQL.
#[tokio::test]
async fn copies_of_a_message_leave_one_row_whether_they_come_together_or_apart() -> Outcome {
    let (together, apart) = tokio::try_join!(System::start(), System::start())?;
    let mut random = StdRng::seed_from_u64(1);
    let rounds: Vec<Vec<_>> = (0..5)
        .map(|_| (0..300).map(|key| copy(&customer(1), &key.to_string(), &mut random)).collect())
        .collect();

    together.meta.deliver(webhook(&rounds.concat())).await?;
    together.drained().await?;
    for round in &rounds {
        apart.meta.deliver(webhook(round)).await?;
        apart.drained().await?;
    }
    assert_eq!(apart.sql("select count(*) from bustia.messages").await?, "300");
    itertools::assert_equal(together.facts().await?.lines(), apart.facts().await?.lines());
    Ok(())
}

/// The trigger that pins a column, the statement that spares it and the one that passes it on in a merge each
/// list the columns. This takes its own list from the trigger.
#[tokio::test]
async fn every_column_that_can_be_pinned_outlasts_ingest_and_a_merge() -> Outcome {
    let (system, both) = (System::start().await?, customer(1).with_user_id("ES.1"));
    system.hear(&[Person::user("ES.1").text("a", T, "the survivor")]).await?;
    system.hear(&[customer(1).text("b", T, "the absorbed")]).await?;
    let edit_all = "update bustia.leads
                    set (name, username, address_book_name, ad_id, ctwa_clid, marketing_opt_out, last_inbound_at)
                      = ('n', 'u', 'b', 'a', 'c', true, now())
                    where phone is not null returning array_to_string(pinned, ', ')";
    let pinned = system.sql(edit_all).await?;
    let set = system.sql(&format!("select {pinned} from bustia.leads where phone is not null")).await?;

    let referral = json!({"source_id": "ad", "ctwa_clid": "click"});
    system.hear(&[both.named("Profile").text("c", T + 1, "one person").with("referral", referral)]).await?;
    system.hear(&[both.named("Renamed").text("d", T + 2, "again")]).await?;
    assert_eq!(set, "a|c|t|n|u");
    assert_eq!(
        system.sql(&format!("select {pinned} from bustia.leads where merged_into is null")).await?,
        set
    );
    Ok(())
}
