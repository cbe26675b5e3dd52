//! Each way to get the binaries must give ones that do the main job.

use std::path::Path;
use std::process::Command;

use bustia_devkit::stack::{process, programs, source};

use crate::system::*;

const BINARIES: [&str; 2] = ["bustia-gateway", "bustia-processor"];
const LIBRARIES: [&str; 3] = ["bustia-shared", "bustia-rules", "bustia-whatsapp"];

async fn does_the_main_job(mut stack: Stack, binaries: &Path) -> Outcome {
    stack.binaries = binaries.into();
    let system = System::on(stack).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    assert_eq!(system.sql(OWNERS).await?, "34600000001||hello");
    system.json(&["status"]).await.map(drop)
}

async fn cargo(dir: &Path, arguments: &[&str]) -> Outcome {
    let target = source::target()?;
    tool("cargo", |cargo| {
        cargo
            .current_dir(dir)
            .env("CARGO_TARGET_DIR", target)
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .args(arguments)
    })
    .await
    .map(drop)
}

#[tokio::test]
#[ignore = "it builds the product again: deploy/test-production runs it"]
async fn both_binaries_install_from_their_packages_and_from_a_git_url() -> Outcome {
    let (dir, version) = (tempfile::tempdir()?, env!("CARGO_PKG_VERSION"));
    cargo(
        programs::checkout(),
        &["package", "--locked", "--allow-dirty", "--no-verify", "--workspace", "--exclude", "bustia-devkit"],
    )
    .await?;
    for name in BINARIES.into_iter().chain(LIBRARIES) {
        let package = source::target()?.join(format!("package/{name}-{version}.crate"));
        tool("tar", |tar| tar.current_dir(&dir).arg("-xzf").arg(package)).await?;
    }
    // Each library's package stands in for its release on crates.io.
    let patch = |name| format!("patch.crates-io.{name}.path='{}/{name}-{version}'\n", dir.path().display());
    std::fs::write(dir.path().join("patches.toml"), LIBRARIES.map(patch).concat())?;
    for name in BINARIES {
        cargo(
            dir.path(),
            &[
                "install",
                "--debug",
                "--root",
                "packaged",
                "--config",
                "patches.toml",
                "--path",
                &format!("{name}-{version}"),
            ],
        )
        .await?;
    }
    does_the_main_job(Stack::start().await?, &dir.path().join("packaged/bin")).await?;

    let url = format!("file://{}", programs::checkout().display());
    cargo(
        dir.path(),
        &[&["install", "--debug", "--locked", "--root", "cloned", "--git", &url], BINARIES.as_slice()]
            .concat(),
    )
    .await?;
    does_the_main_job(Stack::start().await?, &dir.path().join("cloned/bin")).await
}

#[tokio::test]
#[ignore = "it needs buildah and root: deploy/test-production runs it"]
async fn the_files_of_the_image_do_the_main_job() -> Outcome {
    let dir = tempfile::tempdir()?;
    let mut build = Command::new(programs::checkout().join("deploy/devkit/tests/stand-in-image.sh"));
    build.arg(dir.path()).arg(programs::built()?.join("bustia-processor"));
    process::run(build).await?.succeeded()?;
    does_the_main_job(Stack::start().await?, dir.path()).await
}

#[tokio::test]
#[ignore = "it needs systemd-analyze: deploy/test-production runs it"]
async fn the_units_are_valid_confined_and_never_give_up() -> Outcome {
    let (dir, binaries) = (tempfile::tempdir()?, programs::built()?.display().to_string());
    for name in ["gateway", "processor@", "serve", "watch"] {
        let unit = std::fs::read_to_string(
            programs::checkout().join(format!("deploy/systemd/bustia-{name}.service")),
        )?;
        assert!(
            unit.contains("StartLimitIntervalSec=0") && !unit.contains("RestartPreventExitStatus"),
            "{name}"
        );
        let file = dir.path().join(format!("bustia-{}.service", name.replace('@', "@9091")));
        std::fs::write(&file, unit.replace("/usr/local/bin", &binaries))?;
        for arguments in [
            ["verify", "--recursive-errors=no"].as_slice(),
            &["security", "--offline=true", "--threshold=20"],
        ] {
            tool("systemd-analyze", |analyze| analyze.args(arguments).arg(&file)).await?;
        }
    }
    Ok(())
}
