//! The one table of what Meta's error codes mean: what each concerns, and what would end it. A code can come in an
//! answer or in a status, and means the same in both. Meta's HTTP status and `type` say little: throttling is a 400,
//! and an `OAuthException`.

/// What else the same error would strike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Send,
    Recipient,
    /// Templates, and whatever else Meta charges for. Replies inside the window still go.
    PaidMessages,
    Number,
    /// Every call that is made with it.
    Token,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    TooFast,
    /// It ends by itself.
    Passing,
    NeedsOperator,
    /// Marketing templates have two routes, and the other may take it.
    WrongRoute,
    /// Meta failed in the middle, and nobody can tell whether it took the message.
    Unclear,
    /// This message will never go.
    Final,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    pub scope: Scope,
    pub cause: Cause,
}

impl Effect {
    /// Whether the message surely did not go, and can go later.
    pub fn allows_another_call(self) -> bool {
        !matches!(self.cause, Cause::Unclear | Cause::Final)
    }
}

pub struct Meaning {
    pub effect: Effect,
    pub advice: &'static str,
}

pub const BAD_TOKEN: i32 = 190;
pub const BAD_PARAMETER: i32 = 100;
pub const WINDOW_CLOSED: i32 = 131_047;
pub const OPTED_OUT: i32 = 131_050;
/// The one code with which the usual route refuses marketing.
pub const NO_MARKETING_ON_USUAL_ROUTE: i32 = 131_063;
/// With [`BAD_PARAMETER`]: the object does not exist, or the token cannot see it.
const UNSEEN_OBJECT: i32 = 33;

/// None for a code that this version does not know.
pub fn meaning(code: i32, subcode: Option<i32>) -> Option<Meaning> {
    use {Cause::*, Scope::*};
    let (scope, cause, advice) = match code {
        4 | 17 | 32 | 613 | 80_007 | 80_008 => {
            (Number, TooFast, "The app or the account has made too many calls.")
        }
        130_429 => (Number, TooFast, "It was sent faster than the number's rate limit."),
        131_056 => (Recipient, TooFast, "Too many were sent to this one person."),
        131_057 | 2_494_100 => (Number, Passing, "The number is under maintenance."),
        1 | 2 | 131_000 | 131_016 | 133_004 => (Send, Unclear, "Meta had a fault of its own."),

        134_101 => (Send, WrongRoute, "The template is still being synced, which takes ten minutes."),
        131_055 | 134_100 => (Send, WrongRoute, "The marketing route does not take this template."),
        134_102 => (PaidMessages, WrongRoute, "The account cannot use the marketing route."),
        NO_MARKETING_ON_USUAL_ROUTE => {
            (Send, WrongRoute, "The account has turned marketing off on the usual route.")
        }

        0 | BAD_TOKEN => (Token, NeedsOperator, "The token has expired, or was revoked."),
        3 | 10 | 200..=299 | 131_005 => (Number, NeedsOperator, "The token lacks a permission."),
        BAD_PARAMETER if subcode == Some(UNSEEN_OBJECT) => {
            (Number, NeedsOperator, "The id does not exist, or the token cannot see it.")
        }
        368 | 131_031 | 131_064 => (Number, NeedsOperator, "Meta has restricted the account."),
        131_042 => (PaidMessages, NeedsOperator, "The account's payment method has a fault."),
        131_048 => (Number, NeedsOperator, "Too many of the number's messages were reported as spam."),
        33 => (Number, NeedsOperator, "The number was deleted."),
        131_045 | 133_010 => (Number, NeedsOperator, "The number is not registered."),
        131_037 => (Number, NeedsOperator, "The number's display name is not approved."),

        130_497 => (Recipient, Final, "The account may not write to this person's country."),
        BAD_PARAMETER | 131_008 | 131_009 | 135_000 => (Send, Final, "A parameter is missing or wrong."),
        131_021 => (Recipient, Final, "A number cannot write to itself."),
        131_030 => (Recipient, Final, "The recipient is not on the test number's list."),
        131_051 => (Send, Final, "The Cloud API does not support this type of message."),
        131_053 => (Send, Final, "Meta could not use the file."),
        131_060 => (Send, Final, "The content was not available. It may still follow."),
        131_062 => (Send, Final, "This template needs a phone, and cannot go to a user id."),
        132_001 => (Send, Final, "The template does not exist in that language, or is not approved."),
        132_000 | 132_005 | 132_007 | 132_012 | 132_018 => {
            (Send, Final, "The values do not fit the template.")
        }
        132_015 | 132_016 => (Send, Final, "Meta has paused or disabled the template."),
        WINDOW_CLOSED => (Send, Final, "The 24-hour window had closed. Send a template instead."),
        131_026 => {
            (Recipient, Final, "Undeliverable: the number may not be on WhatsApp, or its app is too old.")
        }
        130_472 => (Recipient, Final, "Meta withheld it, as part of an experiment."),
        130_403 => (Recipient, Final, "You have blocked this person."),
        131_049 => (
            Recipient,
            Final,
            "Meta withheld it, to limit how much marketing this person gets. Do not resend at once.",
        ),
        OPTED_OUT => (Recipient, Final, "The person has stopped marketing messages from you."),
        _ => return None,
    };
    Some(Meaning { effect: Effect { scope, cause }, advice })
}

/// For an answer that is no success. Where the code and the HTTP status disagree, it errs towards not resending.
pub fn of_answer(http_status: u16, code: Option<i32>, subcode: Option<i32>) -> Effect {
    let known = code.and_then(|code| meaning(code, subcode)).map(|meaning| meaning.effect);
    let (scope, cause) = match (known, http_status) {
        (None | Some(Effect { cause: Cause::Final, .. }), 408 | 500..) => (Scope::Send, Cause::Unclear),
        (Some(effect), _) => return effect,
        (None, 429) => (Scope::Number, Cause::TooFast),
        (None, 401) => (Scope::Token, Cause::NeedsOperator),
        (None, 403) if code.is_none() => (Scope::Number, Cause::NeedsOperator),
        (None, _) => (Scope::Send, Cause::Final),
    };
    Effect { scope, cause }
}

/// For the code of a failed status. None unless the send goes back in the queue.
pub fn of_status_that_passes(code: i32) -> Option<Effect> {
    Some(meaning(code, None)?.effect).filter(|effect| effect.allows_another_call())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_code_that_says_so_makes_a_server_error_safe_to_resend() {
        let cause = |http_status, code| of_answer(http_status, code, None).cause;
        assert_eq!(cause(500, Some(131_057)), Cause::Passing);
        for code in [None, Some(131_000), Some(BAD_PARAMETER), Some(999_999)] {
            assert_eq!(cause(500, code), Cause::Unclear, "{code:?}");
        }
        assert_eq!(cause(400, Some(130_429)), Cause::TooFast);
        assert_eq!(cause(400, Some(999_999)), Cause::Final);
    }
}
