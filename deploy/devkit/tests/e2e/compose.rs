//! `docker-compose.yml`. No container runs: the real programs stand in for the images.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use bustia_devkit::caller::{self, Caller};
use bustia_devkit::graph::{GRAPH_TOKEN, Graph};
use bustia_devkit::meta::Meta;
use bustia_devkit::receiver::Receiver;
use bustia_devkit::released::Fixture;
use bustia_devkit::stack::process::{self, Process};
use bustia_devkit::stack::{APP_SECRET, ports, programs};

use crate::system::*;

const OWN_SERVICES: [&str; 4] = ["gateway", "processor", "watch", "console"];

fn shipped(path: &str) -> std::io::Result<String> {
    std::fs::read_to_string(programs::checkout().join(path))
}

async fn services(dir: &Path, env_file: &str) -> anyhow::Result<Value> {
    std::fs::write(dir.join("docker-compose.yml"), shipped("docker-compose.yml")?)?;
    std::fs::write(dir.join(".env"), env_file)?;
    let arguments = ["--profile", "console", "--profile", "https", "config"];
    let config =
        tool("docker-compose", |compose| compose.env_clear().current_dir(dir).args(arguments)).await?;
    Ok(serde_norway::from_str::<Value>(&config)?["services"].take())
}

fn words(json: &Value) -> Vec<&str> {
    json.as_array().unwrap().iter().map(text).collect()
}

/// All that look like settings.
fn variables_in(text: &str) -> BTreeSet<String> {
    let words =
        text.split(|letter: char| !letter.is_ascii_uppercase() && !letter.is_ascii_digit() && letter != '_');
    let is_setting = |word: &&str| {
        ["BUSTIA_", "WHATSAPP_", "NATS_", "DATABASE_", "AWS_"]
            .iter()
            .any(|prefix| word.len() > prefix.len() && word.starts_with(prefix))
    };
    words.filter(is_setting).map(str::to_owned).collect()
}

#[tokio::test]
async fn every_setting_reaches_the_services_that_read_it() -> Outcome {
    let (dir, mut read) = (tempfile::tempdir()?, Vec::new());
    assert!(
        services(dir.path(), &shipped("deploy/env.example")?).await.is_err(),
        "the password has a default"
    );
    let plain = services(dir.path(), "POSTGRES_PASSWORD=p").await?;
    for name in OWN_SERVICES {
        let command = words(&plain[name]["command"]);
        let help = Command::new(programs::built()?.join(command[0]))
            .env_clear()
            .args(&command[1..])
            .arg("--help")
            .output()?;
        let shared = if command[0] == "bustia-processor" { shared_settings()? } else { String::new() };
        let named = (String::from_utf8(help.stdout)? + &shared)
            .split("[env:")
            .skip(1)
            .filter_map(|rest| rest.split(']').next())
            .collect::<String>();
        read.push(variables_in(&named));
    }
    let documented = variables_in(&shipped("docs/settings.md")?);
    let all: BTreeSet<_> = read.iter().flatten().chain(&documented).collect();
    let given = services(
        dir.path(),
        &all.iter()
            .map(|name| format!("{name}=given\n"))
            .chain(["POSTGRES_PASSWORD=p".into()])
            .collect::<String>(),
    )
    .await?;
    // These are about the inside of the container.
    let gets = |service: &str, name: &str| {
        name.ends_with("_LISTEN")
            || name == "BUSTIA_SECRETS_DIR"
            || given[service]["environment"][name] == "given"
    };

    for (service, names) in OWN_SERVICES.into_iter().zip(&read) {
        assert!(names.len() > 10);
        assert_eq!(Vec::from_iter(names.iter().filter(|name| !gets(service, name))), [""; 0], "{service}");
        assert_eq!(
            Vec::from_iter(
                names.iter().filter(|name| !documented.contains(name.trim_end_matches("_FILE"))
                    && !documented.contains(*name))
            ),
            [""; 0]
        );
    }
    assert_eq!(
        Vec::from_iter(
            documented.iter().filter(|name| !OWN_SERVICES.iter().any(|service| gets(service, name)))
        ),
        [""; 0]
    );

    let having = |is_counted: fn(&Value) -> bool| {
        Vec::from_iter(
            plain
                .as_object()
                .unwrap()
                .iter()
                .filter(|(_, service)| is_counted(service))
                .map(|(name, _)| name),
        )
    };
    assert_eq!(having(|service| !service["build"].is_null()), ["gateway"]);
    assert_eq!(having(|service| service["profiles"].is_null() && !service["ports"].is_null()), ["gateway"]);
    assert_eq!(having(|service| service["logging"]["options"]["max-size"].is_null()), [""; 0]);
    let no_domain = Command::new("sh")
        .env_clear()
        .args(["-c", &words(&plain["caddy"]["command"])[2].replace("$$", "$")])
        .output()?;
    assert!(String::from_utf8(no_domain.stderr)?.contains("set it in .env"));
    Ok(())
}

