//! Compares the database and the events with the scenario's model. Each function returns what is wrong.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::meta::scenario::{STATUSES, Scenario};
use crate::stack::Installation;

/// Starts the phone of everyone who is there only to be decided about. The scenario knows nothing of them.
pub const DECIDED_PREFIX: &str = "4917655";

/// A scenario has no calls and no groups.
const WRONG_CONVERSATIONS: &str = "
    with due as (
        select lead_id, m.phone_number_id, max(m.occurred_at) filter (where is_shown),
               (array_agg(wamid order by m.occurred_at desc, m.received_at desc, wamid desc) filter (where is_shown))[1],
               max(m.occurred_at) filter (where opens), max(m.occurred_at) filter (where opens) + interval '24 hours'
        from bustia.messages m join bustia.message_rows using (wamid),
             lateral (select coalesce(m.type, '') !~ '^(edit|revoke|reaction)$' as is_shown,
                             is_live and m.direction = 'inbound' and m.type !~ '^(edit|revoke|system)$' as opens) kind
        where lead_id is not null group by 1, 2)
    (table due except table bustia.conversations) union all (table bustia.conversations except table due)";

/// Everything is stored, once, under one lead for each person, and only broken items are dead letters.
pub async fn stored(stack: &Installation, scenario: &Scenario) -> anyhow::Result<Vec<String>> {
    let rows = "select wamid, lead_id, body, status, coalesce(activities, 0) from bustia.messages
                left join (select wamid, count(*) as activities from bustia.activities group by 1) a using (wamid)
                where not starts_with(coalesce(callback_data, ''), $1)
                  and wamid not in (select wamid from bustia.message_rows where starts_with(party, 'phone:' || $2))";
    let (mut wrong, mut unseen) = (Vec::new(), scenario.messages.keys().collect::<HashSet<_>>());
    let mut leads = BTreeMap::<usize, HashSet<Option<i64>>>::new();
    for row in stack.client().await?.query(rows, &[&super::sends::MARK, &DECIDED_PREFIX]).await? {
        let (wamid, body, status, activities): (String, Option<String>, Option<&str>, i64) =
            (row.get(0), row.get(2), row.get(3), row.get(4));
        let Some(expected) = scenario.messages.get(&wamid).filter(|_| unseen.remove(&wamid)) else {
            wrong.push(format!("{wamid} is stored twice, or was never sent"));
            continue;
        };
        if status != expected.status {
            wrong.push(format!("{wamid} has status {status:?}, not {:?}", expected.status));
        }
        if activities != i64::from(expected.has_content) {
            wrong.push(format!("{wamid} has {activities} activities"));
        }
        if body != expected.body {
            wrong.push(format!("{wamid} says {body:?}, not {:?}", expected.body));
        }
        leads.entry(expected.person).or_default().insert(row.get(1));
    }
    wrong.extend(unseen.iter().map(|wamid| format!("{wamid} was answered 200 and is lost")));

    let mut owners = HashMap::new();
    for (person, ids) in &leads {
        if ids.len() != 1 || ids.contains(&None) == scenario.leads.contains(person) {
            wrong.push(format!("person {person} has leads {ids:?}"));
        }
        for other in ids.iter().flatten().filter_map(|id| owners.insert(*id, person)) {
            wrong.push(format!("people {other} and {person} share a lead"));
        }
    }
    let leads = format!(
        "leads where merged_into is null and not starts_with(coalesce(phone, ''), '{DECIDED_PREFIX}')"
    );
    let counts = [
        (leads.as_str(), scenario.leads.len()),
        ("dead_letters where reason = 'the message has no id'", scenario.dead_letters),
        ("dead_letters where reason <> 'the message has no id'", 0),
    ];
    for (relation, expected) in counts {
        let found = stack.sql(&format!("select count(*) from bustia.{relation}")).await?;
        if found != expected.to_string() {
            wrong.push(format!("{found} {relation}, not {expected}"));
        }
    }
    wrong.extend(
        stack
            .sql(WRONG_CONVERSATIONS)
            .await?
            .lines()
            .map(|row| format!("conversations and messages disagree: {row}")),
    );
    Ok(wrong)
}

