//! Writes new sends into the queue, each behind the open sends to the same person.

use std::collections::HashSet;

use bustia_rules::digest::Digest;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::send::Address;
use bustia_whatsapp::login_code;
use chrono::{DateTime, Utc};
use diesel::QueryResult;
use serde_json::Value;

use crate::postgres::statement::statement;
use crate::postgres::types::to_json;
use crate::postgres::{Conn, pipeline};

pub struct NewSend<'a> {
    pub id: &'a str,
    pub digest: Digest,
    pub lead_id: Option<PersonId>,
    pub address: Address,
    /// All that the person goes by, the address included.
    pub keys: Vec<Key>,
    pub phone_number_id: String,
    pub content: &'a Value,
    pub author: &'a str,
    pub is_bulk: bool,
    pub is_paid: bool,
    pub expires_at: DateTime<Utc>,
}

/// Changes nothing for an id that already has a request.
pub async fn all(conn: &Conn, sends: &[NewSend<'_>]) -> QueryResult<()> {
    // A statement cannot see its own rows, so a second send to a person, or under an id, begins another.
    let (mut statements, mut keys, mut ids) = (Vec::<Vec<_>>::new(), HashSet::new(), HashSet::new());
    for send in sends {
        let is_second = ids.contains(send.id) || send.keys.iter().any(|key| keys.contains(key));
        match statements.last_mut() {
            Some(last) if !is_second => last.push(send),
            _ => {
                statements.push(vec![send]);
                (keys, ids) = Default::default();
            }
        }
        keys.extend(&send.keys);
        ids.insert(send.id);
    }
    pipeline::each(statements.iter().map(|sends| add(conn, sends))).await.map(drop)
}

async fn add(conn: &Conn, sends: &[&NewSend<'_>]) -> QueryResult<()> {
    let masked =
        |content| login_code::seems_to_be_in(content).then(|| login_code::masked(content).to_string());
    statement!("add_sends")
        .column("id", sends, |send| send.id)
        .column("digest", sends, |send| send.digest.0.as_slice())
        .column("lead_id", sends, |send| send.lead_id)
        .column("recipient", sends, |send| send.address.text())
        .column("party", sends, |send| send.address.key().0)
        .bind("keys", sends.iter().map(|send| to_json(&send.keys)).collect::<QueryResult<Vec<_>>>()?)
        .column("phone_number_id", sends, |send| send.phone_number_id.as_str())
        .column("content", sends, |send| send.content.to_string())
        .column("shown_content", sends, |send| masked(send.content))
        .column("author", sends, |send| send.author)
        .column("is_bulk", sends, |send| send.is_bulk)
        .column("is_paid", sends, |send| send.is_paid)
        .column("expires_at", sends, |send| send.expires_at)
        .run(conn)
        .await
}
