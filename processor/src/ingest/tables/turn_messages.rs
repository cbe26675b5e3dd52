//! Notes the messages that a destination is to get in a turn. `turns/` makes the turns.

use bustia_rules::message::{Direction, Merged};
use diesel::QueryResult;

use crate::ingest::outcome::{Row, Written};
use crate::postgres::Conn;
use crate::postgres::statement::statement;
use crate::postgres::wake::WAKE_CHANNEL;

/// The caller has locked the people concerned, and has written their identities and handovers.
pub async fn note(conn: &Conn, written: &Written<'_>) -> QueryResult<()> {
    // Content that replaces a placeholder is what the person really said.
    let is_news = |row: &&Row| {
        row.effect.is_some_and(|effect| effect.first_live || (effect.better_content && row.message.is_live))
    };
    let wamids: Vec<_> = written
        .rows
        .iter()
        .filter(is_news)
        .map(|row| row.message)
        .filter(|row| asks_for_an_answer(row))
        .map(Merged::wamid)
        .collect();
    if wamids.is_empty() {
        return Ok(());
    }
    statement!("note_turn_messages").bind("wamids", wamids).bind("channel", WAKE_CHANNEL).run(conn).await
}

fn asks_for_an_answer(row: &Merged) -> bool {
    let is_from_customer = row.content().is_some_and(|content| {
        content.direction == Direction::Inbound && !content.amends_another() && content.kind != "system"
    });
    is_from_customer && !row.is_standby && row.group_id.is_none()
}
