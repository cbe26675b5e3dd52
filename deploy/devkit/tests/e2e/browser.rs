//! Headless Chromium, pointed at the console.

use std::path::Path;
use std::process::Command;

use bustia_devkit::stack::process::Process;
use bustia_devkit::stack::{ports, programs};
use fantoccini::wd::WebDriverCompatibleCommand;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;

use crate::system::*;

pub struct Browser {
    pub client: Client,
    _driver: Process,
}

impl Browser {
    pub async fn start(stack: &Stack) -> anyhow::Result<Self> {
        Self::in_folder(&stack.dir).await
    }

    /// The folder must have `logs/`.
    pub async fn in_folder(dir: &Path) -> anyhow::Result<Self> {
        let (port, mut driver) = (ports::free(), Command::new(programs::find("chromedriver")?));
        driver.arg(format!("--port={port}")).env("TMPDIR", dir);
        let driver = Process::spawn(driver, dir.join("logs/chromedriver.log"), Signal::SIGTERM)?;
        ports::listening(port).await?;

        // Over a pipe, Chromium ends with its driver. It refuses to sandbox itself as root.
        let mut arguments =
            vec!["--headless", "--remote-debugging-pipe", "--disable-dev-shm-usage", "--no-proxy-server"];
        arguments.extend(["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]);
        arguments.extend(nix::unistd::Uid::effective().is_root().then_some("--no-sandbox"));
        let capabilities = [("goog:chromeOptions".to_owned(), json!({"args": arguments}))];
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client = builder
            .capabilities(capabilities.into_iter().collect())
            .connect(&format!("http://127.0.0.1:{port}"))
            .await?;
        Ok(Self { client, _driver: driver })
    }

    /// Types into a field, and presses Enter.
    pub async fn submit(&self, field: &str, typed: &str) -> Outcome {
        let field = self.client.find(Locator::Css(field)).await?;
        field.clear().await?;
        Ok(field.send_keys(&format!("{typed}\n")).await?)
    }

    /// Waits until an element holds the text.
    pub async fn shows(&self, selector: &str, expected: &str) -> Outcome {
        let look = async || {
            let found = self.client.find(Locator::Css(selector)).await?.text().await?;
            anyhow::ensure!(found.contains(expected), "it says {found:?}");
            Ok(())
        };
        wait::until(&format!("{expected:?} in {selector}"), look).await
    }

    pub async fn evaluate(&self, expression: &str) -> anyhow::Result<Value> {
        Ok(self.client.execute(&format!("return {expression}"), Vec::new()).await?)
    }

    /// Fails if the page scrolls sideways on a desk or a phone. Leaves screenshots in `target/tmp`.
    pub async fn review(&self, name: &str) -> Outcome {
        for (width, scheme) in [(1100, "light"), (360, "dark")] {
            let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            self.client.issue_cmd(DevTools("Emulation.setEmulatedMedia", features)).await?;
            self.resize(width, json!(600)).await?;
            assert_eq!(
                self.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
                    .await?,
                true,
                "{name} at {width}"
            );
            self.resize(width, self.evaluate("document.documentElement.scrollHeight").await?).await?;
            let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("console-{name}-{scheme}.png"));
            std::fs::write(file, self.client.screenshot().await?)?;
        }
        Ok(())
    }

    pub async fn resize(&self, width: u32, height: Value) -> Outcome {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        Ok(self.client.issue_cmd(DevTools("Emulation.setDeviceMetricsOverride", metrics)).await.map(drop)?)
    }
}

/// A method of Chromium's own protocol, and its parameters.
#[derive(Debug)]
struct DevTools(&'static str, Value);

impl WebDriverCompatibleCommand for DevTools {
    fn endpoint(&self, base: &url::Url, session: Option<&str>) -> Result<url::Url, url::ParseError> {
        base.join(&format!("session/{}/goog/cdp/execute", session.unwrap_or_default()))
    }

    fn method_and_body(&self, _: &url::Url) -> (reqwest::Method, Option<String>) {
        (reqwest::Method::POST, Some(json!({"cmd": self.0, "params": self.1}).to_string()))
    }
}
