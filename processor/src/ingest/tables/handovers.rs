//! Who has each conversation. A reply from the WhatsApp Business app hands it to staff, for a day.

use bustia_rules::event::{Event, EventType, Particulars};
use bustia_rules::message::{Direction, Merged, Rank};
use bustia_rules::party::PersonId;
use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::ingest::announce::payloads;
use crate::ingest::outcome::Written;
use crate::people::conversations::find;
use crate::postgres::Conn;
use crate::postgres::schema::conversations;
use crate::postgres::statement::statement;

/// A conversation that has changed hands.
#[derive(QueryableByName)]
#[diesel(table_name = conversations)]
pub struct Handed {
    pub lead_id: PersonId,
    pub phone_number_id: String,
}

/// The caller has locked the people concerned, and has written their identities.
pub async fn to_staff(mut conn: &Conn, written: &Written<'_>) -> QueryResult<Vec<Handed>> {
    let replies: Vec<_> = written.first_live().filter(|row| is_from_staff(row)).collect();
    if replies.is_empty() {
        return Ok(Vec::new());
    }
    statement!("hand_to_staff")
        .column("party", &replies, |row| row.party)
        .column("number", &replies, |row| row.phone_number_id)
        .column("occurred_at", &replies, |row| row.best.occurred_at)
        .column("received_at", &replies, |row| row.received_at)
        .load(&mut conn)
        .await
}

/// What the business sends through the API is recorded, at a higher rank. Only the Business app's is echoed.
fn is_from_staff(row: &Merged) -> bool {
    let is_echo = row.content().is_some_and(|content| {
        content.direction == Direction::Outbound && content.rank < Rank::Recorded && !content.amends_another()
    });
    is_echo && !row.is_standby && row.group_id.is_none()
}

/// Also drops the turns that a bot has yet to take, if staff now have the conversation.
pub async fn announce(conn: &Conn, handed: &[Handed]) -> anyhow::Result<()> {
    let mut events = Vec::new();
    for Handed { lead_id, phone_number_id } in handed {
        statement!("drop_turns")
            .bind("lead", *lead_id)
            .bind("number", phone_number_id.as_str())
            .run(conn)
            .await?;
        events.extend(find(conn, *lead_id, phone_number_id).await?.map(|conversation| Event {
            lead_id: Some(*lead_id),
            particulars: Some(Particulars::Conversation { conversation }),
            ..Event::new(EventType::ConversationUpdated, Time::now())
        }));
    }
    if events.is_empty() { Ok(()) } else { payloads::announce(conn, &events).await }
}
