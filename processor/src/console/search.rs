//! Everyone whom a typed text could mean.

use bustia_rules::party::{Key, PersonId, is_user_id};
use bustia_rules::phone::Phone;
use bustia_rules::typed_phone;

use super::held;
use crate::leads::crm;
use crate::people::lookup;
use crate::postgres::Conn;
use bustia_rules::time::Time;
use diesel::QueryResult;

const MOST_CHOICES: usize = 20;

#[derive(Clone, PartialEq)]
pub enum Someone {
    Lead(PersonId),
    /// They have no lead. They have a person only if something is known of them beyond this key.
    Stranger(Key, Option<PersonId>),
}

impl Someone {
    /// A search that finds them and nobody else.
    pub fn query(&self) -> String {
        match self {
            Self::Lead(id) => format!("lead:{id}"),
            Self::Stranger(key, _) => key.0.clone(),
        }
    }

    fn is(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Stranger(_, Some(a)), Self::Stranger(_, Some(b))) if a == b)
            || self == other
    }
}

pub async fn find(conn: &Conn, query: &str) -> anyhow::Result<Vec<Someone>> {
    let mut all = Vec::new();
    let id = query.strip_prefix("lead:").unwrap_or(query).parse().ok().filter(|_| !query.starts_with('+'));
    for id in id.map(PersonId).into_iter().chain(crm::carriers(conn, vec![query]).await?.into_values()) {
        all.extend(lookup::living(conn, id).await?.map(|lead| Someone::Lead(lead.id)));
    }
    for key in held::keys_in_use(conn, &keys_for(query)).await?.into_iter().take(MOST_CHOICES) {
        all.push(holder_at(conn, key, Time::now()).await?);
    }
    let mut distinct = Vec::<Someone>::new();
    for someone in all {
        if !distinct.iter().any(|earlier| earlier.is(&someone)) {
            distinct.push(someone);
        }
    }
    Ok(distinct)
}

/// A number that has changed hands has had several.
pub async fn holder_at(conn: &Conn, key: Key, at: Time) -> QueryResult<Someone> {
    let holders = held::holders(conn, &key).await?;
    Ok(match holders.into_iter().find(|holder| holder.since < at && at <= holder.until) {
        Some(holder) if holder.is_lead => Someone::Lead(holder.person),
        holder => Someone::Stranger(key, holder.map(|holder| holder.person)),
    })
}

/// Takes off what comes along when something is pasted.
pub fn tidied(typed: &str) -> &str {
    typed.trim_matches(|c: char| c.is_whitespace() || "\"'`“”‘’«»,;".contains(c))
}

/// Whether a webhook that is yet to be processed could be about it.
pub fn could_be_from_meta(query: &str) -> bool {
    query.starts_with("wamid.") || !keys_for(query).is_empty()
}

/// A full number means itself. Bare digits may have their country code, or be a national number anywhere.
fn keys_for(query: &str) -> Vec<Key> {
    // A label, as in "Tel. 612345678".
    let after_label =
        query.trim_start_matches(char::is_alphabetic).trim_start_matches(['.', ':']).strip_prefix(' ');
    let query = after_label.filter(|rest| !rest.contains(char::is_alphabetic)).unwrap_or(query);
    if let Some(id) = query
        .split_once('.')
        .map(|(country, rest)| format!("{}.{rest}", country.to_uppercase()))
        .filter(|id| is_user_id(id))
    {
        return vec![Key::user(&id)];
    }
    if let Some(id) = query.strip_prefix("user:") {
        return vec![Key::user(id)];
    }
    if let Some(phone) = query.strip_prefix("phone:").and_then(Phone::parse) {
        return vec![Key::phone(&phone)];
    }
    let national = if typed_phone::is_full(query) { Vec::new() } else { typed_phone::in_any_region(query) };
    let phones = typed_phone::as_written(query).into_iter().chain(national);
    typed_phone::key_of(query).into_iter().chain(phones.map(|phone| Key::phone(&phone))).collect()
}
