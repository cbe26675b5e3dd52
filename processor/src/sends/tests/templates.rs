//! What the sender reads from Meta about a number and its templates.

use std::time::Duration;

use crate::testing::*;

#[tokio::test]
async fn a_list_of_templates_that_is_slow_stops_no_template() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.world().setup.templates_take = Duration::from_secs(9);
    sender.reaches(&sender.notify(1, "7").await?, "accepted").await?;
    sender.shows("select body from bustia.messages", "Order 7 has shipped.").await
}

#[tokio::test]
async fn a_template_that_meta_moves_to_marketing_at_once_spares_those_who_opted_out() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.hear(&[customer(1).preference(T, "stop")]).await?;
    let named = json!({"message_template_name": "shipped", "message_template_language": "en"});
    let notice =
        |category| Item::notice("template_category_update", named.clone()).with("new_category", category);
    // This only says that it will be moved.
    sender.hear(&[notice("UTILITY").with("correct_category", "MARKETING")]).await?;
    sender.reaches(&sender.notify(1, "before").await?, "accepted").await?;

    sender.hear(&[notice("MARKETING").with("previous_category", "UTILITY")]).await?;
    sender.notify(1, "after").await?;
    sender.notify(2, "other").await?;
    sender.shows("select count(*) from bustia.sends where state = 'queued'", "0").await?;
    assert_eq!(sender.taken(2).await?, ["before", "other"]);
    assert_eq!(sender.graph.taken()[1].route, "marketing_messages");
    Ok(())
}

#[tokio::test]
async fn a_number_that_is_also_on_the_business_app_keeps_to_twenty_a_second() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.world().setup.is_on_business_app = true;
    sender.graph.world().messaging.statuses.clear();
    futures_util::future::try_join_all(
        (0..61).map(async |number| sender.notify(number, &number.to_string()).await),
    )
    .await?;
    sender.taken(61).await?;
    // A busy machine can only make this longer. Three full seconds and one more send cannot fit in two.
    let taken = sender.graph.taken();
    assert!(taken[60].at - taken[0].at > Duration::from_secs(2));
    Ok(())
}
