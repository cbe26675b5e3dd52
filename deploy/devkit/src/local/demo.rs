//! One short conversation, sent the way Meta really sends it, and the rows that result.

use serde_json::json;

use crate::caller::{self, Caller};
use crate::meta::Meta;
use crate::meta::person::{Person, now};
use crate::stack::Stack;
use crate::stack::process::tool;
use crate::wait;

const PHONE: &str = "15550100123";
const QUERIES: [&str; 3] = [
    "select id, phone, name, status, source from bustia.leads order by id desc limit 5",
    "select direction, body, status, sent_at::time, delivered_at::time, read_at::time
     from bustia.messages order by occurred_at desc limit 6",
    "select lead_id, kind, occurred_at from bustia.activities order by occurred_at desc limit 5",
];

pub async fn run(stack: &Stack, meta: &Meta, bot: &Caller) -> anyhow::Result<()> {
    let (customer, key) = (Person::phone(PHONE).named("Demo customer"), rand::random::<u64>().to_string());
    let question = customer.text(&key, now() - 5, "Do you deliver on Sundays?");
    println!("A conversation with a simulated Meta:");
    for label in ["a signed first message", "the same message again"] {
        meta.send(std::slice::from_ref(&question)).await?;
        println!("  200  {label}");
    }
    stack.drained().await?;

    let reply = json!({"recipient": PHONE, "content": caller::text("Yes, until noon.")});
    let id = bot.send(&key, &reply).await?;
    println!("  202  a reply, through POST /v1/sends");
    let ticked = format!(
        "select count(*) from bustia.sends join bustia.messages using (wamid) where id = '{id}' and body is not null and delivered_at is not null"
    );
    wait::holds("the reply's ticks", async || Ok(stack.sql(&ticked).await? == "1")).await?;
    println!("  200  its statuses, out of order: read, sent, delivered");
    println!();
    Ok(())
}

pub async fn show_rows(stack: &Stack) -> anyhow::Result<()> {
    for (title, query) in ["leads", "messages", "activities"].into_iter().zip(QUERIES) {
        let (url, title) = (stack.postgres.url(), format!("title=bustia.{title}"));
        print!(
            "{}",
            tool("psql", |psql| psql.args(["-X", "-P", "footer=off", "-P", &title, "-c", query, &url]))
                .await?
        );
    }
    Ok(())
}
