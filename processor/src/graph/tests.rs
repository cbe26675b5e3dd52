//! An app that has "Require App Secret" turned on.

use crate::testing::*;

#[tokio::test]
async fn sends_go_with_a_proof_wait_for_a_secret_that_is_missing_and_follow_its_rotation() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    sender.graph.world().setup.requires_app_secret = true;
    sender.notify(1, "first").await?;
    sender.shows("select count(*) from bustia.sends where state <> 'queued'", "1").await?;
    assert_eq!(sender.sql("select state from bustia.sends").await?, "accepted");

    sender.graph.world().setup.app_secret = "the next secret".into();
    let id = sender.notify(1, "second").await?;
    assert!(sender.raises("sending_paused").await?.contains("WHATSAPP_APP_SECRET"));

    let file = sender.file("secrets", "an older secret")?;
    sender.env.remove("WHATSAPP_APP_SECRET");
    sender.set("WHATSAPP_APP_SECRET_FILE", file);
    sender.processor = sender.service(Role::Processor).await?;
    sender.file("secrets", "the next secret\nan older secret\n")?;
    sender.reaches(&id, "accepted").await?;

    // The proof is now wrong, and no longer wanted.
    let setup = bustia_devkit::graph::Setup { app_secret: "unknown here".into(), ..Default::default() };
    sender.graph.world().setup = setup;
    sender.reaches(&sender.notify(1, "third").await?, "accepted").await?;
    assert_eq!(sender.taken(3).await?, ["first", "second", "third"]);
    Ok(())
}
