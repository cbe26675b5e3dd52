//! Sends during the faults, against a Meta that has faults of its own.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use futures_util::future::try_join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::caller::{self, Caller};
use crate::graph::{Fate, Graph, Taken};
use crate::stack::Stack;
use crate::wait;

pub const UNDER_FAULTS: Range<usize> = 0..300;
/// With no fault to lose an answer, each of these must end as Meta's answer says.
pub const IN_CALM: Range<usize> = 300..320;
/// Meta surely took nothing, and wants the call again later.
const TRY_AGAIN: [i64; 2] = [130_429, 131_056];
const FOR_GOOD: i64 = 132_012;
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
        9..11 => Fate::Refused(FOR_GOOD),
        11..14 => Fate::FailsLater(131_026),
        _ => Fate::Taken,
    });
}

/// No two of a burst go to one recipient, so each recipient's are queued in the order of their numbers.
pub async fn request_all(caller: &Caller, numbers: Range<usize>) -> anyhow::Result<()> {
    for first in numbers.step_by(BURST) {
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
    // What Meta last answered for each.
    let mut answers = HashMap::new();
    let calls = graph.world().messaging.calls.clone();
    for call in calls {
        let number = number_of(&call.request)?;
        let may_repeat = |answer: &Option<i64>| answer.is_some_and(|code| TRY_AGAIN.contains(&code));
        if let Some(answer) = answers.insert(number, call.error).filter(|answer| !may_repeat(answer)) {
            wrong.push(format!("send {number} was tried again after the answer {answer:?}"));
        }
    }

    let rows = "select content, state, wamid, body, sends.error_code from bustia.sends left join bustia.messages using (wamid)";
    let rows = stack.client().await?.query(rows, &[]).await?;
    wrong.extend((rows.len() != IN_CALM.end).then(|| format!("{} sends, not {}", rows.len(), IN_CALM.end)));
    for row in rows {
        let (number, state, wamid, body): (_, &str, Option<&str>, Option<&str>) =
            (number_of(&row.get(0))?, row.get(1), row.get(2), row.get(3));
        let (code, answer) =
            (row.get::<_, Option<i32>>(4).map(i64::from), answers.get(&number).copied().flatten());
        let is_true = match by_number.get(&number) {
            None => wamid.is_none() && is_true_of_untaken(number, state, code, answer),
            Some(taken) => {
                let due = if matches!(taken.fate, Fate::FailsLater(_)) { "failed" } else { "accepted" };
                (state, wamid, body)
                    == (due, Some(&taken.wamid), Some(&format!("Order {number} has shipped.")))
            }
        };
        wrong.extend((!is_true).then(|| {
            format!("send {number} is {state} with {body:?} and code {code:?}, after the answer {answer:?}")
        }));
    }
    Ok(wrong)
}

fn is_true_of_untaken(number: usize, state: &str, code: Option<i64>, answer: Option<i64>) -> bool {
    let is_ambiguous = |code| code != FOR_GOOD && !TRY_AGAIN.contains(&code);
    match (state, code) {
        ("failed", _) => (code, answer) == (Some(FOR_GOOD), Some(FOR_GOOD)),
        ("unknown", Some(code)) if is_ambiguous(code) => answer == Some(code),
        // Its processor died, or lost the database, between the claim and recording the answer.
        ("unknown", _) => UNDER_FAULTS.contains(&number),
        _ => false,
    }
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
