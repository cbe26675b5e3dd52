//! What a dry run would change, found by reading the rows before and after, inside its transaction.

pub mod snapshot;

use std::collections::BTreeMap;

use bustia_rules::item::{Item, Record};
use serde::Serialize;
use serde_json::{Map, Value};

use self::snapshot::{Columns, RowName};
use crate::postgres::Conn;

#[derive(Serialize)]
pub struct RowChange {
    #[serde(flatten)]
    pub name: RowName,
    /// Only the columns that differ. None for a new row.
    pub before: Option<Columns>,
    pub after: Columns,
}

/// The messages and the leads that some items could change.
pub struct Rows(BTreeMap<RowName, Columns>);

impl Rows {
    pub async fn read(conn: &Conn, items: &[&Item]) -> anyhow::Result<Self> {
        Self::read_with(conn, items, &Self(BTreeMap::new())).await
    }

    /// A lead that is merged away holds no key any more, so those of `earlier` are read by id.
    async fn read_with(conn: &Conn, items: &[&Item], earlier: &Self) -> anyhow::Result<Self> {
        let mut wamids = Vec::new();
        for item in items {
            if let Record::Message(message) = &item.record {
                let amendment = message.content.as_ref().filter(|content| content.amends_another());
                wamids.push(message.wamid.as_str());
                wamids.extend(amendment.and_then(|content| content.reply_to.as_deref()));
            }
        }
        let keys = items.iter().flat_map(|item| &item.keys).collect();
        let leads =
            earlier.0.keys().filter_map(|name| if let RowName::Lead(id) = name { Some(*id) } else { None });
        Ok(Self(snapshot::rows(conn, wamids, keys, leads.collect()).await?))
    }

    pub async fn changes(mut self, conn: &Conn, items: &[&Item]) -> anyhow::Result<Vec<RowChange>> {
        let now = Self::read_with(conn, items, &self).await?;
        let change = |(name, mut after): (RowName, Map<String, Value>)| {
            let mut before = self.0.remove(&name);
            after.retain(|column, value| {
                before.as_ref().map_or(!value.is_null(), |before| before.get(column) != Some(value))
            });
            before.iter_mut().for_each(|before| before.retain(|column, _| after.contains_key(column)));
            (!after.is_empty()).then_some(RowChange { name, before, after })
        };
        Ok(now.0.into_iter().filter_map(change).collect())
    }
}
