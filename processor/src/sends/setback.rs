//! What follows when Meta refuses a send for now: how long that send waits, and what waits with it. An answer and a
//! status lead here alike.

use std::time::Duration;

use bustia_rules::meta_error::{Cause, Effect, Scope};

use super::senders::Trouble;

const PROBE_SECONDS: i32 = 5;
/// Each of these probes leaves a failed message, since Meta takes it and only then refuses it.
const PROBE_BY_STATUS_SECONDS: i32 = 60;

pub struct Setback<'a> {
    pub effect: Effect,
    pub phone_number_id: &'a str,
    pub reason: &'a str,
    pub came_in_status: bool,
    /// How often the send has been tried.
    pub calls: i32,
}

impl<'a> Setback<'a> {
    pub fn wait(&self) -> Duration {
        let earlier_calls = self.calls.unsigned_abs().saturating_sub(1);
        Duration::from_secs(match (self.effect.scope, self.cause()) {
            // The next call takes the other route.
            (_, Cause::WrongRoute) if self.came_in_status => 2_u64.pow(earlier_calls.min(9)),
            // As Meta advises.
            (Scope::Recipient, _) => 4_u64.pow(earlier_calls.min(3)),
            (Scope::Send, _) => 60,
            // Longer than the pause, so that another send probes: the fault may be about this recipient alone.
            (_, Cause::NeedsOperator) => 6,
            // The whole number waits.
            _ => 0,
        })
    }

    pub fn is_about_payment(&self) -> bool {
        self.effect.scope == Scope::PaidMessages
    }

    /// None if it concerns only this send or its recipient. `rate` is the number's usual one.
    pub fn trouble(&self, rate: i32) -> Option<Trouble<'a>> {
        let (probe_seconds, slowed_to) = match (self.effect.scope, self.cause()) {
            (Scope::Send | Scope::Recipient, _) => return None,
            (_, Cause::TooFast) => (1, Some((rate / 2).max(1))),
            (_, Cause::Passing) => (2, None),
            (_, Cause::NeedsOperator) if self.came_in_status => (PROBE_BY_STATUS_SECONDS, None),
            (_, Cause::NeedsOperator) => (PROBE_SECONDS, None),
            (_, Cause::WrongRoute | Cause::Unclear | Cause::Final) => return None,
        };
        let needs_operator = self.cause() == Cause::NeedsOperator;
        Some(Trouble {
            phone_number_id: self.phone_number_id,
            reason: self.reason,
            needs_operator,
            only_paid: self.is_about_payment(),
            came_in_status: self.came_in_status && needs_operator,
            probe_seconds,
            slowed_to,
        })
    }

    /// A call tries both routes, so an answer about the route means that the account has none left.
    fn cause(&self) -> Cause {
        match self.effect.cause {
            Cause::WrongRoute if !self.came_in_status => Cause::NeedsOperator,
            cause => cause,
        }
    }
}
