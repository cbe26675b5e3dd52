//! Reads, from Meta's notices about the account, what is in force now: restrictions, bans and warnings.

use std::collections::BTreeMap;

use bustia_rules::item::AccountNotice;
use bustia_rules::time::Time;
use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use serde_json::Value;

use crate::json::{Lenient, as_text};

pub const FIELDS: [&str; 5] = [
    "business_capability_update",
    "account_update",
    "message_template_status_update",
    "message_template_quality_update",
    "phone_number_quality_update",
];
/// Meta does not always say when a warning is over.
const WARNINGS_LAST: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Restriction,
    Ban,
    Disconnection,
    Violation,
    Template,
    Quality,
    Media,
    Archive,
}

#[derive(Clone, Serialize)]
pub struct Concern {
    pub topic: Topic,
    pub text: String,
    /// Names this occurrence, so that acknowledging it does not hide the next.
    #[serde(skip)]
    pub cause: String,
}

/// What one notice says of one thing, such as a template. The latest word on each thing counts.
struct Word {
    topic: Topic,
    /// None if it is about every thing of its topic.
    thing: Option<String>,
    /// None if the trouble is over.
    trouble: Option<String>,
    lapses_at: Option<DateTime<Utc>>,
}

/// `notices` must be oldest first.
pub fn in_force(notices: &[AccountNotice], now: DateTime<Utc>) -> Vec<Concern> {
    let (mut latest, mut limits) = (BTreeMap::new(), BTreeMap::new());
    for notice in notices {
        // A notice to a partner comes under the partner's own id, and names the account inside.
        let account = notice.payload.at("waba_info").text("waba_id").or(notice.account_id.clone());
        let limit = messaging_limit(&notice.payload);
        let earlier_limit = limit.and_then(|limit| limits.insert(account.clone(), limit));
        for word in words(notice).into_iter().chain(change_of_limit(notice, earlier_limit)) {
            if word.thing.is_none() {
                latest.retain(|(topic, of, _), _| (*topic, of) != (word.topic, &account));
            }
            latest.insert((word.topic, account.clone(), word.thing.clone()), (word, notice));
        }
    }
    let concern = |(word, notice): (Word, &AccountNotice)| {
        let text = word.trouble.filter(|_| word.lapses_at.is_none_or(|at| at > now))?;
        Some(Concern {
            topic: word.topic,
            text,
            cause: format!("notice {} {}", notice.id, notice.last_seen_at.timestamp()),
        })
    };
    latest.into_values().filter_map(concern).collect()
}

/// The trouble that one notice tells of, if any.
pub fn troubles_in(notice: &AccountNotice) -> Vec<String> {
    words(notice).into_iter().filter_map(|word| word.trouble).collect()
}

fn words(notice: &AccountNotice) -> Vec<Word> {
    let json = &notice.payload;
    let text = |name| json.text(name).unwrap_or_default();
    let warning = |topic, thing: String, trouble: Option<String>| {
        vec![Word {
            topic,
            thing: Some(thing),
            trouble,
            lapses_at: Some(notice.last_seen_at + WARNINGS_LAST),
        }]
    };
    let connection =
        |trouble| vec![Word { topic: Topic::Disconnection, thing: None, trouble, lapses_at: None }];
    let template =
        format!("Template {} {}", text("message_template_name"), text("message_template_language"));
    let (event, template) = (text("event"), template.trim_end().to_owned());
    match (notice.field.as_str(), event.as_str()) {
        ("account_update", "ACCOUNT_RESTRICTION") => restrictions(json.list("restriction_info")),
        ("account_update", "PARTNER_REMOVED" | "ACCOUNT_OFFBOARDED" | "ACCOUNT_DELETED") => {
            let reason = json
                .at("disconnection_info")
                .text("reason")
                .map(|reason| format!(" ({})", in_words(&reason)));
            connection(Some(format!("Meta says: {}{}.", in_words(&event), reason.unwrap_or_default())))
        }
        ("account_update", "ACCOUNT_RECONNECTED" | "PARTNER_ADDED" | "PARTNER_APP_INSTALLED") => {
            connection(None)
        }
        ("account_update", "DISABLED_UPDATE") => vec![ban(json.at("ban_info"))],
        ("account_update", "ACCOUNT_VIOLATION") => {
            let kind = in_words(&json.at("violation_info").text("violation_type").unwrap_or_default());
            warning(Topic::Violation, kind.clone(), Some(format!("Meta found a policy violation: {kind}.")))
        }
        ("message_template_status_update", _) => {
            let is_bad = matches!(event.as_str(), "PAUSED" | "DISABLED" | "FLAGGED");
            let trouble = is_bad.then(|| format!("{template} is {}.", in_words(&event)));
            warning(Topic::Template, json.text("message_template_id").unwrap_or(template), trouble)
        }
        ("message_template_quality_update", _) => {
            let score = text("new_quality_score");
            let trouble = matches!(score.as_str(), "YELLOW" | "RED")
                .then(|| format!("{template} is rated {}.", in_words(&score)));
            warning(Topic::Quality, json.text("message_template_id").unwrap_or(template), trouble)
        }
        ("phone_number_quality_update", "FLAGGED" | "DOWNGRADE" | "UNFLAGGED" | "UPGRADE") => {
            let number = text("display_phone_number");
            let trouble = match event.as_str() {
                "FLAGGED" => Some(format!("Business number {number} is flagged for low quality.")),
                "DOWNGRADE" => Some(format!("The messaging limit of business number {number} was lowered.")),
                _ => None,
            };
            warning(Topic::Quality, number, trouble)
        }
        _ => Vec::new(),
    }
}

