//! Free ports from below the ephemeral range, so that one is still free when its server restarts.

use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

const FIRST: usize = 10_000;
const COUNT: usize = 22_000;

static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| rand::random_range(0..COUNT).into());

pub fn free() -> u16 {
    let candidates = (0..COUNT).map(|_| (FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT) as u16);
    candidates.into_iter().find(|port| is_free(*port)).expect("no port is free on loopback")
}

/// The first of three in a row, as `up` takes them. None is given out again.
pub fn free_three() -> u16 {
    loop {
        let (first, _, third) = (free(), free(), free());
        if third == first + 2 {
            return first;
        }
    }
}

pub fn preferring(port: u16) -> u16 {
    if is_free(port) { port } else { free() }
}

pub async fn listening(port: u16) -> anyhow::Result<()> {
    let connect = async || Ok(tokio::net::TcpStream::connect(("127.0.0.1", port)).await?);
    crate::wait::until(&format!("port {port}"), connect).await.map(drop)
}

fn is_free(port: u16) -> bool {
    TcpListener::bind(("127.0.0.1", port)).is_ok()
}
