//! Where programs are. A missing one is a failure with advice, never a skipped test.

use std::path::{Path, PathBuf};

use anyhow::Context;

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("devkit is two levels down")
}

/// The folder of Cargo's profile, such as `target/debug`.
pub fn build_folder() -> anyhow::Result<PathBuf> {
    let own = std::env::current_exe()?;
    let folder = own.ancestors().skip(1).find(|dir| !dir.ends_with("deps"));
    Ok(folder.context("this program is in no folder")?.into())
}

/// The folder in which Cargo put the product's binaries, beside this one.
pub fn built() -> anyhow::Result<PathBuf> {
    let folder = build_folder()?;
    anyhow::ensure!(
        folder.join("bustia-processor").exists(),
        "the binaries are not built: run `cargo build --workspace`"
    );
    Ok(folder)
}

pub fn find(name: &str) -> anyhow::Result<PathBuf> {
    // Debian keeps PostgreSQL's programs off the path.
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest =
        versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists()).max();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = ["python", "conda", "caddy/usr"]
        .map(|kind| checkout().join(".local/tools").join(kind).join("bin"))
        .into_iter()
        .chain(newest);
    (places.chain(std::env::split_paths(&path)).chain(["/usr/sbin".into()]))
        .map(|dir| dir.join(name))
        .find(|program| program.is_file())
        .with_context(|| format!("{name} is not installed; the scripts in deploy/ install what they need"))
}

/// 2.15 or later: the one that the scripts fetched, else the installed one.
pub fn recent_nats() -> anyhow::Result<PathBuf> {
    let fetched = checkout().join(".local/tools/nats/usr/sbin/nats-server");
    if fetched.exists() { Ok(fetched) } else { find("nats-server") }
}
