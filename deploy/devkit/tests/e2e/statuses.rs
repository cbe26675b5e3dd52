use bustia_devkit::meta::Meta;
use bustia_devkit::meta::scenario::STATUSES;
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::system::*;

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

/// Bodies are large enough that each pull holds few, so that every processor gets some.
#[tokio::test]
async fn overlapping_status_batches_never_deadlock() -> Outcome {
    let stack = Stack::start().await?;
    let (gateway, processors) =
        (stack.service(Role::Gateway).await?, stack.services(Role::Processor, 4).await?);
    // Slows each row, so that transactions overlap on however few cores.
    stack.sql("create function dawdle() returns trigger language plpgsql as $$ begin perform pg_sleep(0.001); return new; end $$;
               create trigger dawdle before insert on bustia.message_rows for each row execute function dawdle()").await?;
    let (meta, mut random) = (Meta::to([&gateway]), StdRng::seed_from_u64(1));
    let have_overlapped = async || {
        let mut working = 0;
        for processor in &processors {
            working += usize::from(processor.metric("bustia_processor_webhooks_total").await? > Some(0.0));
        }
        anyhow::Ok(working > 1)
    };
    let mut round = 0;
    while round < 8 || !have_overlapped().await? {
        round += 1;
        assert!(round < 100, "nothing overlapped");
        for turn in 0..8 {
            let status = |key: usize| {
                customer(1).status(&format!("{round} {key}"), T - turn as i64, STATUSES[(key + turn) % 4])
            };
            let mut items = (0..30).map(status).collect_vec();
            items.shuffle(&mut random);
            meta.deliver(packed(&items)).await?;
            // So that each body is a pull of its own.
            stack.handed_out().await?;
        }
    }
    stack.drained().await?;
    assert_eq!(
        stack.sql("select status, count(*) from bustia.messages group by 1").await?,
        format!("played|{}", 30 * round)
    );
    assert!(!stack.postgres.process.log().contains("deadlock"));

    Ok(())
}
