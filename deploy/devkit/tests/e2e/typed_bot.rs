//! The OpenAPI document, as a TypeScript developer uses it.

use std::path::Path;
use std::process::Command;

use bustia_devkit::receiver::Receiver;
use bustia_devkit::stack::process::Process;
use bustia_devkit::stack::{ports, programs};

use crate::recipes::recipe;
use crate::system::*;

const TYPES: &str = "import type { components } from './bustia.js'; type Schemas = components['schemas'];";

/// Generates the types into the stack's folder, and compiles `code` to `main.js` beside them.
async fn compile(stack: &Stack, api: &Api, code: &str) -> Outcome {
    let (dir, project) = (&stack.dir, programs::checkout().join("deploy/devkit/tests/typescript"));
    std::os::unix::fs::symlink(project.join("node_modules"), dir.join("node_modules"))?;
    std::fs::copy(project.join("package.json"), dir.join("package.json"))?;
    std::fs::write(dir.join("openapi.json"), api.get("/openapi.json").await?.1.to_string())?;
    std::fs::write(dir.join("main.ts"), code)?;
    node(dir, "openapi-typescript openapi.json -o bustia.d.ts").await?;
    node(dir, "tsc --strict --skipLibCheck --target es2022 --module nodenext main.ts").await
}

async fn node(dir: &Path, line: &str) -> Outcome {
    tool("node", |node| node.current_dir(dir).args(format!("node_modules/.bin/{line}").split(' ')))
        .await
        .map(drop)
}

#[tokio::test]
async fn the_bot_in_the_docs_compiles_and_acts_on_an_event_under_a_rotated_secret() -> Outcome {
    let (system, port) = (System::start().await?, ports::free());
    let api = Api::start(&system).await?;
    compile(&system, &api, &recipe("events.md", "A small bot", "ts")).await?;
    let added = system.json(&["destinations", "add", "bot", &format!("http://127.0.0.1:{port}/")]).await?;
    system.json(&["destinations", "rotate", "bot"]).await?;

    let mut node = Command::new(programs::find("node")?);
    node.arg(system.dir.join("main.js"))
        .env("PORT", port.to_string())
        .env("SIGNING_SECRET", text(&added["secret"]));
    node.env("BUSTIA_URL", api.0.url("")).env("BUSTIA_TOKEN", API_TOKEN);
    let _bot = Process::spawn(node, system.dir.join("logs/bot.log"), Signal::SIGTERM)?;
    ports::listening(port).await?;
    system.hear(&[customer(1).text("a", T, "What is the price?")]).await?;
    system.shows("select status from bustia.leads", "interested").await
}

#[tokio::test]
async fn real_events_samples_and_the_one_in_the_docs_fit_their_types() -> Outcome {
    let system = System::start().await?;
    let (api, listener, samples) =
        (Api::start(&system).await?, system.listener(&[]).await?, Receiver::start()?);
    let (person, hello) = (customer(1), customer(1).text("a", T, "hello"));
    let items = [
        hello.clone(),
        person.edit("b", T + 1, hello.wamid(), "hello again"),
        person.edit("c", T + 1, "wamid.unknown", "of nothing"),
        person.echo("d", T + 2, "welcome"),
        customer(2).status("e", T + 3, "failed"),
        customer(2).preference(T + 4, "stop"),
        Person::user("ES.77").text("f", T + 5, "it is me"),
        person.with_user_id("ES.77").status("d", T + 6, "read"),
        Item::notice("account_update", json!({"event": "VERIFIED_ACCOUNT"})),
    ];
    system.hear(&items).await?;
    system.event_types(&listener).await?;
    system.json(&["erase", "--user-id", "ES.77", "--yes"]).await?;
    system.event_types(&listener).await?;

    let (_, document) = api.get("/openapi.json").await?;
    for kind in document["webhooks"].as_object().unwrap().keys() {
        system.json(&["destinations", "add", "samples", &samples.url, "--types", kind]).await?;
        system.json(&["destinations", "test", "samples"]).await?;
    }
    assert_eq!(samples.events().len(), 15);
    let printed = serde_json::from_str(&recipe("events.md", "An event", "json"))?;
    let events = json!([listener.events(), samples.events(), vec![printed]].concat());
    let sent =
        "const content: Schemas['SentMessage']['content'] = { type: 'text', text: { body: 'hello' } };";
    compile(&system, &api, &format!("{TYPES}\n{sent}\nconst events: Schemas['Event'][] = {events:#};")).await
}
