//! Processors wait for each other only where they have the same person in hand.

use crate::testing::*;

#[tokio::test]
async fn a_crms_trigger_that_counts_leads_in_one_row_stops_no_processor() -> Outcome {
    let system = System::start().await?;
    let _others = system.services(Role::Processor, 2).await?;
    let counting = "create table counted as select 0 as leads;
                    create function tally() returns trigger language plpgsql as $$
                    begin update counted set leads = leads + 1; perform pg_sleep(0.005); return null; end $$;
                    create trigger tally after insert on bustia.leads for each row execute function tally()";
    system.sql(counting).await?;
    system
        .meta
        .deliver_all((0..400).map(|number| webhook([&customer(number).text("a", T, "hello")])))
        .await?;
    system.drained().await?;
    assert_eq!(
        system.sql("select leads, (select count(*) from bustia.dead_letters) from counted").await?,
        "400|0"
    );
    Ok(())
}
