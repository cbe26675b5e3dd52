use bustia_devkit::meta::scenario::STATUSES;
use itertools::Itertools;

use crate::testing::*;

#[tokio::test]
async fn every_pair_of_statuses_follows_the_guard_table() -> Outcome {
    let system = System::start().await?;
    // A row is the current status, and a column the new one: sent, delivered, read, played, failed.
    let table = [
        (None, "sent delivered read played failed"),
        (Some("sent"), "sent delivered read played failed"),
        (Some("delivered"), "delivered delivered read played failed"),
        (Some("read"), "read read read played failed"),
        (Some("played"), "played played played played failed"),
        (Some("failed"), "failed failed failed failed failed"),
    ];
    for (number, (current, expected)) in (1..).zip(table) {
        let person = customer(number);
        let first = |key| {
            current.map_or_else(|| person.echo(key, T, "hello"), |current| person.status(key, T, current))
        };
        system.hear(&STATUSES.map(first)).await?;
        system.hear(&STATUSES.map(|new| person.status(new, T + 1, new))).await?;
        let wamids = STATUSES.map(|key| person.wamid(key)).join(",");
        let statuses = format!(
            "select string_agg(status, ' ' order by place)
             from unnest('{{{wamids}}}'::text[]) with ordinality w (wamid, place) join bustia.messages using (wamid)"
        );
        assert_eq!(system.sql(&statuses).await?, expected, "from {current:?}");
    }
    Ok(())
}

#[tokio::test]
async fn every_order_of_statuses_leaves_the_same_row_in_one_batch_or_in_many() -> Outcome {
    let system = System::start().await?;
    let orders: Vec<_> = (4..=5).flat_map(|count| (0..count).permutations(count)).collect();
    let status = |person, order: usize, rank: usize| {
        customer(person).status(&order.to_string(), T + rank as i64, STATUSES[rank])
    };
    for step in 0..5 {
        let items =
            orders.iter().enumerate().filter_map(|(order, ranks)| Some(status(1, order, *ranks.get(step)?)));
        system.meta.deliver(packed(&items.collect_vec())).await?;
        system.drained().await?;
    }
    let at_once = orders
        .iter()
        .enumerate()
        .flat_map(|(order, ranks)| ranks.iter().map(move |rank| status(2, order, *rank)));
    system.meta.deliver(packed(&at_once.collect_vec())).await?;
    system.drained().await?;

    let rows = "select count(*), status, sent_at::time, delivered_at::time, read_at::time, played_at::time, failed_at::time,
                       error_code, pricing ->> 'category' from bustia.messages group by 2, 3, 4, 5, 6, 7, 8, 9 order by 2";
    assert_eq!(
        system.sql(rows).await?,
        "240|failed|00:00:00|00:00:01|00:00:02|00:00:03|00:00:04|131047|marketing\n\
         48|played|00:00:00|00:00:01|00:00:02|00:00:03|||marketing"
    );
    Ok(())
}

#[tokio::test]
async fn an_early_status_makes_no_lead_and_survives_its_message() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let row = "select direction, status, body, callback_data, (select count(*) from bustia.leads) from bustia.messages";
    system.hear(&[person.status("a", T + 9, "read").with("biz_opaque_callback_data", "spring")]).await?;
    assert_eq!(system.sql(row).await?, "outbound|read||spring|0");
    system.hear(&[person.echo("a", T, "Our offer")]).await?;
    assert_eq!(system.sql(row).await?, "outbound|read|Our offer|spring|1");
    Ok(())
}

#[tokio::test]
async fn group_call_and_payment_statuses_never_set_the_delivery_status() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let of_member = |member: &str| {
        let status =
            person.status("group", T, "read").with("recipient_type", "group").with("recipient_id", "group-1");
        Item { contact: None, ..status.with("recipient_participant_id", member) }
    };
    let failed = person.status("bill", T, "failed");
    let call = Item { field: "calls", ..failed.clone().with("type", "call") };
    system
        .hear(&[of_member("34600000002"), of_member("34600000003"), person.status("bill", T, "sent")])
        .await?;
    system.hear(&[failed.with("type", "payment"), call]).await?;
    assert_eq!(
        system.sql("select group_id, status from bustia.messages order by 1").await?,
        "group-1|\n|sent"
    );
    assert_eq!(system.sql("select count(*) from bustia.group_statuses where status = 'read'").await?, "2");
    assert_eq!(system.sql("select count(*) from bustia.notices").await?, "2");
    Ok(())
}

#[tokio::test]
async fn a_status_writes_its_row_once_and_a_late_one_still_leaves_its_time() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let counting = "create table writes as select 0 as count;
                    create function tally() returns trigger language plpgsql as $$
                    begin update public.writes set count = count + 1; return null; end $$;
                    create trigger tally after update on bustia.message_rows for each row execute function tally()";
    system.sql(counting).await?;
    let row = "select count, status, delivered_at::time, read_at::time, status_seqs[2], status_seqs[3]
               from writes, bustia.message_rows";
    system.hear(&[person.status("a", T, "sent")]).await?;
    system.hear(&[person.status("a", T + 2, "read")]).await?;
    assert_eq!(system.sql(row).await?, "1|read||00:00:02||2");
    system.hear(&[person.status("a", T + 1, "delivered")]).await?;
    assert_eq!(system.sql(row).await?, "2|read|00:00:01|00:00:02|3|2");

    system.hear(&[person.echo("b", T, "hello")]).await?;
    system.hear(&[person.status("b", T + 2, "read")]).await?;
    assert_eq!(system.sql(&format!("{row} where body = 'hello'")).await?, "3|read||00:00:02||5");
    Ok(())
}
