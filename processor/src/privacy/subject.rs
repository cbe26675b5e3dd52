//! From one name of a person to all that they go by.

use bustia_rules::party::{Key, PersonId};

use super::personal_data::Subject;
use crate::people::{identities, lookup};
use crate::postgres::Conn;

pub enum Name {
    Key(Key),
    Lead(PersonId),
}

/// A key always gives a subject, since messages and notices can hold a key that no identity does.
/// A lead that does not exist gives an empty one.
pub async fn find(conn: &Conn, name: &Name) -> anyhow::Result<Subject> {
    let person = match name {
        Name::Key(key) => lookup::holder(conn, key).await?,
        Name::Lead(id) => lookup::living(conn, *id).await?.map(|lead| lead.id),
    };
    let identities = match (person, name) {
        (Some(person), _) => identities::of_person(conn, person)
            .await?
            .into_iter()
            .map(|held| (held.key, held.period))
            .collect(),
        (None, Name::Key(key)) => vec![(key.clone(), identities::open_period(conn, key).await?)],
        (None, Name::Lead(_)) => Vec::new(),
    };
    Ok(Subject::holding(conn, identities).await?)
}
