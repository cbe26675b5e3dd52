use bustia_devkit::http;
use bustia_devkit::meta::{Meta, SIGNATURE_HEADER, sign};
use bustia_devkit::stack::{APP_SECRET, VERIFY_TOKEN};
use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::system::*;

async fn gateway() -> anyhow::Result<(Stack, Service)> {
    let stack = Stack::start().await?;
    let gateway = stack.service(Role::Gateway).await?;
    Ok((stack, gateway))
}

/// Sends the head of a request, and none of its body.
async fn begin(gateway: &Service, signed: &[u8], length: usize) -> anyhow::Result<TcpStream> {
    let mut socket = TcpStream::connect(("127.0.0.1", gateway.port)).await?;
    let signature = sign(APP_SECRET, signed);
    let head = format!(
        "POST /webhook HTTP/1.1\r\nHost: x\r\n{SIGNATURE_HEADER}: {signature}\r\nContent-Length: {length}\r\n"
    );
    socket.write_all(format!("{head}Expect: 100-continue\r\n\r\n").as_bytes()).await?;
    assert_eq!(status_of(&mut socket).await?, 100);
    Ok(socket)
}

async fn status_of(socket: &mut TcpStream) -> anyhow::Result<u16> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(socket.read_u8().await?);
    }
    Ok(str::from_utf8(&head[9..12])?.parse()?)
}

#[tokio::test]
async fn the_challenge_is_echoed_exactly_and_only_for_the_right_token() -> Outcome {
    let (_stack, gateway) = gateway().await?;
    let ask = |mode, token| {
        let query = [("hub.mode", mode), ("hub.verify_token", token), ("hub.challenge", "007 <b>&")];
        http().get(gateway.url("/webhook")).query(&query).send()
    };
    let answer = ask("subscribe", VERIFY_TOKEN).await?;
    assert!(answer.headers()["content-type"].to_str()?.starts_with("text/plain"));
    assert_eq!(answer.text().await?, "007 <b>&");
    assert_eq!(ask("subscribe", "guess").await?.status(), 403);
    assert_eq!(ask("unsubscribe", VERIFY_TOKEN).await?.status(), 403);
    Ok(())
}

#[tokio::test]
async fn only_signed_bodies_are_published_and_byte_for_byte() -> Outcome {
    let (stack, gateway) = gateway().await?;
    let (meta, body) = (Meta::to([&gateway]), Bytes::from_static(b" not json \\u00f1 \xff"));
    assert_eq!(http().post(gateway.url("/webhook")).body(body.clone()).send().await?.status(), 401);
    assert_eq!(meta.with_secret("another").post(body.clone()).await?, 401);
    assert_eq!(meta.post(body.clone()).await?, 200);

    let stream = stack.stream().await?;
    let stored = stream.get_raw_message(1).await?;
    assert_eq!((stream.cached_info().state.messages, &stored.payload), (1, &body));
    assert_eq!(stored.headers.get(SIGNATURE_HEADER).unwrap().as_str(), sign(APP_SECRET, &body));
    Ok(())
}

#[tokio::test]
async fn a_resent_message_is_stored_once_and_what_shares_its_wamid_is_kept() -> Outcome {
    let (stack, gateway) = gateway().await?;
    let (meta, sender) = (Meta::to([&gateway]), customer(1));
    let message = sender.text("a", T, "hello");
    meta.send(&[
        sender.placeholder("a", T),
        message.clone(),
        sender.status("a", T, "sent"),
        sender.status("a", T, "read"),
    ])
    .await?;
    meta.deliver(resent(&message, T + 60)).await?;
    assert_eq!(stack.stream().await?.cached_info().state.messages, 4);
    Ok(())
}

#[tokio::test]
async fn oversized_bodies_and_slow_clients_are_cut_off() -> Outcome {
    let (_stack, gateway) = gateway().await?;
    let limit = 7 * 512 * 1024;
    let mut stalled = begin(&gateway, b"", 100).await?;
    assert_eq!(status_of(&mut begin(&gateway, b"", limit + 1).await?).await?, 413);
    assert_eq!(Meta::to([&gateway]).post(vec![b' '; limit].into()).await?, 200);
    assert_eq!(status_of(&mut stalled).await?, 408);
    Ok(())
}

#[tokio::test]
async fn stalled_uploads_give_way_to_a_large_webhook_within_bounded_memory() -> Outcome {
    let (_stack, gateway) = gateway().await?;
    let mut barely_begun = Vec::new();
    for _ in 0..40 {
        let mut socket = begin(&gateway, b"", 3_000_000).await?;
        socket.write_all(&[b'x'; 20_000]).await?;
        barely_begun.push(socket);
    }
    assert_eq!(Meta::to([&gateway]).post(vec![b' '; 3_000_000].into()).await?, 200);
    let is_still_open = |socket: &TcpStream| socket.try_read(&mut [0]).is_err();
    assert!(barely_begun.iter().all(is_still_open), "it waited until they were cut off");

    // Together these are far more than the gateway will hold.
    let nearly_whole = futures_util::future::try_join_all((0..40).map(async |_| {
        let mut socket = begin(&gateway, b"", 3_000_000).await?;
        socket.write_all(&vec![b'x'; 2_900_000]).await.ok();
        anyhow::Ok(socket)
    }));
    let _stalled = nearly_whole.await?;
    assert_eq!(Meta::to([&gateway]).post(vec![b'\n'; 3_000_000].into()).await?, 200);
    assert!(gateway.peak_memory()? < 110.0, "{} MB", gateway.peak_memory()?);
    Ok(())
}

