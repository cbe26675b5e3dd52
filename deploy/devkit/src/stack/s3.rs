//! A private S3 server: SeaweedFS, with one bucket.

use std::process::Command;

use super::process::{Process, Signal};
use super::{Stack, ports, programs};

pub const BUCKET: &str = "bustia";
const KEY: &str = "key-for-tests";
const SECRET: &str = "secret-for-tests";

impl Stack {
    /// Also sets the `AWS_*` variables. `actions` are SeaweedFS's names for what the key may do.
    pub async fn s3(&mut self, actions: &[&str]) -> anyhow::Result<Process> {
        let dir = self.dir.join("s3");
        std::fs::create_dir_all(&dir)?;
        let key = serde_json::json!({"name": "bustia", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": actions});
        let set_up = serde_json::json!({"name": "anonymous", "actions": ["Admin"]});
        std::fs::write(dir.join("s3.json"), serde_json::json!({"identities": [key, set_up]}).to_string())?;

        let (mut weed, port) = (Command::new(programs::find("weed")?), ports::free());
        weed.current_dir(&dir).args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ]);
        weed.args([
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
        ]);
        weed.args([format!("-s3.port={port}"), format!("-s3.port.grpc={}", ports::free())]);
        for part in ["master", "volume", "filer"] {
            weed.args(["port", "port.grpc"].map(|flag| format!("-{part}.{flag}={}", ports::free())));
        }
        let mut server = Process::spawn(weed, self.dir.join("logs/s3.log"), Signal::SIGKILL)?;

        let endpoint = format!("http://127.0.0.1:{port}");
        let takes_a_file = async || {
            crate::http().put(format!("{endpoint}/{BUCKET}")).send().await?;
            crate::http()
                .put(format!("{endpoint}/{BUCKET}/probe"))
                .body("x".repeat(4096))
                .send()
                .await?
                .error_for_status()?;
            Ok(())
        };
        server.ready(takes_a_file).await?;
        self.set("AWS_ENDPOINT", endpoint);
        self.set("AWS_ALLOW_HTTP", true);
        self.set("AWS_ACCESS_KEY_ID", KEY);
        self.set("AWS_SECRET_ACCESS_KEY", SECRET);
        Ok(server)
    }
}
