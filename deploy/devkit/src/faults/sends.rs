//! Sends during the faults, against a Meta that has faults of its own.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::caller::{self, Caller};
use crate::graph::{Fate, Graph, Taken};
use crate::stack::Stack;
use crate::wait;

const SENDS: usize = 300;
const RECIPIENTS: usize = 60;
/// One at a time, a busy machine would queue most of them after the faults had ended.
const BURST: usize = 10;
const BURST_EVERY: Duration = Duration::from_millis(1500);
/// Starts the callback data of each, which ends in its number.
pub const MARK: &str = "fault run ";

pub fn unsettle(graph: &Graph, seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    graph.world().messaging.latency = Duration::from_millis(200);
    graph.decide_by(move |_| match random.random_range(0..100) {
        0..5 => Fate::TakenWithError(131_000),
        5..7 => Fate::Refused(131_016),
        7..9 => Fate::Refused(130_429),
        9..11 => Fate::Refused(132_012),
        11..14 => Fate::FailsLater(131_026),
        _ => Fate::Taken,
    });
}

/// No two of a burst go to one recipient, so each recipient's are queued in the order of their numbers.
pub async fn request_all(caller: &Caller) -> anyhow::Result<()> {
    for first in (0..SENDS).step_by(BURST) {
        let burst = try_join_all((first..first + BURST).map(|number| request(caller, number)));
        tokio::join!(burst, tokio::time::sleep(BURST_EVERY)).0?;
    }
    Ok(())
}

/// As a caller should, it repeats the request under its key until it gets an answer. It then does so once more.
async fn request(caller: &Caller, number: usize) -> anyhow::Result<()> {
    let mut content = caller::template("shipped", &number.to_string());
    content["biz_opaque_callback_data"] = format!("{MARK}{number}").into();
    let request = caller::to(&format!("+4477009{:05}", number % RECIPIENTS), content);
    for _ in 0..2 {
        wait::until("a 202", async || caller.send(&number.to_string(), &request).await).await?;
    }
    Ok(())
}

pub async fn await_all(stack: &Stack, graph: &Graph) -> anyhow::Result<()> {
    let open = "select count(*) from bustia.send_rows where state = 'queued' or needs_follow_up";
    // Throttled often enough, a number is down to one send a second. So only standing still runs out the time.
    let mut left = String::new();
    while left != "0" {
        let fewer = async || {
            let now = stack.sql(open).await?;
            anyhow::ensure!(now != left, "{left} sends are still open");
            Ok(now)
        };
        left = wait::until("the next send", fewer).await?;
    }
    wait::holds("the last statuses", async || Ok(graph.world().messaging.unreported == 0)).await?;
    stack.drained().await?;
    stack.shows(open, "0").await
}

/// Meta took none twice, each recipient's came in order, and every state is true. Returns what is wrong.
pub async fn check(stack: &Stack, graph: &Graph) -> anyhow::Result<Vec<String>> {
    let (mut wrong, mut by_number, mut latest) = (Vec::new(), HashMap::<usize, Taken>::new(), HashMap::new());
    for taken in graph.taken() {
        let number = number_of(&taken.request)?;
        if by_number.insert(number, taken).is_some() {
            wrong.push(format!("Meta took send {number} twice"));
        } else if latest.insert(number % RECIPIENTS, number) > Some(number) {
            wrong.push(format!("send {number} came after a later one"));
        }
    }
    let rows = "select content, state, wamid, body from bustia.sends left join bustia.messages using (wamid)";
    let rows = stack.client().await?.query(rows, &[]).await?;
    wrong.extend((rows.len() != SENDS).then(|| format!("{} sends, not {SENDS}", rows.len())));
    for row in rows {
        let (number, state, wamid, body): (_, &str, Option<&str>, Option<&str>) =
            (number_of(&row.get(0))?, row.get(1), row.get(2), row.get(3));
        let is_true = match by_number.get(&number) {
            None => matches!(state, "failed" | "unknown") && wamid.is_none(),
            Some(taken) => {
                let due = if matches!(taken.fate, Fate::FailsLater(_)) { "failed" } else { "accepted" };
                (state, wamid, body)
                    == (due, Some(&taken.wamid), Some(&format!("Order {number} has shipped.")))
            }
        };
        wrong
            .extend((!is_true).then(|| format!("send {number} is {state} with {body:?}, which is not true")));
    }
    Ok(wrong)
}

fn number_of(content: &Value) -> anyhow::Result<usize> {
    Ok(content["biz_opaque_callback_data"]
        .as_str()
        .unwrap_or_default()
        .rsplit(MARK)
        .next()
        .unwrap_or_default()
        .parse()?)
}