#[tokio::test]
async fn hundreds_of_unfinished_uploads_fit_in_the_charts_memory() -> Outcome {
    let ((_stack, gateway), part) = (gateway().await?, vec![b'x'; 1_000_000]);
    let unfinished = futures_util::future::try_join_all((0..600).map(async |_| {
        let mut socket = begin(&gateway, b"", 3_000_000).await?;
        socket.write_all(&part).await.ok();
        anyhow::Ok(socket)
    }));
    let _open = unfinished.await?;
    Meta::to([&gateway]).deliver(vec![b' '; 3_000_000].into()).await?;
    assert!(gateway.peak_memory()? < 128.0, "{} MB", gateway.peak_memory()?);
    Ok(())
}

#[tokio::test]
async fn without_nats_it_answers_503_and_then_recovers() -> Outcome {
    let (mut stack, gateway) = gateway().await?;
    let (meta, body) = (Meta::to([&gateway]), webhook([&customer(1).text("a", T, "hello")]));
    stack.nats.servers[0].end(Signal::SIGKILL).await?;
    assert_eq!(meta.post(body.clone()).await?, 503);
    wait::holds("unreadiness", async || Ok(gateway.ops("/readyz").await?.status() == 503)).await?;
    assert_eq!(gateway.ops("/healthz").await?.status(), 200);

    stack.nats.resume().await?;
    meta.deliver(body).await?;
    assert_eq!(stack.stream().await?.cached_info().state.messages, 1);
    Ok(())
}

#[tokio::test]
async fn on_sigterm_it_finishes_the_request_in_hand() -> Outcome {
    let (_stack, mut gateway) = gateway().await?;
    let mut socket = begin(&gateway, b"{}", 2).await?;
    gateway.signal(Signal::SIGTERM);
    gateway.logs("stopping").await?;
    socket.write_all(b"{}").await?;
    assert_eq!(status_of(&mut socket).await?, 200);
    drop(socket);
    assert!(gateway.exit().await?.success());
    Ok(())
}

/// The runbook's steps: add the new secret, let Meta switch, see it match, remove the old one.
#[tokio::test]
async fn a_rotation_under_load_refuses_no_webhook() -> Outcome {
    let mut stack = Stack::start().await?;
    let file = stack.dir.join("secrets");
    std::fs::write(&file, "old\n")?;
    stack.set("WHATSAPP_APP_SECRET", "");
    stack.set("WHATSAPP_APP_SECRET_FILE", file.display());
    let (gateways, _processor) =
        (stack.services(Role::Gateway, 2).await?, stack.service(Role::Processor).await?);
    let (meta, secret) = (Meta::to(&gateways), std::cell::Cell::new("old"));
    let every_gateway_shows = async |matched: &[bool]| {
        let shows = |gateway: &Value| {
            let secrets = gateway["secrets"].as_array().unwrap().iter();
            secrets.map(|secret| secret["last_match_at"].is_string()).eq(matched.iter().copied())
        };
        let look = async || {
            let status = stack.json(&["status"]).await?;
            Ok((0..2).all(|index| shows(&status["nats"]["gateways"][index])))
        };
        wait::holds("the secrets in status", look).await
    };

    let rotation = async {
        std::fs::write(&file, "old\nnew\n")?;
        every_gateway_shows(&[true, false]).await?;
        secret.set("new");
        every_gateway_shows(&[true, true]).await?;
        std::fs::write(&file, "")?;
        gateways[0].signal(Signal::SIGHUP);
        gateways[0].logs("keeping the old secrets").await?;
        std::fs::write(&file, "new\n")?;
        every_gateway_shows(&[true]).await
    };
    let load = async {
        for key in 0..100_000 {
            let body = webhook([&customer(1).text(&key.to_string(), T, "hello")]);
            assert_eq!(meta.with_secret(secret.get()).post(body).await?, 200);
        }
        anyhow::bail!("the rotation outlasted the load")
    };
    tokio::select! { done = rotation => done?, failed = load => return failed }
    assert_eq!(meta.with_secret("old").post("{}".into()).await?, 401);
    Ok(())
}

#[tokio::test]
async fn readiness_fails_before_the_port_closes_and_a_wrong_path_is_explained() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.set("BUSTIA_DRAIN_DELAY", "60s");
    let mut gateway = stack.service(Role::Gateway).await?;
    let post_to = async |path| {
        let meta = bustia_devkit::meta::Meta::new(vec![gateway.url(path)], bustia_devkit::stack::APP_SECRET);
        meta.post(webhook([&customer(1).text("a", T, "hello")])).await
    };
    assert_eq!([post_to("/webhook/").await?, post_to("/whatsapp").await?], [200, 404]);
    gateway.logs("must end in /webhook").await?;

    gateway.signal(Signal::SIGTERM);
    wait::holds("readiness to fail", async || Ok(gateway.ops("/readyz").await?.status() == 503)).await?;
    assert_eq!(post_to("/webhook").await?, 200);
    gateway.end(Signal::SIGKILL).await.map(drop)
}
