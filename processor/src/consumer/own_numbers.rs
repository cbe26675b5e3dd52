//! Learns the business's own numbers from its webhooks. After the first webhook of each number, that costs no query.

use std::collections::HashSet;

use bustia_rules::item::Record;
use bustia_whatsapp::Webhook;

use crate::people::typed_numbers;
use crate::postgres::Conn;

/// The ids of those that this session has put on record.
#[derive(Default)]
pub struct OwnNumbers(HashSet<String>);

impl OwnNumbers {
    pub async fn learn_from(&mut self, conn: &Conn, webhook: &Webhook) -> diesel::QueryResult<()> {
        let mut has_new = false;
        for item in &webhook.items {
            if let Record::Message(message) = &item.record
                && let Some(id) = message.phone_number_id.as_ref().filter(|id| !self.0.contains(*id))
            {
                has_new |= self.0.insert(id.clone());
            }
        }
        if has_new {
            typed_numbers::note_business_numbers(conn, &bustia_whatsapp::business_numbers(&webhook.body))
                .await?;
        }
        Ok(())
    }
}
