//! The shipped deployment files. No container runs: the real binaries stand in for the images.

use std::process::Command;

use bustia_devkit::meta::Meta;
use bustia_devkit::stack::nats::NatsKind;
use bustia_devkit::stack::process::{self, Process};
use bustia_devkit::stack::{APP_SECRET, ports, programs};

use crate::system::*;

fn shipped(path: &str) -> std::io::Result<String> {
    std::fs::read_to_string(programs::checkout().join(path))
}

async fn compose_config(dir: &std::path::Path, env_file: &str) -> anyhow::Result<Value> {
    std::fs::write(dir.join("docker-compose.yml"), shipped("docker-compose.yml")?)?;
    std::fs::write(dir.join(".env"), env_file)?;
    let arguments = ["--profile", "console", "--profile", "https", "config"];
    let config =
        tool("docker-compose", |compose| compose.env_clear().current_dir(dir).args(arguments)).await?;
    Ok(serde_norway::from_str(&config)?)
}

#[tokio::test]
async fn the_binaries_run_with_the_commands_and_variables_that_compose_gives_them() -> Outcome {
    let stack = Stack::start_on(NatsKind::SyncAlways).await?;
    let example = shipped("deploy/env.example")?;
    assert!(compose_config(&stack.dir, &example).await.is_err(), "a secret has a default");
    stack.sql("alter user postgres password 'p@ss/word'").await?;
    let secrets = format!(
        "WHATSAPP_APP_SECRET={APP_SECRET}\nWHATSAPP_VERIFY_TOKEN=v\nPOSTGRES_PASSWORD=p@ss/word\nBUSTIA_API_TOKEN=t\n"
    );
    let config = compose_config(&stack.dir, &(example + &secrets)).await?;
    let services = config["services"].as_object().unwrap();

    let published =
        services.iter().filter(|(_, service)| service["profiles"].is_null() && !service["ports"].is_null());
    assert_eq!(published.map(|(name, _)| name).collect::<Vec<_>>(), ["gateway"]);
    assert!(services["processor"]["container_name"].is_null(), "it could not be scaled");

    let (webhook_port, mut running) = (ports::free(), Vec::new());
    for name in ["gateway", "processor", "processor", "processor", "watch", "console"] {
        // Only what a container would have to itself changes: addresses, and the volume's place.
        let moves = [
            ("nats://nats:4222", stack.nats.url()),
            ("host=postgres port=5432", format!("host=127.0.0.1 port={}", stack.postgres.port)),
            ("0.0.0.0:8080", format!("127.0.0.1:{webhook_port}")),
            ("0.0.0.0:8081", format!("127.0.0.1:{}", ports::free())),
            ("0.0.0.0:9090", format!("127.0.0.1:{}", ports::free())),
            ("/var/lib/bustia", stack.dir.display().to_string()),
        ];
        let moved =
            |value: &str| moves.iter().fold(value.to_owned(), |value, (from, to)| value.replace(from, to));
        let command = |words: &[Value]| {
            let mut command = Command::new(stack.binaries.join(text(&words[0])));
            let variables = services[name]["environment"].as_object().unwrap().iter();
            command
                .env_clear()
                .envs(variables.filter_map(|(name, value)| Some((name, moved(value.as_str()?)))));
            command.args(words[1..].iter().map(text));
            command
        };
        let log = stack.dir.join(format!("logs/{name}.log"));
        let mut service =
            Process::spawn(command(services[name]["command"].as_array().unwrap()), log, Signal::SIGTERM)?;
        let check = &services[name]["healthcheck"]["test"].as_array().unwrap()[1..];
        service.ready(async || process::run(command(check)).await?.succeeded().map(drop)).await?;
        running.push(service);
    }

    let meta = Meta::new(vec![format!("http://127.0.0.1:{webhook_port}/webhook")], APP_SECRET);
    meta.send(&[customer(1).text("a", T, "hello")]).await?;
    stack.drained().await?;
    assert_eq!(running[0].log().matches("WARN").count(), 0);
    let url = format!("host=127.0.0.1 port={} user=postgres password=p@ss/word", stack.postgres.port);
    assert_eq!(
        tool("psql", |psql| psql.args(["-XAtc", "select phone from bustia.leads", &url])).await?,
        "34600000001\n"
    );
    Ok(())
}

#[tokio::test]
async fn nats_accepts_its_configuration_and_the_alert_rules_pass_their_tests() -> Outcome {
    let mut nats = Command::new(programs::recent_nats()?);
    nats.current_dir(programs::checkout()).args(["-t", "-c", "deploy/nats.conf"]);
    assert!(process::run(nats).await?.succeeded()?.stderr.contains("is valid"));

    let monitoring = programs::checkout().join("deploy/monitoring");
    let report = tool("promtool", |promtool| {
        promtool.current_dir(monitoring).args(["test", "rules", "alerts.test.yml"])
    })
    .await?;
    assert!(report.contains("SUCCESS"), "{report}");
    Ok(())
}

#[tokio::test]
async fn every_metric_in_the_dashboard_and_the_alert_rules_exists() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;

    let dashboard: Value = serde_json::from_str(&shipped("deploy/monitoring/dashboard.json")?)?;
    let used = dashboard["panels"].to_string() + &shipped("deploy/monitoring/alerts.yml")?;
    let words = used.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("bustia_")).collect();
    assert!(names.len() > 10);
    let compare = async || {
        let pages = system.gateway.ops("/metrics").await?.text().await?
            + &system.processor.ops("/metrics").await?.text().await?;
        let absent: Vec<_> = names.iter().filter(|name| !pages.contains(**name)).collect();
        anyhow::ensure!(absent.is_empty(), "{absent:?}");
        Ok(())
    };
    wait::until("every metric", compare).await
}
