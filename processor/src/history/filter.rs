//! Narrows a replay to some items. A body that others share gives only the items that are aimed at.

use bustia_rules::item::Item;
use bustia_rules::party::Key;
use bustia_rules::time::Period;
use bustia_whatsapp::Webhook;

/// An item must meet each condition that is given.
#[derive(Default)]
pub struct Filter {
    /// One person's keys, each with the time in which it was theirs.
    pub identities: Option<Vec<(Key, Period)>>,
    pub fields: Vec<String>,
    pub phone_number_ids: Vec<String>,
}

impl Filter {
    pub fn takes_all(&self) -> bool {
        self.identities.is_none() && self.fields.is_empty() && self.phone_number_ids.is_empty()
    }

    pub fn narrow(&self, webhooks: &mut Vec<Webhook>) {
        if self.takes_all() {
            return;
        }
        for Webhook { items, body, .. } in webhooks.iter_mut() {
            items.retain(|item| self.is_theirs(item));
            if items.is_empty() {
                continue;
            }
            let origins = bustia_whatsapp::origins(body);
            items.retain(|item| {
                let origin = origins.get(item.place);
                allows(&self.fields, origin.map(|origin| &origin.field))
                    && allows(
                        &self.phone_number_ids,
                        origin.and_then(|origin| origin.phone_number_id.as_ref()),
                    )
            });
        }
        webhooks.retain(|webhook| !webhook.items.is_empty());
    }

    fn is_theirs(&self, item: &Item) -> bool {
        let names = |(key, held): &(Key, Period)| held.contains(item.at) && item.keys.contains(key);
        self.identities.as_ref().is_none_or(|identities| identities.iter().any(names))
    }
}

fn allows(wanted: &[String], found: Option<&String>) -> bool {
    wanted.is_empty() || found.is_some_and(|found| wanted.contains(found))
}
