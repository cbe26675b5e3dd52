//! The system that `deploy/up` runs.

mod demo;
mod phone;
pub mod send;
pub mod up;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

#[derive(clap::Args)]
pub struct Home {
    /// Where data, logs and secrets are kept
    #[arg(long, default_value = ".local", value_name = "DIR")]
    data: PathBuf,
}

impl Home {
    fn path(&self, name: &str) -> PathBuf {
        self.data.join(name)
    }

    /// Generated on first use.
    fn secret(&self, name: &str) -> anyhow::Result<String> {
        if !self.path(name).exists() {
            write_private(&self.path(name), &hex::encode(rand::random::<[u8; 16]>()))?;
        }
        self.first_line(name)
    }

    fn first_line(&self, name: &str) -> anyhow::Result<String> {
        let text = std::fs::read_to_string(self.path(name))
            .with_context(|| format!("cannot read {}; has deploy/up been run?", self.path(name).display()))?;
        Ok(text.lines().next().unwrap_or_default().into())
    }
}

fn write_private(path: &Path, content: &str) -> std::io::Result<()> {
    let mut file = std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    writeln!(file, "{content}")
}