/// Runs the two services that set things up, and NATS. Only what a container would have to itself is moved.
async fn set_up(stack: &Stack, config: &Value) -> anyhow::Result<Process> {
    let (port, here) = (ports::free(), stack.dir.display().to_string());
    let moves = [
        ("/run/passwords", here.clone()),
        ("/setup/", String::new()),
        ("/etc/nats/bustia.conf", "nats.conf".into()),
        ("\"/data\"", "\"bundled\"".into()),
        ("0.0.0.0:4222", format!("127.0.0.1:{port}")),
        ("0.0.0.0:8222", format!("127.0.0.1:{}", ports::free())),
        ("@nats:4222", format!("@127.0.0.1:{port}")),
        ("@postgres:5432", format!("@127.0.0.1:{}", stack.postgres.port)),
        ("exec nats-server", format!("exec {}", programs::recent_nats()?.display())),
    ];
    let moved = |text: &str| moves.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
    for (folder, file) in
        [("deploy/compose", "passwords.sh"), ("deploy/compose", "role.sql"), ("deploy", "nats.conf")]
    {
        std::fs::write(stack.dir.join(file), moved(&shipped(&format!("{folder}/{file}"))?))?;
    }
    ["servers", "gateway", "processor", "watch"]
        .iter()
        .try_for_each(|folder| std::fs::create_dir(stack.dir.join(folder)))?;
    let command = |name: &str| {
        let words = words(&config[name]["entrypoint"]);
        let mut command = Command::new(programs::find(words[0])?);
        command.current_dir(&stack.dir).args(words[1..].iter().map(|word| moved(word)));
        command.envs(
            config[name]["environment"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (name, text(value))),
        );
        anyhow::Ok(command)
    };
    for name in ["passwords", "role", "passwords", "role"] {
        process::run(command(name)?).await?.succeeded()?;
    }
    Process::spawn(command("nats")?, stack.dir.join("logs/bundled-nats.log"), Signal::SIGINT)
}