/// Meta no longer says that a number is flagged. What it does say is the limit, so a fall of that is the sign.
fn change_of_limit(notice: &AccountNotice, earlier: Option<u64>) -> Option<Word> {
    let limit = messaging_limit(&notice.payload)?;
    let earlier = tier(&notice.payload, "old_limit").or(earlier).filter(|earlier| *earlier != limit)?;
    Some(Word {
        topic: Topic::Quality,
        thing: Some("messaging limit".into()),
        trouble: (limit < earlier)
            .then(|| format!("The messaging limit was lowered to {limit} people a day.")),
        lapses_at: Some(notice.last_seen_at + WARNINGS_LAST),
    })
}

fn messaging_limit(json: &Value) -> Option<u64> {
    tier(json, "max_daily_conversations_per_business").or_else(|| tier(json, "current_limit"))
}

/// From a number, or a name such as `TIER_2K`.
fn tier(json: &Value, member: &str) -> Option<u64> {
    match json.text(member)?.trim_start_matches("TIER_") {
        "UNLIMITED" | "-1" => Some(u64::MAX),
        count => count.replace('K', "000").parse().ok(),
    }
}

fn restrictions(listed: &[Value]) -> Vec<Word> {
    let restriction = |json: &Value| {
        let (kind, lapses_at) =
            (json.text("restriction_type").unwrap_or_default(), json.time("expiration").map(Time::utc));
        let what = match kind.as_str() {
            "RESTRICTED_BIZ_INITIATED_MESSAGING" => "Starting conversations".to_owned(),
            "RESTRICTED_CUSTOMER_INITIATED_MESSAGING" => "Replying to customers".to_owned(),
            "RESTRICTED_ADD_PHONE_NUMBER_ACTION" => "Adding numbers".to_owned(),
            other => format!("The account's {}", in_words(other.trim_start_matches("RESTRICTED_"))),
        };
        let until = lapses_at.map(|at| at.format(" until %F %R UTC").to_string()).unwrap_or_default();
        Word {
            topic: Topic::Restriction,
            thing: Some(kind),
            trouble: Some(format!("{what} is restricted{until}.")),
            lapses_at,
        }
    };
    match listed {
        [] => vec![Word { topic: Topic::Restriction, thing: None, trouble: None, lapses_at: None }],
        _ => listed.iter().map(restriction).collect(),
    }
}

fn ban(info: &Value) -> Word {
    // Meta's samples give the state both alone and in a list.
    let state = info.text("waba_ban_state").or_else(|| as_text(info.list("waba_ban_state").last()?));
    let trouble = match state.as_deref() {
        Some("REINSTATE") => None,
        Some("SCHEDULE_FOR_DISABLE") => Some("The account is scheduled to be disabled."),
        _ => Some("The account is disabled."),
    };
    Word { topic: Topic::Ban, thing: None, trouble: trouble.map(str::to_owned), lapses_at: None }
}

pub fn in_words(constant: &str) -> String {
    constant.to_lowercase().replace('_', " ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn standing(said: &[(&str, &Value)], second: i64) -> Vec<String> {
        let notice = |(id, (field, payload)): (i64, &(&str, &Value))| AccountNotice {
            id,
            field: (*field).into(),
            kind: None,
            account_id: None,
            last_seen_at: Time(id).utc(),
            payload: (*payload).clone(),
        };
        let notices: Vec<_> = (0..).zip(said).map(notice).collect();
        in_force(&notices, Time(second).utc()).into_iter().map(|concern| concern.text).collect()
    }

    #[test]
    fn a_restriction_stands_until_it_lapses_or_is_lifted() {
        let info = json!([{"restriction_type": "RESTRICTED_ADD_PHONE_NUMBER_ACTION", "expiration": 600}]);
        let restricted =
            ("account_update", &json!({"event": "ACCOUNT_RESTRICTION", "restriction_info": info}));
        assert_eq!(
            standing(&[restricted], 599),
            ["Adding numbers is restricted until 1970-01-01 00:10 UTC."]
        );
        assert_eq!(standing(&[restricted], 600), [""; 0]);
        assert_eq!(
            standing(&[restricted, ("account_update", &json!({"event": "ACCOUNT_RESTRICTION"}))], 5),
            [""; 0]
        );
    }

    #[test]
    fn a_ban_stands_until_the_account_is_reinstated() {
        let [banned, reinstated] = [json!(["DISABLE"]), json!("REINSTATE")]
            .map(|state| json!({"event": "DISABLED_UPDATE", "ban_info": {"waba_ban_state": state}}));
        assert_eq!(standing(&[("account_update", &banned)], 1 << 30), ["The account is disabled."]);
        assert_eq!(standing(&[("account_update", &banned), ("account_update", &reinstated)], 5), [""; 0]);
    }

    #[test]
    fn each_template_has_its_own_latest_word() {
        let said = [(1, "PAUSED"), (2, "PAUSED"), (1, "APPROVED")]
            .map(|(id, event)| json!({"event": event, "message_template_id": id, "message_template_name": format!("t{id}")}));
        let said = said.each_ref().map(|payload| ("message_template_status_update", payload));
        assert_eq!(standing(&said, 5), ["Template t2 is paused."]);
    }
}
