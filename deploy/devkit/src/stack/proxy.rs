//! A TCP relay that can cut connections and delay them.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

pub struct Proxy {
    pub port: u16,
    link: watch::Sender<Link>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy)]
pub enum Link {
    /// Adds this much to each round trip.
    Up(Duration),
    /// Closes every connection, and each new one.
    Cut,
    /// The connections that are open stay open for ever, and carry nothing. New ones work.
    Silent,
}

impl Link {
    pub const CLEAR: Self = Self::Up(Duration::ZERO);
}

impl Proxy {
    pub async fn to(server_port: u16) -> anyhow::Result<Self> {
        let (port, (link, state)) = (super::ports::free(), watch::channel(Link::CLEAR));
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server_port, state.clone()));
            }
        });
        Ok(Self { port, link, _accepting: AbortOnDropHandle::new(accepting) })
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn relay(client: TcpStream, server_port: u16, link: watch::Receiver<Link>) -> std::io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", server_port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (from_server, mut to_server)) =
        (client.into_split(), server.into_split());
    let mut cuts = link.clone();
    cuts.mark_unchanged();
    let mut silences = cuts.clone();
    let falls_silent =
        async { while silences.changed().await.is_ok() && !matches!(*silences.borrow(), Link::Silent) {} };
    tokio::select! {
        biased;
        () = falls_silent => {
            // Until the proxy itself goes.
            while silences.changed().await.is_ok() {}
            Ok(())
        }
        _ = async { cuts.wait_for(|link| matches!(link, Link::Cut)).await.is_ok() } => Ok(()),
        _ = async { tokio::io::copy(&mut from_client, &mut to_server).await } => Ok(()),
        ended = delayed(from_server, &mut to_client, &link) => ended,
    }
}

/// Reading goes on while earlier chunks wait, so the delay adds latency and does not cap bandwidth.
async fn delayed(
    mut from: OwnedReadHalf,
    to: &mut OwnedWriteHalf,
    link: &watch::Receiver<Link>,
) -> std::io::Result<()> {
    let (queue, mut chunks) = mpsc::channel(1024);
    let reading = async move {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            let delay = if let Link::Up(delay) = *link.borrow() { delay } else { Duration::ZERO };
            queue.send((Instant::now() + delay, buffer[..count].to_vec())).await.ok();
        }
        Ok(())
    };
    let writing = async {
        while let Some((due, chunk)) = chunks.recv().await {
            if due > Instant::now() {
                tokio::time::sleep_until(due).await;
            }
            to.write_all(&chunk).await?;
        }
        Ok(())
    };
    tokio::try_join!(reading, writing).map(drop)
}
