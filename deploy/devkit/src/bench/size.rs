//! Whether a full database slows anything.

use std::time::Instant;

use super::backlog::{drain, publish};
use super::report::{self, Figures};
use super::{all_acked, migrated_stack, traffic};
use crate::meta::Meta;
use crate::stack::nats::NatsKind;
use crate::stack::{API_TOKEN, Role, Stack};

/// Each timed drain adds two messages for each of these, so it is kept small beside the sizes compared.
const CONTACTS_PER_DRAIN: u32 = 15_000;

pub async fn measure(runs: u8, contacts: u32, figures: &mut Figures) -> anyhow::Result<()> {
    let stack = migrated_stack(NatsKind::Recent).await?;
    let mut rounds = 1..;
    let small = contacts / 250;
    for (thousands, name) in [(0..small, report::DRAIN_SMALL), (small..10 * small, report::DRAIN_LARGE)] {
        fill(&stack, thousands, contacts).await?;
        for round in rounds.by_ref().take(runs.into()) {
            let webhooks = traffic::usual(round, CONTACTS_PER_DRAIN.min(contacts));
            publish(&stack, &webhooks).await?;
            figures.add(name, drain(&stack, 1, webhooks.len()).await?);
        }
    }

    // With nobody to answer its roll call, the overview would listen for as long as it ever does.
    let _running = (stack.service(Role::Gateway).await?, stack.service(Role::Processor).await?);
    let console = stack.service(Role::Serve).await?;
    let lookup = format!("/lookup?q={}", traffic::contact(7).phone.unwrap_or_default());
    for (path, name) in [("/", report::OVERVIEW_PAGE), (&lookup, report::LOOKUP_PAGE)] {
        for _ in 0..runs {
            let (request, started) =
                (crate::http().get(console.url(path)).bearer_auth(API_TOKEN), Instant::now());
            let page = request.send().await?.error_for_status()?.text().await?;
            anyhow::ensure!(!page.contains("cannot be shown"), "{path} timed out");
            figures.add(name, started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    Ok(())
}

/// Through the product itself, and then at rest, as a database that grew over months would be.
async fn fill(stack: &Stack, thousands: std::ops::Range<u32>, contacts: u32) -> anyhow::Result<()> {
    let (gateway, _processor) = (stack.service(Role::Gateway).await?, stack.service(Role::Processor).await?);
    let meta = Meta::to([&gateway]);
    for serial in thousands {
        meta.deliver(traffic::thousand(serial, contacts, "Hello, is my order ready to collect?")).await?;
    }
    all_acked(stack).await?;
    stack.sql("vacuum analyze").await?;
    stack.sql("checkpoint").await.map(drop)
}
