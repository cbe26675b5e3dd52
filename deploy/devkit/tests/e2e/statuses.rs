use bustia_devkit::meta::Meta;
use bustia_devkit::meta::scenario::STATUSES;
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::system::*;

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
