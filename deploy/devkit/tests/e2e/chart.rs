//! The Helm chart. No kubelet runs: an API server judges it, and the real binaries stand in for its pods.

use std::path::Path;
use std::process::Command;

use bustia_devkit::meta::Meta;
use bustia_devkit::meta::item::ACCOUNT_ID;
use bustia_devkit::stack::process::{self, Process};
use bustia_devkit::stack::{APP_SECRET, ports, programs};

use crate::system::*;

async fn helm(dir: &Path, arguments: &[&str]) -> anyhow::Result<String> {
    let values = json!({
        "image": {"repository": "registry.example/bustia"},
        "businesses": [
            {"namespace": "whatsapp", "secret": "main", "archive": "none"},
            {"namespace": "corner_shop", "secret": "shop", "archive": "none", "accounts": [ACCOUNT_ID], "environmentSecret": "s3", "settings": {"BUSTIA_SEND_RATE": 20}},
        ],
        "settings": {"BUSTIA_STREAM_MAX_BYTES": 1_000_000_000},
        "processor": {"autoscaling": {"enabled": true, "natsMonitoring": "nats:8222"}},
        "serve": {"enabled": true},
        "ingress": {"host": "whatsapp.example.com", "tlsSecret": "tls"},
        "monitoring": {"enabled": true},
    });
    std::fs::write(dir.join("values.json"), values.to_string())?;
    let chart = programs::checkout().join("deploy/helm/bustia");
    tool("helm", |helm| {
        helm.env_clear()
            .env("HOME", dir)
            .current_dir(dir)
            .args(arguments)
            .arg("bustia")
            .arg(chart)
            .args(["-f", "values.json"])
    })
    .await
}

