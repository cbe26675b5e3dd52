use bustia_devkit::graph::{File, Graph};

use crate::testing::*;

#[tokio::test]
async fn with_no_store_a_file_fails_quietly_and_is_copied_once_there_is_one() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    let store = stack.env.remove("BUSTIA_MEDIA_STORE").unwrap();
    let mut system = System::on(stack).await?;
    system.hear(&[graph.document(&customer(1), "file", now(), File::of("scan"))]).await?;
    system
        .shows("select state, last_error like '%BUSTIA_MEDIA_STORE%' from bustia.media", "failed|t")
        .await?;
    assert_eq!(system.alarms().await?, [""; 0]);

    system.set("BUSTIA_MEDIA_STORE", &store);
    let _copying = system.service(Role::Processor).await?;
    system.shows("select state from bustia.media", "stored").await
}
