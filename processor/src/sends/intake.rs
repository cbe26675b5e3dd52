//! Group commit for `POST /v1/sends`. Requests that come while one transaction is under way share the next, so
//! none waits for a group to fill.

use std::sync::{Mutex, MutexGuard, PoisonError};

use actix_web::{rt, web};
use bustia_rules::send::SendInfo;
use tokio::sync::oneshot;

use super::request::{self, Request};
use crate::web::State;
use crate::web::problem::Problem;

const LARGEST_GROUP: usize = 200;

type Answer = Result<SendInfo, Problem>;

#[derive(Default)]
pub struct Intake {
    waiting: Mutex<Vec<(Request, oneshot::Sender<Answer>)>>,
    turn: tokio::sync::Mutex<()>,
}

impl Intake {
    fn waiting(&self) -> MutexGuard<'_, Vec<(Request, oneshot::Sender<Answer>)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub async fn queue(intake: web::Data<Intake>, state: web::Data<State>, request: Request) -> Answer {
    let (answer, answered) = oneshot::channel();
    intake.waiting().push((request, answer));
    // A task of its own, so that a caller who goes away takes nobody else's send along.
    rt::spawn(store_next_group(intake, state));
    answered.await.unwrap_or(Err(Problem::Unavailable))
}

async fn store_next_group(intake: web::Data<Intake>, state: web::Data<State>) {
    let turn = intake.turn.lock().await;
    let (requests, answers): (Vec<_>, Vec<_>) = {
        let mut waiting = intake.waiting();
        let count = waiting.len().min(LARGEST_GROUP);
        waiting.drain(..count).unzip()
    };
    if requests.is_empty() {
        return;
    }
    let stored = store(&state, &requests).await;
    drop(turn);
    match stored {
        Ok(stored) => answers.into_iter().zip(stored).for_each(|(answer, stored)| drop(answer.send(stored))),
        // PostgreSQL may have refused only one of them.
        Err(_) => {
            let alone = async |(request, answer): (&Request, oneshot::Sender<Answer>)| {
                let stored = store(&state, std::slice::from_ref(request)).await;
                answer
                    .send(stored.and_then(|mut stored| stored.pop().unwrap_or(Err(Problem::Unavailable))))
                    .ok();
            };
            futures_util::future::join_all(requests.iter().zip(answers).map(alone)).await;
        }
    }
}

async fn store(state: &State, requests: &[Request]) -> Result<Vec<Answer>, Problem> {
    let stored = state.write(async |conn| request::queue_all(conn, requests, &state.quiet).await).await?;
    Ok(stored.into_iter().map(|stored| Ok(stored.map_err(anyhow::Error::from)?)).collect())
}
