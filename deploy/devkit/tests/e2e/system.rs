//! What most tests start from: one gateway, one processor, and Meta pointed at them.

use std::io::Write;
use std::ops::{Deref, DerefMut};
use std::path::Path;

use anyhow::Context;
use bustia_devkit::meta::Meta;
pub use bustia_devkit::meta::item::{Item, packed, resent, webhook};
pub use bustia_devkit::meta::person::{Person, now};
use bustia_devkit::receiver::Receiver;
pub use bustia_devkit::stack::process::{Signal, tool};
pub use bustia_devkit::stack::{API_TOKEN, Role, Service, Stack};
pub use bustia_devkit::wait;
pub use serde_json::{Value, json};

pub type Outcome = anyhow::Result<()>;

/// 2026-06-01T00:00:00Z
pub const T: i64 = 1_780_272_000;
pub const DAY: i64 = 86_400;

/// The texts under each living lead, with its phone and its CRM's id.
pub const OWNERS: &str = "select phone, external_id, (select string_agg(body, ' ' order by occurred_at, received_at) from bustia.messages
                                                      where lead_id = l.id and type = 'text')
                          from bustia.leads l where merged_into is null order by 1, 3";

pub struct System {
    pub meta: Meta,
    pub gateway: Service,
    pub processor: Service,
    stack: Stack,
}

pub fn customer(number: u32) -> Person {
    Person::phone(&format!("346{number:08}"))
}

impl System {
    pub async fn start() -> anyhow::Result<Self> {
        Self::on(Stack::start().await?).await
    }

    pub async fn on(stack: Stack) -> anyhow::Result<Self> {
        let (gateway, processor) =
            tokio::try_join!(stack.service(Role::Gateway), stack.service(Role::Processor))?;
        Ok(Self { meta: Meta::to([&gateway]), gateway, processor, stack })
    }

    /// Sends the items in order, and waits until they are committed.
    pub async fn hear(&self, items: &[Item]) -> Outcome {
        self.meta.send(items).await?;
        self.drained().await
    }

    /// A destination for the event types given, or for all.
    pub async fn listener(&self, types: &[&str]) -> anyhow::Result<Receiver> {
        let receiver = Receiver::start()?;
        let filter = types.iter().flat_map(|kind| ["--types", kind]);
        self.json(
            &["destinations", "add", &receiver.url, &receiver.url]
                .into_iter()
                .chain(filter)
                .collect::<Vec<_>>(),
        )
        .await?;
        Ok(receiver)
    }

    /// The types of all the events that `receiver` got, sorted, once none is left to deliver.
    pub async fn event_types(&self, receiver: &Receiver) -> anyhow::Result<Vec<String>> {
        self.shows("select (select count(*) from bustia.outbox) + count(*) from bustia.lead_changes", "0")
            .await?;
        let mut types: Vec<_> =
            receiver.events().iter().map(|event| text(&event["type"]).to_owned()).collect();
        types.sort();
        Ok(types)
    }

    /// Waits until `status` shows the alarm, and returns its detail.
    pub async fn raises(&self, name: &str) -> anyhow::Result<String> {
        let look = async || {
            let alarms = self.stack.alarms().await?;
            let found = alarms.iter().find(|alarm| alarm.name == name);
            found.map(|alarm| alarm.detail.clone()).with_context(|| format!("{alarms:?}"))
        };
        wait::until(name, look).await.with_context(|| self.log_tails())
    }

    /// The names of the alarms that `status` shows.
    pub async fn alarms(&self) -> anyhow::Result<Vec<String>> {
        Ok(self.stack.alarms().await?.into_iter().map(|alarm| alarm.name).collect())
    }

    /// With the processor stopped meanwhile. An empty backup gives an empty database.
    pub async fn restore(&mut self, backup: &str) -> Outcome {
        self.processor.end(Signal::SIGTERM).await?;
        self.load_dump(&format!("drop schema bustia cascade;\n{backup}"), &self.postgres.url()).await?;
        self.processor.resume().await
    }
}

impl Deref for System {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.stack
    }
}

impl DerefMut for System {
    fn deref_mut(&mut self) -> &mut Stack {
        &mut self.stack
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// The content of every file under a folder.
pub fn files_under(dir: &Path) -> Vec<Vec<u8>> {
    let paths = std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    paths
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { Vec::from_iter(std::fs::read(path)) })
        .collect()
}

/// Of the messages in the events that it accepted, in order.
pub fn bodies(receiver: &Receiver) -> Vec<String> {
    receiver
        .events()
        .iter()
        .filter_map(|event| Some(event["data"]["message"]["body"].as_str()?.to_owned()))
        .collect()
}

/// Says so when a test cannot be run for want of root.
pub fn has_root_for(what: &str) -> std::io::Result<bool> {
    let is_root = nix::unistd::Uid::effective().is_root();
    if !is_root {
        // Straight to standard error, which a test's capture does not hide.
        writeln!(std::io::stderr(), "not run: {what} needs root")?;
    }
    Ok(is_root)
}
