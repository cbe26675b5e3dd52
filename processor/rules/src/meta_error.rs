//! The one table of what Meta's error codes mean. A code can come in an answer or in a status, and means the
//! same in both. Meta's HTTP status and `type` say little: throttling is a 400, and an `OAuthException`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It was not taken, because the number, the account or the app is going too fast.
    SlowDown,
    /// It was not taken, because this one recipient has had too many.
    WaitForPair,
    /// It was not taken, and this one message can be tried again later.
    WaitAlone,
    /// It was not taken, and nothing will be for a while.
    Wait,
    /// Nobody can tell whether it was taken.
    MayHaveGone,
    /// It was not taken, and nothing will be until an operator mends something.
    Pause(Blocker),
    GiveUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocker {
    Token,
    Permission,
    Account,
    Number,
}

pub struct Meaning {
    pub action: Action,
    pub advice: &'static str,
}

pub const BAD_TOKEN: i32 = 190;
pub const BAD_PARAMETER: i32 = 100;
pub const WINDOW_CLOSED: i32 = 131_047;
pub const OPTED_OUT: i32 = 131_050;
/// With [`BAD_PARAMETER`]: the object does not exist, or the token cannot see it.
const UNSEEN_OBJECT: i32 = 33;

/// None for a code that this version does not know.
pub fn meaning(code: i32, subcode: Option<i32>) -> Option<Meaning> {
    use {Action::*, Blocker::*};
    let (action, advice) = match code {
        4 | 80_007 => (SlowDown, "The app or the account has made too many calls."),
        130_429 => (SlowDown, "It was sent faster than the number's rate limit."),
        131_056 => (WaitForPair, "Too many were sent to this one person."),
        131_057 | 2_494_100 => (Wait, "The number is under maintenance."),
        134_101 => (WaitAlone, "The template is still being synced, which takes ten minutes."),
        1 | 2 | 131_000 | 131_016 | 133_004 => (MayHaveGone, "Meta had a fault of its own."),

        0 | BAD_TOKEN => (Pause(Token), "The token has expired, or was revoked."),
        3 | 10 | 200..=299 | 131_005 => (Pause(Permission), "The token lacks a permission."),
        BAD_PARAMETER if subcode == Some(UNSEEN_OBJECT) => {
            (Pause(Permission), "The id does not exist, or the token cannot see it.")
        }
        368 | 130_497 | 131_031 | 131_064 => (Pause(Account), "Meta has restricted the account."),
        131_042 => (Pause(Account), "The account's payment method has a fault."),
        131_048 => (Pause(Account), "Too many of the number's messages were reported as spam."),
        33 => (Pause(Number), "The number was deleted."),
        131_045 | 133_010 => (Pause(Number), "The number is not registered."),
        131_037 => (Pause(Number), "The number's display name is not approved."),

        BAD_PARAMETER | 131_008 | 131_009 | 135_000 => (GiveUp, "A parameter is missing or wrong."),
        131_021 => (GiveUp, "A number cannot write to itself."),
        131_030 => (GiveUp, "The recipient is not on the test number's list."),
        131_051 => (GiveUp, "The Cloud API does not support this type of message."),
        131_053 => (GiveUp, "Meta could not use the file."),
        131_060 => (GiveUp, "The content was not available. It may still follow."),
        131_062 => (GiveUp, "This template needs a phone, and cannot go to a user id."),
        132_001 => (GiveUp, "The template does not exist in that language, or is not approved."),
        132_000 | 132_005 | 132_007 | 132_012 | 132_018 => (GiveUp, "The values do not fit the template."),
        132_015 | 132_016 => (GiveUp, "Meta has paused or disabled the template."),
        131_055 | 131_063 | 134_100 | 134_102 => {
            (GiveUp, "The account cannot send this template by this route.")
        }
        WINDOW_CLOSED => (GiveUp, "The 24-hour window had closed. Send a template instead."),
        131_026 => (GiveUp, "Undeliverable: the number may not be on WhatsApp, or its app is too old."),
        130_472 => (GiveUp, "Meta withheld it, as part of an experiment."),
        130_403 => (GiveUp, "You have blocked this person."),
        131_049 => {
            (GiveUp, "Meta withheld it, to limit how much marketing this person gets. Do not resend at once.")
        }
        OPTED_OUT => (GiveUp, "The person has stopped marketing messages from you."),
        _ => return None,
    };
    Some(Meaning { action, advice })
}

/// For an answer that is no success. Where the code and the HTTP status disagree, it errs towards not resending.
pub fn action(http_status: u16, code: Option<i32>, subcode: Option<i32>) -> Action {
    let known = code.and_then(|code| meaning(code, subcode)).map(|meaning| meaning.action);
    match (known, http_status) {
        (None | Some(Action::GiveUp), 408 | 500..) => Action::MayHaveGone,
        (Some(action), _) => action,
        (None, 429) => Action::SlowDown,
        (None, 401) => Action::Pause(Blocker::Token),
        (None, 403) if code.is_none() => Action::Pause(Blocker::Permission),
        (None, _) => Action::GiveUp,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_code_that_says_so_makes_a_server_error_safe_to_resend() {
        assert_eq!(action(500, Some(131_057), None), Action::Wait);
        for code in [None, Some(131_000), Some(BAD_PARAMETER), Some(999_999)] {
            assert_eq!(action(500, code, None), Action::MayHaveGone, "{code:?}");
        }
        assert_eq!(action(400, Some(130_429), None), Action::SlowDown);
        assert_eq!(action(400, Some(999_999), None), Action::GiveUp);
    }
}
