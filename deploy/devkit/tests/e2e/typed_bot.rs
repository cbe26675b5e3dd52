//! The OpenAPI document, as a TypeScript developer uses it.

use std::path::Path;

use bustia_devkit::receiver::Receiver;
use bustia_devkit::stack::programs;

use crate::recipes::recipe;
use crate::system::*;

const TYPES: &str = "import type { components } from './bustia.js'; type Schemas = components['schemas'];";

/// Generates the types into the folder, and compiles `code` to `main.js` beside them.
pub async fn compile(dir: &Path, document: &Value, code: &str) -> Outcome {
    let project = programs::checkout().join("deploy/devkit/tests/typescript");
    std::os::unix::fs::symlink(project.join("node_modules"), dir.join("node_modules"))?;
    std::fs::copy(project.join("package.json"), dir.join("package.json"))?;
    std::fs::write(dir.join("openapi.json"), document.to_string())?;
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
    assert_eq!(samples.events().len(), 17);
    let printed = serde_json::from_str(&recipe("events.md", "An event", "json"))?;
    let events = json!([listener.events(), samples.events(), vec![printed]].concat());
    let sent =
        "const content: Schemas['SentMessage']['content'] = { type: 'text', text: { body: 'hello' } };";
    compile(
        &system.dir,
        &document,
        &format!("{TYPES}\n{sent}\nconst events: Schemas['Event'][] = {events:#};"),
    )
    .await
}
