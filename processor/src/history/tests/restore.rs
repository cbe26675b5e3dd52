use crate::testing::*;

const BODIES: &str = "select string_agg(body, ' ' order by body) from bustia.messages";

#[tokio::test]
async fn a_database_emptied_under_running_processors_is_rebuilt() -> Outcome {
    let system = System::start().await?;
    let _second = system.service(Role::Processor).await?;
    system.hear(&[customer(1).text("a", T, "one"), customer(2).text("a", T, "two")]).await?;
    wait::until("the drop", async || system.sql("drop schema bustia cascade").await).await?;
    system.shows(BODIES, "one two").await
}

#[tokio::test]
async fn a_database_of_another_namespace_is_refused() -> Outcome {
    let system = System::start().await?;
    let refused = system.run(&["--namespace", "shop"]).await?;
    assert!(
        refused.code == Some(2)
            && refused.stderr.contains(&format!("belongs to namespace {}", system.namespace)),
        "{refused:?}"
    );
    Ok(())
}