/// Returns etcd and the API server, and leaves `.kube/config` in the folder.
async fn cluster(dir: &Path) -> anyhow::Result<[Process; 2]> {
    tool("openssl", |openssl| openssl.current_dir(dir).args(["genrsa", "-out", "accounts.key"])).await?;
    std::fs::write(dir.join("tokens.csv"), "token,admin,1,system:masters\n")?;
    let ([clients, peers], port) =
        ([(); 2].map(|()| format!("http://127.0.0.1:{}", ports::free())), ports::free());
    let start = |program: &str, arguments: String| {
        let mut command = Command::new(programs::find(program)?);
        command.env_clear().current_dir(dir).args(arguments.split_whitespace());
        Process::spawn(command, dir.join(format!("{program}.log")), Signal::SIGKILL)
    };
    let etcd = start(
        "etcd",
        format!(
            "--listen-client-urls {clients} --advertise-client-urls {clients} --listen-peer-urls {peers}"
        ),
    )?;
    let arguments = format!(
        "--etcd-servers {clients} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none --secure-port {port}
         --cert-dir certificates --token-auth-file tokens.csv --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer https://localhost
         --service-account-key-file accounts.key --service-account-signing-key-file accounts.key"
    );
    let mut server = start("kube-apiserver", arguments)?;
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": format!("https://127.0.0.1:{port}"), "insecure-skip-tls-verify": true}}],
        "users": [{"name": "test", "user": {"token": "token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    });
    std::fs::create_dir(dir.join(".kube"))?;
    std::fs::write(dir.join(".kube/config"), config.to_string())?;
    server
        .ready(async || {
            kubectl(dir, "label namespace default pod-security.kubernetes.io/warn=restricted").await.map(drop)
        })
        .await?;
    Ok([etcd, server])
}

async fn kubectl(dir: &Path, arguments: &str) -> anyhow::Result<String> {
    tool("kubectl", |kubectl| {
        kubectl.env_clear().env("HOME", dir).current_dir(dir).args(arguments.split(' '))
    })
    .await
}

/// Has the kind's name, and accepts any content.
fn stand_in_definition(group: &str, version: &str, kind: &str) -> String {
    let (plural, schema) =
        (kind.to_lowercase() + "s", json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    let versions =
        json!([{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]);
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")}, "spec": spec}).to_string()
}

#[tokio::test]
#[ignore = "it needs Helm and Kubernetes: deploy/test-production runs it"]
async fn a_real_api_server_accepts_the_chart_under_the_restricted_profile() -> Outcome {
    let dir = tempfile::tempdir()?;
    let (dir, _servers) = (dir.path(), cluster(dir.path()).await?);
    let kinds = [
        ("keda.sh", "v1alpha1", "ScaledObject"),
        ("monitoring.coreos.com", "v1", "PodMonitor"),
        ("monitoring.coreos.com", "v1", "PrometheusRule"),
    ];
    std::fs::write(
        dir.join("kinds.json"),
        kinds.map(|(group, version, kind)| stand_in_definition(group, version, kind)).concat(),
    )?;
    kubectl(dir, "apply -f kinds.json").await?;
    wait::until("the kinds", async || kubectl(dir, "get scaledobjects,podmonitors,prometheusrules").await)
        .await?;

    std::fs::write(dir.join("all.yaml"), helm(dir, &["template"]).await?)?;
    let accepted =
        kubectl(dir, "apply --dry-run=server --validate=strict --warnings-as-errors -f all.yaml").await?;
    assert_eq!(
        ["deployment.apps/", "job.batch/", "scaledobject."].map(|kind| accepted.matches(kind).count()),
        [7, 2, 2]
    );
    // With no controller a hook's Job would never end.
    helm(dir, &["install", "--no-hooks"]).await?;
    helm(dir, &["upgrade", "--no-hooks", "--set", "image.tag=next"]).await.map(drop)
}

#[tokio::test]
#[ignore = "it needs Helm: deploy/test-production runs it"]
async fn the_binaries_run_with_the_commands_and_variables_that_the_chart_renders() -> Outcome {
    let stack = Stack::start().await?;
    let rendered = helm(&stack.dir, &["template"]).await?;
    let objects: Vec<Value> =
        rendered.split("\n---").map(serde_norway::from_str).collect::<Result<_, _>>()?;
    let of_kind = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);

    let shop = stack.another_database("shop").await?;
    for (secret, database) in
        [("bustia-gateway", None), ("main", Some(stack.postgres.url())), ("shop", Some(shop.clone()))]
    {
        let (folder, mut keys) = (stack.dir.join(secret), stack.env.clone());
        keys.remove("DATABASE_URL");
        keys.extend(database.map(|url| ("DATABASE_URL".into(), url)));
        std::fs::create_dir(&folder)?;
        keys.iter().try_for_each(|(name, value)| std::fs::write(folder.join(name), value))?;
    }
    std::fs::write(stack.dir.join("routes"), text(&of_kind("ConfigMap").next().unwrap()["data"]["routes"]))?;

    let (webhook_port, mut running) = (ports::free(), Vec::new());
    for object in of_kind("Job").chain(of_kind("Deployment")) {
        let (pod, ops) = (&object["spec"]["template"]["spec"], format!("127.0.0.1:{}", ports::free()));
        let (container, secret) = (&pod["containers"][0], text(&pod["volumes"][0]["secret"]["secretName"]));
        let moved = |value: &str| match value {
            "0.0.0.0:8080" => format!("127.0.0.1:{webhook_port}"),
            "0.0.0.0:8081" => format!("127.0.0.1:{}", ports::free()),
            "0.0.0.0:9090" => ops.clone(),
            "/run/bustia/secrets" => secret.into(),
            other => other.replace("/run/bustia/routes/", ""),
        };
        let (words, variables) =
            (container["command"].as_array().unwrap(), container["env"].as_array().unwrap());
        let mut command = Command::new(stack.binaries.join(text(&words[0])));
        command.env_clear().current_dir(&stack.dir).args(words[1..].iter().map(text));
        command.envs(
            variables.iter().map(|variable| (text(&variable["name"]), moved(text(&variable["value"])))),
        );
        if object["kind"] == "Job" {
            process::run(command).await?.succeeded()?;
            continue;
        }
        let mut service = Process::spawn(
            command,
            stack.dir.join("logs").join(text(&object["metadata"]["name"])),
            Signal::SIGKILL,
        )?;
        for probe in ["livenessProbe", "readinessProbe"] {
            let url = format!("http://{ops}{}", text(&container[probe]["httpGet"]["path"]));
            service
                .ready(async || {
                    Ok(bustia_devkit::http().get(&url).send().await?.error_for_status().map(drop)?)
                })
                .await?;
        }
        running.push(service);
    }

    Meta::new(vec![format!("http://127.0.0.1:{webhook_port}/webhook")], APP_SECRET)
        .send(&[customer(1).text("a", T, "hello")])
        .await?;
    wait::holds("the shop's lead", async || Ok(stack.sql_on(&shop, OWNERS).await? == "34600000001||hello"))
        .await?;
    assert_eq!(stack.sql(OWNERS).await?, "");
    for scaler in of_kind("ScaledObject").map(|object| &object["spec"]["triggers"][0]["metadata"]) {
        stack
            .nats
            .jetstream()
            .await?
            .get_stream(text(&scaler["stream"]))
            .await?
            .consumer_info(text(&scaler["consumer"]))
            .await?;
    }
    Ok(())
}
