use std::process::Command;

use bustia_devkit::graph::{File, GRAPH_TOKEN, Graph};
use bustia_devkit::stack::process::Process;
use bustia_devkit::stack::{ports, programs};

use crate::system::*;

const STATES: &str = "select media_id, state, attempts, last_error from bustia.media order by 1";

#[tokio::test]
async fn an_expired_token_raises_the_alarm_and_a_new_one_resumes_the_copy() -> Outcome {
    let mut stack = Stack::start().await?;
    let graph = Graph::serve(&mut stack)?;
    stack.set("WHATSAPP_GRAPH_TOKEN", "expired");
    let mut system = System::on(stack).await?;
    system.hear(&[graph.document(&customer(1), "file", T, File::of("waited"))]).await?;
    system.shows("select token_refused from bustia.media", "t").await?;
    assert_eq!(system.alarms().await?, ["graph_token"]);

    system.set("WHATSAPP_GRAPH_TOKEN", GRAPH_TOKEN);
    system.processor.end(Signal::SIGTERM).await?;
    let _restarted = system.service(Role::Processor).await?;
    system.shows(STATES, "file|stored|1|").await?;
    assert_eq!(system.alarms().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_large_file_goes_to_s3_in_parts_and_is_served_only_as_a_download() -> Outcome {
    let (mut stack, port) = (Stack::start().await?, ports::free());
    let mut moto = Command::new(programs::find("moto_server")?);
    moto.args(["-H", "127.0.0.1", "-p", &port.to_string()]);
    let _s3 = Process::spawn(moto, stack.dir.join("logs/s3.log"), Signal::SIGTERM)?;
    ports::listening(port).await?;
    let endpoint = format!("http://127.0.0.1:{port}");
    bustia_devkit::http().put(format!("{endpoint}/bucket")).send().await?.error_for_status()?;

    let graph = Graph::serve(&mut stack)?;
    stack.set("BUSTIA_MEDIA_STORE", "s3://bucket/whatsapp");
    stack.set("AWS_ENDPOINT", &endpoint);
    stack.set("AWS_ALLOW_HTTP", true);
    stack.set("AWS_ACCESS_KEY_ID", "test");
    stack.set("AWS_SECRET_ACCESS_KEY", "test");
    let (system, bytes) = (System::on(stack).await?, "<script>alert(1)</script>".repeat(250_000));
    let message = graph.document(&customer(1), "file", T, File::of(bytes.clone()));
    system.hear(std::slice::from_ref(&message)).await?;
    system.shows("select state, size from bustia.media", "stored|6250000").await?;

    let api = Api::start(&system).await?;
    let download = api.fetch(&format!("/v1/messages/{}/media", escaped(message.wamid()))).await?;
    assert_eq!(download.headers()["content-type"], "application/octet-stream");
    assert_eq!(download.headers()["content-disposition"], "attachment; filename*=UTF-8''.._.._page__.html");
    assert!(download.text().await? == bytes);

    let holds_a_file = async || {
        let listing = bustia_devkit::http().get(format!("{endpoint}/bucket")).send().await?.text().await?;
        anyhow::Ok(listing.contains("<Key>whatsapp/"))
    };
    assert!(holds_a_file().await?);
    system.json(&["erase", "--phone", "34600000001", "--yes"]).await?;
    assert!(!holds_a_file().await?);
    Ok(())
}

#[tokio::test]
#[ignore = "it needs SeaweedFS: deploy/test-production runs it"]
async fn media_is_copied_and_erased_with_a_key_that_may_not_list_the_bucket() -> Outcome {
    let mut stack = Stack::start().await?;
    let (graph, _s3) = (Graph::serve(&mut stack)?, stack.s3(&["Read", "Write"]).await?);
    stack.set("BUSTIA_MEDIA_STORE", "s3://bustia/media");
    let system = System::on(stack).await?;
    system.hear(&[graph.document(&customer(1), "file", T, File::of(vec![7; 6_000_000]))]).await?;
    system.shows(STATES, "file|stored|1|").await?;
    assert_eq!(
        system.run(&["export", "--phone", "+34600000001"]).await?.json()?["media"][0]["size"],
        6_000_000
    );
    system.json(&["erase", "--phone", "+34600000001", "--yes"]).await?;
    system.shows("select count(*) from bustia.media_trash", "0").await
}
