//! The shipped Caddyfile, in real Caddy.

use std::process::Command;

use bustia_devkit::meta::Meta;
use bustia_devkit::stack::process::{self, Process};
use bustia_devkit::stack::{APP_SECRET, ports, programs};

use crate::system::*;

/// Keeps Caddy to loopback, and out of the machine's trust store.
const PRIVATE: &str =
    "{\n admin off\n default_bind 127.0.0.1\n auto_https disable_redirects\n skip_install_trust\n}\n";

async fn caddy(
    stack: &Stack,
    gateway: &Service,
    site: &str,
    clients: &str,
) -> anyhow::Result<(Process, String)> {
    let shipped = std::fs::read_to_string(programs::checkout().join("deploy/Caddyfile"))?;
    let moved =
        shipped.replace("gateway:8080", &format!("127.0.0.1:{}", gateway.port)).replace("/run/secrets/", "");
    std::fs::write(stack.dir.join("Caddyfile"), [PRIVATE, &moved].concat())?;
    let (port, mut command) = (ports::free(), Command::new(programs::find("caddy")?));
    command.env_clear().current_dir(&stack.dir).arg("run").env("HOME", &stack.dir);
    command.env("WEBHOOK_DOMAIN", format!("{site}:{port}")).env("WEBHOOK_CLIENTS", clients);
    let mut caddy = Process::spawn(command, stack.dir.join("logs/caddy.log"), Signal::SIGKILL)?;
    caddy.ready(async || Ok(tokio::net::TcpStream::connect(("127.0.0.1", port)).await.map(drop)?)).await?;
    Ok((caddy, format!("{site}:{port}/webhook")))
}

#[tokio::test]
#[ignore = "it needs Caddy: deploy/test-production runs it"]
async fn meta_sees_no_error_while_the_gateway_restarts() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.env.remove("BUSTIA_DRAIN_DELAY");
    let mut gateway = stack.service(Role::Gateway).await?;
    let (_caddy, url) = caddy(&stack, &gateway, "http://127.0.0.1", "anyone").await?;
    let (meta, is_done) = (Meta::new(vec![url], APP_SECRET), std::cell::Cell::new(false));
    let send = async |sender: u32| {
        let mut count = 0;
        while !is_done.get() || count < 100 {
            assert_eq!(
                meta.post(webhook([&customer(sender).text(&count.to_string(), T, "hello")])).await?,
                200
            );
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            count += 1;
        }
        anyhow::Ok(count)
    };
    let restarting = async {
        for _ in 0..3 {
            gateway.end(Signal::SIGTERM).await?;
            gateway.resume().await?;
        }
        is_done.set(true);
        Ok(())
    };
    let (counts, ()) = tokio::try_join!(futures_util::future::try_join_all((0..8).map(send)), restarting)?;
    assert_eq!(stack.stream().await?.cached_info().state.messages, counts.iter().sum::<u64>());
    Ok(())
}

#[tokio::test]
#[ignore = "it needs Caddy: deploy/test-production runs it"]
async fn mutual_tls_admits_only_metas_name_under_metas_ca() -> Outcome {
    let stack = Stack::start().await?;
    let (signed, name) = (
        "-CA meta-ca.pem -CAkey meta-ca.key -addext basicConstraints=CA:FALSE",
        "client.webhooks.fbclientcerts.com",
    );
    for (file, subject, rest) in
        [("meta-ca", "ca", ""), ("meta", name, signed), ("other", "other", signed), ("forged", name, "")]
    {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /O=Test/CN={subject} -keyout {file}.key -out {file}.pem {rest}"
        );
        tool("openssl", |openssl| openssl.current_dir(&stack.dir).args(arguments.split_whitespace())).await?;
    }
    let gateway = stack.service(Role::Gateway).await?;
    let (_caddy, url) = caddy(&stack, &gateway, "https://localhost", "only_meta").await?;
    let status_for = async |client: &str| {
        let mut curl = Command::new(programs::find("curl")?);
        let arguments = format!(
            "-4ks --noproxy * -o /dev/null -w %{{http_code}} -d unsigned --cert {client}.pem --key {client}.key {url}"
        );
        curl.current_dir(&stack.dir).args(arguments.split(' '));
        anyhow::Ok(process::run(curl).await?.stdout)
    };
    wait::holds("the gateway's own answer", async || Ok(status_for("meta").await? == "401")).await?;
    assert_eq!([status_for("other").await?, status_for("forged").await?], ["403", "000"]);
    Ok(())
}
