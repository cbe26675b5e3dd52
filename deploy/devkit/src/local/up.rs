//! `up`

use std::time::Duration;

use anyhow::Context;

use super::{Home, demo, write_private};
use crate::caller::Caller;
use crate::graph::{GRAPH_TOKEN, Graph};
use crate::meta::Meta;
use crate::stack::nats::NatsKind;
use crate::stack::{Role, Stack, ports};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    home: Home,
    /// The gateway's port, if it is free. The console and the phone page take the next two
    #[arg(long, default_value_t = 8080)]
    port: u16,
}

pub async fn run(Options { home, port }: &Options) -> anyhow::Result<()> {
    std::fs::create_dir_all(&home.data)?;
    let lock = std::fs::File::create(home.path("lock"))?;
    lock.try_lock().ok().with_context(|| format!("another `up` is already using {}", home.data.display()))?;

    let dir = home.data.canonicalize()?;
    let mut stack =
        Stack::start_in(dir.clone(), NatsKind::Installed, &home.secret("server-password")?).await?;
    stack.set("BUSTIA_ARCHIVE", dir.join("archive").display());
    stack.set("BUSTIA_MEDIA_STORE", dir.join("media").display());
    // Lets a newcomer try any setting, such as BUSTIA_RETENTION=30d deploy/up.
    stack.env.extend(std::env::vars().filter(|(name, _)| name.starts_with("BUSTIA_")));
    let graph = std::sync::Arc::new(Graph::start()?);
    stack.set("WHATSAPP_GRAPH_URL", &graph.url);
    stack.set("WHATSAPP_GRAPH_TOKEN", GRAPH_TOKEN);
    let (app_secret, verify_token, api_token) =
        (home.secret("app-secret")?, home.secret("verify-token")?, home.secret("api-token")?);
    stack.set("WHATSAPP_APP_SECRET_FILE", dir.join("app-secret").display());
    stack.set("WHATSAPP_VERIFY_TOKEN", &verify_token);
    stack.set("BUSTIA_API_TOKEN", &api_token);
    let mut services = [
        stack.launch(Role::Gateway, ports::preferring(*port))?,
        stack.launch(Role::Serve, ports::preferring(port.saturating_add(1)))?,
        stack.launch(Role::Processor, 0)?,
    ];
    for service in &mut services {
        service.resume().await?;
    }
    let (webhook, console) = (services[0].url("/webhook"), services[1].url("/"));
    write_private(&home.path("webhook-url"), &webhook)?;
    let is_first_run = !home.path("env").exists();
    write_env(home, &stack, &services[1].url(""))?;
    let bot = Caller::of(&services[1]).with_token(&api_token);
    let meta = Meta::new(vec![webhook.clone()], &app_secret);
    graph.world().messaging.gateway = Some(meta.clone());
    graph.world().messaging.statuses = vec!["read", "sent", "delivered"];
    // Later it would write into the user's own data, and to their bot.
    if is_first_run {
        demo::run(&stack, &meta, &bot).await?;
    }
    demo::show_rows(&stack).await?;
    let phone = super::phone::serve(ports::preferring(port.saturating_add(2)), meta, graph)?;

    let data = home.data.display();
    println!(
        "
Phone          {phone} (chat there as a customer; each start clears it)
Console        {console}
Console token  {api_token}
Webhook URL    {webhook}
Verify token   {verify_token}
App secret     {data}/app-secret (put your Meta app's there; no restart is needed)
Logs           {data}/logs/

In another terminal, in this folder, after each start:
  source {data}/env
  bustia-processor status
  psql \"$DATABASE_URL\" -c 'select id, phone, name from bustia.leads'

Ctrl-C stops everything. The data stays in {data}/."
    );

    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        services.iter_mut().try_for_each(|service| service.ensure_running())?;
    }
}

/// For a shell to source: the settings, where the API is, and the programs.
fn write_env(home: &Home, stack: &Stack, api_url: &str) -> std::io::Result<()> {
    let quoted = |value: &str| format!("'{}'", value.replace('\'', r"'\''"));
    let mut lines: Vec<_> =
        stack.env.iter().map(|(name, value)| format!("export {name}={}", quoted(value))).collect();
    lines.push(format!("export BUSTIA_URL={api_url}"));
    lines.push(format!("export PATH={}:\"$PATH\"", quoted(&stack.binaries.to_string_lossy())));
    write_private(&home.path("env"), &lines.join("\n"))
}
