//! One short conversation, sent the way Meta really sends it, and the rows that result.

use crate::meta::Meta;
use crate::meta::person::{Person, now};
use crate::stack::Stack;
use crate::stack::process::tool;

const QUERIES: [&str; 3] = [
    "select id, phone, name, status, source from bustia.leads order by id desc limit 5",
    "select direction, body, status, sent_at::time, delivered_at::time, read_at::time
     from bustia.messages order by occurred_at desc limit 6",
    "select lead_id, kind, occurred_at from bustia.activities order by occurred_at desc limit 5",
];

pub async fn run(stack: &Stack, meta: &Meta) -> anyhow::Result<()> {
    let (customer, at) = (Person::phone("15550100123").named("Demo customer"), now() - 10);
    let question = customer.text("question", at, "Do you deliver on Sundays?");
    let conversation = [
        ("a first message", question.clone()),
        ("the same message again", question),
        ("status read, for an answer that has not come yet", customer.status("answer", at + 5, "read")),
        ("the answer", customer.echo("answer", at + 2, "Yes, until noon.")),
        ("status sent, late", customer.status("answer", at + 2, "sent")),
        ("status delivered, later still", customer.status("answer", at + 3, "delivered")),
    ];
    println!("Sending a signed conversation:");
    for (label, item) in conversation {
        meta.send(&[item]).await?;
        println!("  200  {label}");
    }
    stack.drained().await?;
    println!();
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