/// A trigger sees a status go back even if a later one puts it right.
pub async fn record_regressions(stack: &Installation) -> anyhow::Result<()> {
    let rank = |row| format!("coalesce(array_position('{{{}}}', {row}.status), 0)", STATUSES.join(","));
    let trigger = format!(
        "create table public.regressions (wamid text, old text, new text);
         create function public.record() returns trigger language plpgsql as
             $$ begin insert into public.regressions values (new.wamid, old.status, new.status); return null; end $$;
         create trigger record after update on bustia.message_rows
             for each row when ({} < {}) execute function public.record()",
        rank("new"),
        rank("old")
    );
    stack.sql(&trigger).await.map(drop)
}

pub async fn regressions(stack: &Installation) -> anyhow::Result<Vec<String>> {
    let found = stack
        .sql("select format('%s went back from %s to %s', wamid, old, new) from public.regressions")
        .await?;
    Ok(found.lines().map(Into::into).collect())
}

/// The messages that are not stored at all.
pub async fn lost(stack: &Installation, scenario: &Scenario) -> anyhow::Result<Vec<String>> {
    let stored = stack.sql("select wamid from bustia.message_rows").await?;
    // What follows a decision is only sent once that is made.
    let unsent = scenario.decisions.iter().flat_map(|decision| &decision.then).map(|item| item.wamid());
    let stored: HashSet<_> = stored.lines().chain(unsent).collect();
    let missing = scenario.messages.keys().filter(|wamid| !stored.contains(wamid.as_str()));
    Ok(missing.map(|wamid| format!("{wamid} was lost")).collect())
}

/// Each of the scenario's new leads, messages and statuses has its event, under one id, and no other has one.
/// `events` holds each id once.
pub async fn events(
    stack: &Installation,
    scenario: &Scenario,
    events: &[Value],
) -> anyhow::Result<Vec<String>> {
    let mut counts = HashMap::<String, usize>::new();
    for event in events {
        let (kind, data) = (event["type"].as_str().unwrap_or_default(), &event["data"]);
        let starts_with = |text: &Value, start| text.as_str().is_some_and(|text| text.starts_with(start));
        if starts_with(&data["message"]["callback_data"], super::sends::MARK)
            || starts_with(&data["lead"]["phone"], DECIDED_PREFIX)
        {
            continue;
        }
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let subject = match kind {
            "lead.created" => text(&data["lead"]["id"]),
            "lead.merged" => text(&data["merged_id"]),
            "message.status_changed" => {
                format!("{} {}", text(&data["message"]["wamid"]), text(&data["message"]["status"]))
            }
            "message.updated" if data["change"].is_object() => text(&data["change"]["wamid"]),
            "message.received" | "message.sent" => text(&data["message"]["wamid"]),
            _ => continue,
        };
        *counts.entry(format!("{kind} {subject}")).or_default() += 1;
    }

    let about_leads = format!(
        "with theirs as (select * from bustia.leads where not starts_with(coalesce(phone, ''), '{DECIDED_PREFIX}'))
         select 'lead.created ' || id from theirs where source = 'whatsapp'
         union all select 'lead.merged ' || id from theirs where merged_into is not null"
    );
    let mut due: Vec<String> = stack.sql(&about_leads).await?.lines().map(Into::into).collect();
    for (wamid, expected) in &scenario.messages {
        due.extend(expected.event.map(|kind| format!("{kind} {wamid}")));
        due.extend(expected.status.map(|status| format!("message.status_changed {wamid} {status}")));
    }
    // These depend on the order of arrival, or on a later split.
    let undone = stack.sql("select 'lead.merged ' || id from bustia.leads").await?;
    let mut possible: HashSet<String> = undone.lines().map(Into::into).chain(due.iter().cloned()).collect();
    for (wamid, expected) in &scenario.messages {
        possible.extend(expected.is_amendment.then(|| format!("message.updated {wamid}")));
        possible.extend(
            expected.statuses.iter().map(|status| format!("message.status_changed {wamid} {status}")),
        );
    }

    let baseless = counts
        .keys()
        .filter(|event| !possible.contains(*event))
        .map(|event| format!("nothing gave cause for {event}"));
    let missing =
        due.iter().filter(|event| !counts.contains_key(*event)).map(|event| format!("no event {event}"));
    let repeated = counts
        .iter()
        .filter(|(_, count)| **count > 1)
        .map(|(event, count)| format!("{count} ids for event {event}"));
    Ok(missing.chain(repeated).chain(baseless).collect())
}
