//! Running the processor as a function, for its own crate's tests. They hand it in, so devkit still shares no
//! code with the product.

use std::collections::BTreeMap;
use std::thread::JoinHandle;

use tokio_util::sync::CancellationToken;

use super::process::Ran;

pub trait Program {
    /// It blocks its thread until the command ends.
    fn run(invocation: Invocation) -> Ran;
}

pub type Main = fn(Invocation) -> Ran;

pub struct Invocation {
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Stands for SIGTERM.
    pub stop: CancellationToken,
}

/// A long-running role on a thread of its own. It is told to stop when this is dropped.
pub struct Hosted {
    thread: Option<JoinHandle<Ran>>,
    stop: CancellationToken,
}

impl Hosted {
    pub fn spawn(main: Main, invocation: Invocation) -> Self {
        Self { stop: invocation.stop.clone(), thread: Some(std::thread::spawn(move || main(invocation))) }
    }

    /// Waits for `is_ready`, and fails at once if the role ends first.
    pub async fn ready(
        &mut self,
        mut is_ready: impl AsyncFnMut() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let has_ended = || self.thread.as_ref().is_none_or(JoinHandle::is_finished);
        crate::wait::until("a service", async || if has_ended() { Ok(()) } else { is_ready().await }).await?;
        match self.thread.take_if(|thread| thread.is_finished()) {
            Some(thread) => anyhow::bail!("a service ended by itself: {:?}", thread.join()),
            None => Ok(()),
        }
    }
}

impl Drop for Hosted {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
