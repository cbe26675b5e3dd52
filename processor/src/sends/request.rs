//! Takes a caller's request into the queue, once for each key.

use bustia_rules::digest::Digest;
use bustia_rules::party::PersonId;
use bustia_rules::send::{CALLBACK_MEMBER, MAX_CALLBACK_CHARS, SendInfo};
use bustia_whatsapp::json::Lenient;
use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::join_all;
use serde_json::Value;

use super::calls;
use super::directory::{Directory, Resolved, To};
use super::enqueue::{self, NewSend};
use super::queries;
use crate::ingest::Mode;
use crate::people::conversations::{self, Conversation};
use crate::postgres::{Conn, in_order, wake};
use crate::refusal::Refused;

/// As long as Meta itself keeps trying to deliver.
const LONGEST_WAIT: TimeDelta = TimeDelta::days(30);

pub struct Request {
    pub id: String,
    pub to: To,
    pub phone_number_id: Option<String>,
    pub content: Value,
    pub author: String,
    pub is_bulk: Option<bool>,
    pub expires_at: Option<DateTime<Utc>>,
}

/// Queues each, and says how it stands or why it is refused. Runs in the caller's transaction. A repeat succeeds
/// whatever has become of the recipient or the expiry since.
pub async fn queue_all(
    conn: &Conn,
    requests: &[Request],
    mode: &Mode,
) -> anyhow::Result<Vec<Result<SendInfo, Refused>>> {
    let ids = || requests.iter().map(|request| request.id.as_str()).collect();
    let ((), repeats) = in_order!(calls::begin(conn), queries::request_digests(conn, ids()))?;
    let is_new = |request: &&Request| !repeats.contains_key(&request.id);
    let recipients: Vec<_> = requests.iter().filter(is_new).map(|request| &request.to).collect();
    let directory = Directory::read(conn, &recipients, mode).await?;

    let check = async |request| match is_new(&request) {
        true => request.to_send(conn, &directory).await.map(Some),
        false => Ok(None),
    };
    let (mut sends, mut verdicts) = (Vec::new(), Vec::new());
    for checked in join_all(requests.iter().map(check)).await {
        verdicts.push(match checked {
            Ok(send) => {
                sends.extend(send);
                Ok(())
            }
            Err(error) => Err(error.downcast::<Refused>()?),
        });
    }
    enqueue::all(conn, &sends).await?;

    // Read again, since another request with one of these keys may have been just ahead.
    let (digests, shown, ()) = in_order!(
        queries::request_digests(conn, ids()),
        queries::shown(conn, ids()),
        wake::processors(conn)
    )?;
    let answer = |(request, verdict): (&Request, Result<(), Refused>)| {
        verdict?;
        let is_same = digests.get(&request.id).is_some_and(|stored| *stored == request.digest().0);
        let send = shown.iter().find(|send| is_same && send.id == request.id);
        send.cloned().ok_or(Refused::Conflict(
            "that Idempotency-Key was used for another recipient, number or content",
        ))
    };
    Ok(requests.iter().zip(verdicts).map(answer).collect())
}

impl Request {
    async fn to_send(&self, conn: &Conn, directory: &Directory) -> anyhow::Result<NewSend<'_>> {
        check_content(&self.content).map_err(Refused::Unusable)?;
        let Resolved { address, lead, keys } = directory.resolve(&self.to)?;
        let phone_number_id = match (&self.phone_number_id, lead) {
            (Some(given), _) => Some(given.clone()),
            (None, Some(lead)) => self.number_for(conn, lead).await?,
            (None, None) => None,
        };
        let latest_expiry = Utc::now() + LONGEST_WAIT;
        Ok(NewSend {
            id: &self.id,
            digest: self.digest(),
            lead_id: lead.filter(|_| matches!(self.to, To::Lead(_))),
            address,
            keys,
            phone_number_id: phone_number_id
                .ok_or(Refused::Unusable("there is no conversation to reply in, so give phone_number_id"))?,
            content: &self.content,
            author: &self.author,
            is_bulk: self.is_bulk.unwrap_or(self.content.at("type") == "template"),
            is_paid: self.needs_no_window(),
            expires_at: self.expires_at.map_or(latest_expiry, |given| given.min(latest_expiry)),
        })
    }

    fn needs_no_window(&self) -> bool {
        self.content.at("type") == "template" || self.content.text("category").is_some()
    }

    /// That of the latest conversation in which this message may go, or else simply of the latest.
    async fn number_for(&self, conn: &Conn, lead: PersonId) -> diesel::QueryResult<Option<String>> {
        let latest_first = conversations::of_lead(conn, lead).await?;
        let may_go = |conversation: &&Conversation| {
            self.needs_no_window() || conversation.window_closes_at > Some(Utc::now())
        };
        let chosen = latest_first.iter().find(may_go).or(latest_first.first());
        Ok(chosen.map(|conversation| conversation.phone_number_id.clone()))
    }

    /// Leaves out the expiry, which a caller's retry may work out afresh.
    fn digest(&self) -> Digest {
        let to = match &self.to {
            To::Lead(id) => id.to_string(),
            To::Address(address) => address.key().0,
        };
        let mut content = self.content.clone();
        content.sort_all_objects();
        Digest::of(
            &[&to, self.phone_number_id.as_deref().unwrap_or_default(), &content.to_string()]
                .map(str::as_bytes),
        )
    }
}

/// Only what Bustia itself depends on. Meta judges the rest, and its reason is kept.
fn check_content(content: &Value) -> Result<(), &'static str> {
    let kind = content.text("type").unwrap_or("text".into());
    let fits = |data: &Value| data.as_str().is_some_and(|text| text.chars().count() <= MAX_CALLBACK_CHARS);
    if content.get("to").is_some() || content.get("recipient").is_some() {
        Err("content must not name a recipient; give lead_id or recipient beside it")
    } else if content.get("recipient_type").is_some_and(|kind| kind != "individual" && kind != "group") {
        Err("recipient_type must be individual or group")
    } else if !content.at(&kind).is_object() && !content.at(&kind).is_array() {
        Err(
            r#"content needs a type and a member of that name, as in {"type": "text", "text": {"body": "Hello"}}"#,
        )
    } else if !content.get(CALLBACK_MEMBER).is_none_or(fits) {
        Err("biz_opaque_callback_data must be text of at most 512 characters")
    } else {
        Ok(())
    }
}