#[tokio::test]
async fn an_old_deployment_keeps_its_data_and_each_role_works_with_its_least_permissions() -> Outcome {
    let mut old = Fixture::Format1.open().await?;
    let (stack, graph, channel) = (&mut old, Graph::start()?, Receiver::start()?);
    stack.sql("delete from bustia.destinations").await?;

    let password = url::Url::parse(&stack.postgres.url())?.password().unwrap().to_owned();
    let env_file = format!(
        "WHATSAPP_APP_SECRET={APP_SECRET}\nWHATSAPP_VERIFY_TOKEN=v\nPOSTGRES_PASSWORD={password}\nBUSTIA_API_TOKEN={API_TOKEN}\nBUSTIA_STREAM_MAX_BYTES=2MB\n\
         WHATSAPP_GRAPH_URL={}\nWHATSAPP_GRAPH_TOKEN={GRAPH_TOKEN}\nBUSTIA_ALERT_URL={}\nBUSTIA_ARCHIVE=/var/lib/bustia/archive\n",
        graph.url, channel.url
    );
    let config = services(&stack.dir, &env_file).await?;
    let nats = set_up(stack, &config).await?;

    let ([webhook_port, api_port], mut running) = ([ports::free(), ports::free()], Vec::new());
    let command = |name: &str, words: &[&str], ops_port: u16| {
        let own_folder = if name == "console" { "processor" } else { name };
        assert!(config[name]["volumes"].to_string().contains(&format!("{own_folder}-passwords")));
        let moved = |value: &str| match value {
            "0.0.0.0:8080" => format!("127.0.0.1:{webhook_port}"),
            "0.0.0.0:8081" => format!("127.0.0.1:{api_port}"),
            "0.0.0.0:9090" => format!("127.0.0.1:{ops_port}"),
            "/run/bustia" => own_folder.into(),
            other => other.replace("/var/lib/bustia/", ""),
        };
        let mut command = Command::new(stack.binaries.join(words[0]));
        let variables = config[name]["environment"].as_object().unwrap().iter();
        command
            .env_clear()
            .current_dir(&stack.dir)
            .args(&words[1..])
            .envs(variables.filter_map(|(name, value)| Some((name, moved(value.as_str()?)))));
        command
    };
    for name in OWN_SERVICES {
        let (ops_port, log) = (ports::free(), stack.dir.join(format!("logs/{name}.log")));
        let mut service =
            Process::spawn(command(name, &words(&config[name]["command"]), ops_port), log, Signal::SIGKILL)?;
        let check = &words(&config[name]["healthcheck"]["test"])[1..];
        service
            .ready(async || process::run(command(name, check, ops_port)).await?.succeeded().map(drop))
            .await?;
        running.push(service);
    }

    // Enough to make the stream be trimmed, and then everything else that uses NATS.
    let long = |number: u32| webhook([&customer(2).text(&number.to_string(), now(), &"word ".repeat(4000))]);
    Meta::new(vec![format!("http://127.0.0.1:{webhook_port}/webhook")], APP_SECRET)
        .deliver_all((0..84).map(long))
        .await?;
    running[1].logs("trimming").await?;
    Caller::at(&format!("http://127.0.0.1:{api_port}"))
        .send("key", &caller::to("+34600000002", caller::text("hi")))
        .await?;
    stack.shows("select state from bustia.sends", "accepted").await?;
    for arguments in
        ["replay", "erase --phone +34600000002 --yes", "stream --max-bytes 10MB", "alarms ack data_lost"]
    {
        let words: Vec<_> = ["bustia-processor"].into_iter().chain(arguments.split(' ')).collect();
        process::run(command("processor", &words, 0)).await?.succeeded()?;
    }
    let status =
        process::run(command("watch", &["bustia-processor", "status", "--json"], 0)).await?.json()?;
    assert_eq!(["gateways", "processors"].map(|role| status["nats"][role].as_array().unwrap().len()), [1, 1]);
    drop((running.remove(3), running.remove(1)));
    wait::holds("watch to tell", async || {
        Ok(channel.accepted().iter().any(|post| text(&post["text"]).contains("[no_processor]")))
    })
    .await?;

    assert!(!nats.log().contains("Violation"), "{}", nats.log());
    assert!(stack.sql(OWNERS).await?.contains("34600009001||hello"));
    assert_eq!(stack.sql("select distinct usename, usesuper from pg_stat_activity join pg_user using (usename) where application_name = 'bustia'").await?, "bustia|f");
    Ok(())
}

/// The part of the processor's help that its commands do not repeat.
fn shared_settings() -> anyhow::Result<String> {
    let help = Command::new(programs::built()?.join("bustia-processor")).arg("--help").output()?;
    let help = String::from_utf8(help.stdout)?;
    let section = help.lines().skip_while(|line| *line != "Settings of every command:").skip(1);
    Ok(section.take_while(|line| line.is_empty() || line.starts_with(' ')).collect())
}
