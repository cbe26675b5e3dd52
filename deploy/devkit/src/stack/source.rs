//! A copy of the product's source, to install or to break without touching the checkout.

use std::path::PathBuf;

use tempfile::TempDir;

use super::process::tool;
use super::programs;

const PARTS: [&str; 6] = ["Cargo.toml", "Cargo.lock", "gateway", "processor", "shared", "migrations"];
const DEVKIT_PARTS: [&str; 2] = ["deploy/devkit/Cargo.toml", "deploy/devkit/src"];

pub async fn copy() -> anyhow::Result<TempDir> {
    let copy = tempfile::Builder::new().prefix("bustia-source-").tempdir()?;
    let devkit = copy.path().join("deploy/devkit");
    std::fs::create_dir_all(&devkit)?;
    for (parts, into) in [(PARTS.as_slice(), copy.path()), (&DEVKIT_PARTS, &devkit)] {
        tool("cp", |cp| cp.current_dir(programs::checkout()).arg("-R").args(parts).arg(into)).await?;
    }
    Ok(copy)
}

/// A target folder for such copies. It is kept, so that dependencies are built once.
pub fn target() -> anyhow::Result<PathBuf> {
    Ok(programs::built()?.with_file_name("copies"))
}
