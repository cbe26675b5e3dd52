use std::time::{Duration, Instant};

use bustia_devkit::caller::{self, Caller};
use bustia_devkit::graph::Graph;

use crate::system::*;

const WATCHED_FOR: Duration = Duration::from_secs(20);

#[tokio::test]
async fn an_idle_processor_asks_little_of_the_database_and_still_wakes_for_everything() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    let system = System::on(stack).await?;
    let listener = system.listener(&[]).await?;
    system.hear(&[customer(1).text("a", now(), "hello")]).await?;
    system.configure_postgres("log_line_prefix", "%a ").await?;
    system.configure_postgres("log_statement", "all").await?;
    let statements = || system.postgres.process.log().matches("bustia LOG:  ").count();
    let connections = "select count(*) from pg_stat_activity where application_name = 'bustia'";
    system.shows(connections, "3").await?;

    let (before, started, client) = (statements(), Instant::now(), system.client().await?);
    while started.elapsed() < WATCHED_FOR {
        assert!(client.query_one(connections, &[]).await?.get::<_, i64>(0) <= 4);
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let each_second = (statements() - before) as f64 / started.elapsed().as_secs_f64();
    println!("{each_second:.2} statements a second");
    assert!(0.0 < each_second && each_second < 3.0, "{each_second} statements a second");

    system.sql("update bustia.leads set phone = '34600000002'").await?;
    system.shows("select count(*) from bustia.lead_edits", "0").await?;
    let serve = system.service(Role::Serve).await?;
    Caller::of(&serve).send("key", &caller::to("+34600000003", caller::template("shipped", "1"))).await?;
    system.shows("select state from bustia.sends", "accepted").await?;
    assert!(
        system.event_types(&listener).await?.contains(&"message.sent".into()) && graph.taken().len() == 1
    );
    Ok(())
}
