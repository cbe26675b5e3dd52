//! The load generator. It shares the cores with what it measures, so it does as little as it can:
//! requests are signed beforehand, and written from one thread to bare sockets.

use std::cell::Cell;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::meta::{SIGNATURE_HEADER, sign};
use crate::stack::APP_SECRET;

const CONNECTIONS: usize = 64;
/// At a fixed rate a request must not queue behind a slow one, since Meta's do not.
const STEADY_CONNECTIONS: usize = 512;

#[derive(Clone, Copy)]
pub enum Pace {
    /// Each connection sends as soon as it is answered, until the webhooks or the time run out.
    Flood {
        connections: usize,
        limit: Duration,
    },
    PerSecond(u32),
}

pub struct Sent {
    pub started: Instant,
    /// When each webhook that was sent got its 200.
    pub answered: Vec<Instant>,
}

impl Pace {
    pub const ALL_AT_ONCE: Self = Self::Flood { connections: CONNECTIONS, limit: Duration::from_secs(600) };
    pub const WIDE_ALL_AT_ONCE: Self = Self::Flood { connections: 256, limit: Duration::from_secs(600) };
    /// For the slow contenders, whose rate is steady long before the traffic ends.
    pub const SAMPLE: Self = Self::Flood { connections: CONNECTIONS, limit: Duration::from_secs(8) };
    /// Where each answer waits for a disk, it takes more connections to keep it busy.
    pub const WIDE_SAMPLE: Self = Self::Flood { connections: 256, limit: Duration::from_secs(8) };
}

impl Sent {
    /// Webhooks a second, from the first POST until now.
    pub fn rate(&self) -> f64 {
        self.answered.len() as f64 / self.started.elapsed().as_secs_f64()
    }
}

/// Fails on any answer but 200.
pub async fn send(port: u16, webhooks: &[Bytes], pace: Pace) -> anyhow::Result<Sent> {
    let requests: Vec<_> = webhooks.iter().map(|body| request(body)).collect();
    let thread = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let sent = runtime.block_on(drive(port, &requests, pace));
        // Freed off the clock.
        std::thread::spawn(move || drop(requests));
        sent
    });
    thread.await?
}

async fn drive(port: u16, requests: &[Vec<u8>], pace: Pace) -> anyhow::Result<Sent> {
    let mut sockets = Vec::new();
    for _ in 0..if let Pace::Flood { connections, .. } = pace { connections } else { STEADY_CONNECTIONS } {
        let socket = TcpStream::connect(("127.0.0.1", port)).await?;
        socket.set_nodelay(true)?;
        sockets.push(socket);
    }
    let (started, next) = (Instant::now(), Cell::new(0));
    let answered = vec![Cell::new(None); requests.len()];
    let connection = async |mut socket: TcpStream| {
        let mut buffer = Vec::with_capacity(1024);
        while let Some(request) = requests.get(next.get()) {
            let index = next.replace(next.get() + 1);
            match pace {
                Pace::Flood { limit, .. } if started.elapsed() > limit => break,
                Pace::Flood { .. } => {}
                Pace::PerSecond(rate) => tokio::time::sleep_until(planned(started, index, rate).into()).await,
            }
            socket.write_all(request).await?;
            read_answer(&mut socket, &mut buffer).await?;
            answered[index].set(Some(Instant::now()));
        }
        anyhow::Ok(())
    };
    try_join_all(sockets.into_iter().map(connection)).await?;
    Ok(Sent { started, answered: answered.iter().map_while(Cell::get).collect() })
}

pub fn planned(started: Instant, index: usize, rate: u32) -> Instant {
    started + Duration::from_secs_f64(index as f64 / f64::from(rate))
}

fn request(body: &[u8]) -> Vec<u8> {
    let head = format!(
        "POST /webhook HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n{SIGNATURE_HEADER}: {}\r\nContent-Length: {}\r\n\r\n",
        sign(APP_SECRET, body),
        body.len()
    );
    [head.as_bytes(), body].concat()
}

async fn read_answer(socket: &mut TcpStream, buffer: &mut Vec<u8>) -> anyhow::Result<()> {
    buffer.clear();
    loop {
        anyhow::ensure!(socket.read_buf(buffer).await? > 0, "the connection was closed");
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut answer = httparse::Response::new(&mut headers);
        if let httparse::Status::Complete(head_length) = answer.parse(buffer)? {
            anyhow::ensure!(answer.code == Some(200), "answered {:?}", answer.code);
            let length =
                answer.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
            let length: usize = str::from_utf8(length.map_or(b"0", |header| header.value))?.parse()?;
            if buffer.len() >= head_length + length {
                return Ok(());
            }
        }
    }
}
