//! What follows from the way that a call ended: for the send, and for its number. Only what surely was not taken is
//! tried again, and that for as long as it takes, so there is no limit on attempts.

use std::time::Duration;

use bustia_rules::meta_error::{Cause, Effect};
use bustia_rules::send::{Address, State};
use bustia_whatsapp::json::Lenient;
use serde_json::Value;

use super::call::{CallResult, Job};
use super::calls::Settlement;
use super::setback::Setback;

/// Meta fetches a file before it sends it, so a text that followed at once would arrive first. Likewise for a call
/// that Meta may still be working on.
const AWAIT_STATUS: Duration = Duration::from_secs(10);
const FILES: [&str; 5] = ["image", "video", "document", "audio", "sticker"];

pub struct Verdict<'a> {
    job: &'a Job,
    result: &'a CallResult,
    reason: Option<String>,
}

impl<'a> Verdict<'a> {
    pub fn of((job, result): &'a (Job, CallResult)) -> Self {
        let reason = match result {
            CallResult::Called { answer: Ok(accepted), .. } => {
                accepted.hold.as_ref().map(|hold| format!("{hold}: Meta will send it later, or fail it"))
            }
            CallResult::Called { answer: Err(failure), .. } => Some(failure.to_string()),
            CallResult::Objected(objection) => Some(objection.reason.into()),
            CallResult::NotCalled(reason) => Some(reason.clone()),
        };
        Self { job, result, reason }
    }

    pub fn settlement(&self) -> Settlement<'_> {
        let (send, state) = (&self.job.send, state_after(self.result));
        let (called_at, accepted, error_code) = match self.result {
            CallResult::Called { at, answer: Ok(accepted) } => (Some(at), Some(accepted), None),
            CallResult::Called { at, answer: Err(failure) } => (Some(at), None, failure.code()),
            CallResult::Objected(objection) => (None, None, objection.code),
            CallResult::NotCalled(_) => (None, None, None),
        };
        let holds = state == State::Unknown || (state == State::Accepted && has_file(&send.content));
        Settlement {
            id: &send.id,
            claim: self.job.claim,
            state,
            recipient: self.job.standing.address.as_ref().map(Address::text),
            wamid: accepted.map(|accepted| accepted.wamid.as_str()),
            wa_id: accepted.and_then(|accepted| accepted.wa_id.as_deref()),
            error_code,
            reason: self.reason.as_deref(),
            called_ago: called_at.map(std::time::Instant::elapsed),
            wait: if state == State::Queued { self.wait() } else { Duration::ZERO },
            hold: holds.then_some(AWAIT_STATUS),
            is_paid: self.setback().is_some_and(|setback| setback.is_about_payment()),
        }
    }

    pub fn setback(&self) -> Option<Setback<'_>> {
        Some(Setback {
            effect: effect_of(self.result).filter(|effect| effect.allows_another_call())?,
            phone_number_id: &self.job.send.phone_number_id,
            reason: self.reason.as_deref()?,
            came_in_status: false,
            calls: self.job.send.calls,
        })
    }

    fn wait(&self) -> Duration {
        let earlier_calls = self.job.send.calls.unsigned_abs().saturating_sub(1);
        self.setback().map_or(Duration::from_secs(2_u64.pow(earlier_calls.min(5))), |setback| setback.wait())
    }
}

pub fn state_after(result: &CallResult) -> State {
    match (result, effect_of(result).map(|effect| effect.cause)) {
        (CallResult::Called { .. }, None) => State::Accepted,
        (_, Some(Cause::Unclear)) => State::Unknown,
        (CallResult::Objected(_), _) | (_, Some(Cause::Final)) => State::Failed,
        _ => State::Queued,
    }
}

fn effect_of(result: &CallResult) -> Option<Effect> {
    if let CallResult::Called { answer: Err(failure), .. } = result { Some(failure.effect()) } else { None }
}

fn has_file(content: &Value) -> bool {
    let parameters =
        content.at("template").list("components").iter().flat_map(|part| part.list("parameters"));
    let mut places = parameters.chain([content, content.at("interactive").at("header")]);
    places.any(|json| FILES.iter().any(|kind| json.at("type") == kind))
}
