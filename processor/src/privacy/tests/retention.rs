use bustia_devkit::graph::{File, Graph};

use crate::testing::*;

const BODIES: &str = "select string_agg(body, ' '), count(*) from bustia.messages";

#[tokio::test]
async fn old_messages_and_their_media_are_purged_and_no_replay_revives_them() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    let mut system = System::on(stack).await?;
    let (person, long_ago) = (customer(1), now() - 40 * DAY);
    let old: Vec<_> = (0..1200).map(|number| person.text(&number.to_string(), long_ago, "old")).collect();
    system.meta.deliver(packed(&old)).await?;
    system
        .hear(&[
            graph.document(&person, "file", long_ago, File::of("old")),
            person.text("new", now(), "recent"),
        ])
        .await?;
    system.shows("select state from bustia.media", "stored").await?;

    system.set("BUSTIA_RETENTION", "30d");
    let purging = system.service(Role::Processor).await?;
    system.shows(BODIES, "recent|1").await?;
    wait::holds("an empty media store", async || Ok(files_under(&system.dir.join("media")).is_empty()))
        .await?;
    system
        .shows("select count(*) from bustia.phone_sightings where at < now() - interval '30 days'", "0")
        .await?;
    drop(purging);

    system.env.remove("BUSTIA_RETENTION");
    system.json(&["replay"]).await?;
    assert_eq!(system.sql(BODIES).await?, "recent|1");
    assert_eq!(system.sql("select phone from bustia.leads").await?, "34600000001");
    Ok(())
}

#[test]
fn minutes_are_not_taken_for_months() {
    let parse = |period| {
        <crate::app::Cli as clap::Parser>::try_parse_from(["bustia-processor", "--retention", period])
    };
    assert!(parse("6m").is_err_and(|error| error.to_string().contains("minutes")));
    assert!(parse("1d").is_ok());
}
