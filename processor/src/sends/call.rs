//! One send's call to Meta, after the last checks.

use std::time::{Duration, Instant};

use bustia_rules::meta_error::{self, Cause, NO_MARKETING_ON_USUAL_ROUTE};
use bustia_rules::send::{self, Address, CALLBACK_MEMBER, Kind, Objection, Standing};
use bustia_whatsapp::json::Lenient;
use serde_json::Value;

use super::Sender;
use super::calls::Claimed;
use super::templates::{Category, Change};
use crate::graph::messages::{Accepted, Route};
use crate::graph::{self, Failure};

/// After this the checks are stale, and the call could outlast the claim.
pub const BEGIN_WITHIN: Duration = Duration::from_secs(8);
/// A call counts against the pace from when it reached Meta. That is by its answer, and is taken to be by this time.
const REACHES_META_WITHIN: Duration = Duration::from_millis(50);

pub struct Job {
    pub send: Claimed,
    pub standing: Standing,
    pub category_change: Option<Change>,
    pub claim: i64,
    pub claimed_at: Instant,
}

pub enum CallResult {
    Called {
        at: Instant,
        answer: Result<Accepted, Failure>,
    },
    Objected(Objection),
    /// It goes back to the queue, for this reason.
    NotCalled(String),
}

impl Sender {
    pub(super) async fn call(&self, job: &Job) -> CallResult {
        let kind = match self.kind_of(job).await {
            Ok(kind) if job.claimed_at.elapsed() < BEGIN_WITHIN => kind,
            Ok(_) => return CallResult::NotCalled("the call could not begin in time".into()),
            Err(cause) => return CallResult::NotCalled(format!("cannot read the templates: {cause}")),
        };
        let address = match job.standing.allows(kind) {
            Ok(address) => address,
            Err(objection) => return CallResult::Objected(objection),
        };
        let began = Instant::now();
        // However many requests it takes, the call must end within the claim.
        let posted =
            tokio::time::timeout(graph::TIMEOUT, self.post(job, &message(&job.send, address), kind)).await;
        let answer = posted.unwrap_or_else(|_| Err(Failure::NoAnswer("it timed out".into())));
        CallResult::Called { at: began + began.elapsed().min(REACHES_META_WITHIN), answer }
    }

    /// A refusal of the route shows that nothing was taken, so the other route is tried at once.
    async fn post(&self, job: &Job, message: &Value, kind: Kind) -> Result<Accepted, Failure> {
        let (number, [first, second]) = (&job.send.phone_number_id, routes(&job.send, kind));
        let is_about_route = |answer: &Result<_, Failure>| {
            answer.as_ref().is_err_and(|failure| failure.effect().cause == Cause::WrongRoute)
        };
        let answer = self.graph.send(number, message, first).await;
        if !is_about_route(&answer) {
            return answer;
        }
        let other = self.graph.send(number, message, second).await;
        // If both refuse, the marketing route's reason says more.
        if is_about_route(&other) && first == Route::Marketing { answer } else { other }
    }

    /// A template that cannot be read still goes, unless its category decides whether it may.
    async fn kind_of(&self, Job { send, standing, category_change, .. }: &Job) -> Result<Kind, String> {
        if send.content.at("type") != "template" {
            return Ok(match send.content.text("category") {
                Some(category) => Kind::Direct { is_marketing: category.eq_ignore_ascii_case("marketing") },
                None => Kind::FreeForm,
            });
        }
        match self
            .templates
            .category(&self.graph, &send.phone_number_id, &send.content, *category_change)
            .await
        {
            Category::Marketing => Ok(Kind::Marketing),
            Category::Other => Ok(Kind::OtherTemplate),
            Category::Awaited => Err("their list is on its way".into()),
            Category::Unanswered(cause) if standing.is_opted_out => Err(cause),
            Category::Unanswered(_) | Category::Unlisted => Ok(Kind::UnlistedTemplate),
        }
    }
}

/// In the order to try them. A status may have refused the last call's route.
fn routes(send: &Claimed, kind: Kind) -> [Route; 2] {
    let refusal = send.error_code.and_then(meta_error::of_status_that_passes);
    match refusal.is_some_and(|effect| effect.cause == Cause::WrongRoute) {
        true if send.error_code == Some(NO_MARKETING_ON_USUAL_ROUTE) => [Route::Marketing, Route::Usual],
        false if kind == Kind::Marketing => [Route::Marketing, Route::Usual],
        _ => [Route::Usual, Route::Marketing],
    }
}

fn message(send: &Claimed, address: &Address) -> Value {
    let (mut members, (address_member, address)) =
        (send.content.as_object().cloned().unwrap_or_default(), address.for_meta());
    let tag = send::Tag { send_id: send.id.clone(), call: send.calls };
    let callback_data = send::tagged(&tag, send.content.at(CALLBACK_MEMBER).as_str());
    let ours = [
        ("messaging_product", "whatsapp".into()),
        ("recipient_type", if send::is_for_group(&send.content) { "group" } else { "individual" }.into()),
        (address_member, address),
        (CALLBACK_MEMBER, callback_data),
    ];
    members.extend(ours.map(|(name, value)| (name.to_owned(), value.into())));
    members.into()
}
