//! Child processes. Each is signalled only by its own id, and ends when it is dropped.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
pub use nix::sys::signal::Signal;
use nix::unistd::Pid;

use crate::wait;

const GRACE: Duration = Duration::from_secs(10);

pub struct Process {
    command: Command,
    log: PathBuf,
    /// None once it has been waited for, since its id may then be reused.
    child: Option<Child>,
    stop_signal: Signal,
}

impl Process {
    pub fn spawn(mut command: Command, log: PathBuf, stop_signal: Signal) -> anyhow::Result<Self> {
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let mut process = Self { command, log, child: None, stop_signal };
        process.start()?;
        Ok(process)
    }

    /// Starts it again, if it has ended.
    pub fn start(&mut self) -> anyhow::Result<()> {
        if self.child.is_none() {
            let program = self.command.get_program().to_owned();
            self.child =
                Some(self.command.spawn().with_context(|| format!("cannot run {}", program.display()))?);
        }
        Ok(())
    }

    pub fn id(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(child) = &self.child {
            nix::sys::signal::kill(Pid::from_raw(child.id() as i32), signal).ok();
        }
    }

    pub async fn end(&mut self, signal: Signal) -> anyhow::Result<ExitStatus> {
        self.signal(signal);
        self.exit().await
    }

    pub async fn exit(&mut self) -> anyhow::Result<ExitStatus> {
        let child = self.child.as_mut().context("it is not running")?;
        let status =
            wait::until("a process to end", async || child.try_wait()?.context("it still runs")).await?;
        self.child = None;
        Ok(status)
    }

    /// Waits for `is_ready`, and fails at once, with the log, if the process ends first.
    pub async fn ready(
        &mut self,
        mut is_ready: impl AsyncFnMut() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let what = self.log.display().to_string();
        let ready =
            wait::until(&what, async || if self.is_running() { is_ready().await } else { Ok(()) }).await;
        ready.with_context(|| self.log())?;
        self.ensure_running()
    }

    pub fn ensure_running(&mut self) -> anyhow::Result<()> {
        let status = self.child.as_mut().and_then(|child| child.try_wait().ok()?);
        let how = status.map(|status| format!(" ({status})")).unwrap_or_default();
        anyhow::ensure!(
            self.is_running(),
            "a process ended by itself{how}; {} says:\n{}",
            self.log.display(),
            self.log()
        );
        Ok(())
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub async fn logs(&self, text: &str) -> anyhow::Result<()> {
        wait::holds(&format!("{text:?} in the log"), async || Ok(self.log().contains(text)))
            .await
            .with_context(|| self.log())
    }

    /// The most resident memory that it has had, in MB. Linux only.
    pub fn peak_memory(&self) -> anyhow::Result<f64> {
        let status = std::fs::read_to_string(format!(
            "/proc/{}/status",
            self.child.as_ref().context("it has ended")?.id()
        ))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
    }

    pub fn is_running(&mut self) -> bool {
        self.child.take_if(|child| !matches!(child.try_wait(), Ok(None)));
        self.child.is_some()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.stop_signal);
        self.signal(Signal::SIGCONT);
        let asked = Instant::now();
        while self.is_running() {
            if asked.elapsed() > GRACE {
                self.signal(Signal::SIGKILL);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// A command that has run to its end.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub async fn run(command: Command) -> anyhow::Result<Ran> {
    let output =
        tokio::process::Command::from(command).stdin(Stdio::null()).kill_on_drop(true).output().await?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) })
}

/// Runs an installed program, which must succeed, and returns its output.
pub async fn tool(name: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> anyhow::Result<String> {
    let mut command = Command::new(super::programs::find(name)?);
    prepare(&mut command);
    Ok(run(command).await?.succeeded().context(name.to_owned())?.stdout)
}

impl Ran {
    pub fn succeeded(self) -> anyhow::Result<Self> {
        anyhow::ensure!(self.code == Some(0), "exit code {:?}\n{}{}", self.code, self.stdout, self.stderr);
        Ok(self)
    }

    pub fn json(&self) -> anyhow::Result<serde_json::Value> {
        serde_json::from_str(&self.stdout).with_context(|| format!("not JSON: {self:?}"))
    }
}
