//! The bot's tutorial as it is printed, from `up` to a chat in a real browser.

use std::path::Path;
use std::process::Command;

use bustia_devkit::stack::process::Process;
use bustia_devkit::stack::{ports, programs};
use fantoccini::Locator;

use crate::browser::Browser;
use crate::recipes::recipe;
use crate::system::*;
use crate::typed_bot;

const MENU: &str = "%PDF-1.4 soup and bread";

struct Laptop {
    browser: Browser,
    up: Process,
    home: tempfile::TempDir,
}

impl Laptop {
    async fn start() -> anyhow::Result<Self> {
        let home = tempfile::tempdir()?;
        std::fs::write(home.path().join("menu.pdf"), MENU)?;
        let mut devkit = Command::new(programs::built()?.join("bustia-devkit"));
        devkit.current_dir(&home).args(["up", "--port", &ports::free_three().to_string()]);
        let up = Process::spawn(devkit, home.path().join("up.log"), Signal::SIGINT)?;
        up.logs("Ctrl-C stops").await?;
        let laptop = Self { browser: Browser::in_folder(&home.path().join(".local")).await?, up, home };
        laptop.browser.client.goto(&laptop.printed("Phone")).await?;
        Ok(laptop)
    }

    fn printed(&self, label: &str) -> String {
        let log = self.up.log();
        let rest = log.lines().find_map(|line| line.strip_prefix(&format!("{label}  "))).unwrap();
        rest.split_whitespace().next().unwrap().into()
    }

    fn request(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        bustia_devkit::http()
            .request(method, self.printed("Console") + path)
            .bearer_auth(self.printed("Console token"))
    }

    async fn get(&self, path: &str) -> anyhow::Result<Value> {
        Ok(self.request(reqwest::Method::GET, path).send().await?.json().await?)
    }

    async fn run_bot(&self, program: &str, file: &str) -> anyhow::Result<Process> {
        let (port, mut shell) = (ports::free(), Command::new("bash"));
        let script =
            format!("{}\nexec \"$0\" {file}", recipe("bot.md", "Add the bot as a destination", "sh"));
        shell
            .current_dir(&self.home)
            .env("PORT", port.to_string())
            .args(["-ec", &script])
            .arg(programs::find(program)?);
        let mut bot = Process::spawn(shell, self.home.path().join("bot.log"), Signal::SIGTERM)?;
        bot.ready(async || Ok(tokio::net::TcpStream::connect(("127.0.0.1", port)).await.map(drop)?)).await?;
        Ok(bot)
    }

    async fn chat_with_the_bot(&self) -> Outcome {
        for (words, answer) in [
            ("hello", "You said: hello. We had 0 messages"),
            ("are you open?", "You said: are you open?. We had 2 messages"),
            ("the menu, please", "menu.pdf"),
            ("a person, please", "A person will answer you."),
        ] {
            self.browser.submit("#words", words).await?;
            self.browser.shows("#chat", answer).await?;
        }
        let link = self.browser.evaluate("document.querySelector('#chat a').href").await?;
        assert_eq!(bustia_devkit::http().get(text(&link)).send().await?.text().await?, MENU);
        let is_handed_over = async || {
            Ok(self.get("v1/phones/15550100199/lead").await?["conversations"][0]["handled_by"] == "human")
        };
        wait::holds("the handover", is_handed_over).await
    }

    async fn click(&self, selector: &str) -> Outcome {
        Ok(self.browser.client.find(Locator::Css(selector)).await?.click().await?)
    }

    /// Waits for the customer's latest message to pass the test, and returns it.
    async fn stores(&self, lead: &Value, is_it: impl Fn(&Value) -> bool) -> anyhow::Result<Value> {
        let look = async || {
            let mut page = self.get(&format!("v1/leads/{}/messages?amendments=false", lead["id"])).await?;
            anyhow::ensure!(is_it(&page["messages"][0]), "{}", page["messages"][0]);
            Ok(page["messages"][0].take())
        };
        wait::until("the message", look).await
    }
}

#[tokio::test]
async fn the_bot_in_python_answers_sends_a_pdf_and_hands_over() -> Outcome {
    let laptop = Laptop::start().await?;
    std::fs::write(laptop.home.path().join("bot.py"), recipe("bot.md", "The bot in Python", "python"))?;
    let _bot = laptop.run_bot("python3", "bot.py").await?;
    laptop.chat_with_the_bot().await?;
    laptop.browser.resize(430, json!(640)).await?;
    let picture = Path::new(env!("CARGO_TARGET_TMPDIR")).join("phone.png");
    Ok(std::fs::write(picture, laptop.browser.client.screenshot().await?)?)
}

#[tokio::test]
async fn the_bot_in_typescript_does_too_and_the_phone_can_do_all_that_a_customer_can() -> Outcome {
    let laptop = Laptop::start().await?;
    let code = recipe("bot.md", "The bot in TypeScript", "ts");
    typed_bot::compile(laptop.home.path(), &laptop.get("openapi.json").await?, &code).await?;
    let _bot = laptop.run_bot("node", "main.js").await?;
    laptop.chat_with_the_bot().await?;
    let (browser, lead) = (&laptop.browser, laptop.get("v1/phones/15550100199/lead").await?);

    let action = json!({"buttons": [{"type": "reply", "reply": {"id": "yes", "title": "Yes, please"}}]});
    let content = json!({"type": "interactive", "interactive": {"type": "button", "body": {"text": "<b>Bread?</b>"}, "action": action}});
    let asking = laptop.request(reqwest::Method::POST, "v1/sends").header("idempotency-key", "bread");
    asking.json(&json!({"lead_id": lead["id"], "content": content})).send().await?.error_for_status()?;
    browser.shows("#chat", "<b>Bread?</b>").await?;
    laptop.click("li.theirs button").await?;
    let pressed = laptop.stores(&lead, |message| message["body"] == "Yes, please").await?;

    let reading = laptop
        .request(reqwest::Method::POST, &format!("v1/messages/{}/read", escaped(text(&pressed["wamid"]))));
    reading.json(&json!({"typing": true})).send().await?.error_for_status()?;
    browser.shows("#status", "typing").await?;
    browser.shows("li:last-child .read", "✓✓").await?;
    laptop.click("li:last-child small button").await?;
    laptop.stores(&lead, |message| message["revoked_at"].is_string()).await?;

    let photo = laptop.home.path().join("photo.png");
    std::fs::write(&photo, browser.client.screenshot().await?)?;
    laptop.click("#ad").await?;
    browser.client.find(Locator::Css("#file")).await?.send_keys(&photo.to_string_lossy()).await?;
    laptop
        .stores(&lead, |message| message["type"] == "image" && message["media"]["state"] == "stored")
        .await?;
    assert_eq!(laptop.get(&format!("v1/leads/{}", lead["id"])).await?["last_ad_id"], "sample-ad");

    laptop.click("#record").await?;
    browser.shows("#record", "Stop and send").await?;
    laptop.click("#record").await?;
    laptop.stores(&lead, |message| message["type"] == "audio").await.map(drop)
}
