use std::process::Command;

use bustia_devkit::receiver::Receiver;
use bustia_devkit::stack::process::Process;
use bustia_devkit::stack::{ports, programs};

use crate::api_client::{Api, escaped};
use crate::graph::{File, GRAPH_TOKEN, Graph};
use crate::system::*;

const STATES: &str = "select media_id, state, attempts, last_error from bustia.media order by 1";

#[tokio::test]
async fn a_file_is_stored_only_whole_and_a_failure_never_costs_the_message() -> Outcome {
    let (mut stack, elsewhere) = (Stack::start().await?, Receiver::start()?);
    let graph = Graph::serve(&mut stack)?;
    stack.set("BUSTIA_MEDIA_MAX_BYTES", "1MB");
    let system = System::on(stack).await?;
    let files = [
        ("corrupted", File { corrupted: 1, ..File::of("second try") }),
        ("expired", File { expired: 1, ..File::of("fresh url") }),
        ("large", File::of(vec![0; 1_000_001])),
        ("moved", File { moved_to: Some(elsewhere.url.clone()), ..File::default() }),
    ];
    system.hear(&files.map(|(id, file)| graph.document(&customer(1), id, T, file))).await?;

    let expected = "corrupted|stored|2|\nexpired|stored|1|\n\
                    large|failed|1|the file is over BUSTIA_MEDIA_MAX_BYTES\n\
                    moved|failed|1|the file's URL is not on one of Meta's hosts";
    system.shows(STATES, expected).await?;
    let mut stored = files_under(&system.dir.join("media"));
    stored.sort();
    assert_eq!(stored, [b"fresh url".as_slice(), b"second try"]);
    assert_eq!(elsewhere.requests().len(), 0);
    assert_eq!(system.sql("select count(*) from bustia.activities").await?, "4");
    assert_eq!(system.sql("select bool_and(path ~ '^[0-9a-f]{2}/[0-9a-f]+$') from bustia.media").await?, "t");
    Ok(())
}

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
