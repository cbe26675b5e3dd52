use bustia_devkit::receiver::Receiver;

use crate::recipes::shell;
use crate::system::*;

#[tokio::test]
async fn the_warning_of_a_muted_catch_up_prints_a_command_that_works() -> Outcome {
    let (mut system, bot) = (System::start().await?, Receiver::start()?);
    system.json(&["destinations", "add", "the bot", &bot.url, "--types", "message.received"]).await?;
    let backup = system.backup().await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    system.event_types(&bot).await?;
    system.restore(&backup).await?;

    let warning = system.raises("events_muted").await?;
    shell(&system, warning.split('`').nth(1).unwrap(), &[]).await?;
    system.event_types(&bot).await?;
    assert_eq!(bodies(&bot), ["hello", "hello"]);
    Ok(())
}
