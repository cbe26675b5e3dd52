//! One sorted upsert for every wamid of a batch. It makes missing rows, merges facts by the rules of
//! [`Merged::merge`], and takes the row locks in one order, so that batches cannot deadlock.
//!
//! It never changes the status of an existing row: that is `status_guard.rs`.

use std::sync::LazyLock;

use diesel::QueryResult;

use super::Conn;
use super::sql::sql;
use crate::domain::delivery_status::DeliveryStatus;
use crate::domain::message::{Direction, Merged};
use crate::domain::wamid::Anatomy;

/// What the upsert did to a row that it changed.
#[derive(Clone, Copy)]
pub struct Effect(i16);

impl Effect {
    const INSERTED: i16 = 1;
    const FIRST_CONTENT: i16 = 2;
    const FIRST_LIVE: i16 = 4;
    const BETTER_CONTENT: i16 = 8;

    pub fn inserted(self) -> bool {
        self.0 & Self::INSERTED != 0
    }

    pub fn first_content(self) -> bool {
        self.0 & Self::FIRST_CONTENT != 0
    }

    pub fn first_live(self) -> bool {
        self.0 & Self::FIRST_LIVE != 0
    }

    pub fn better_content(self) -> bool {
        self.0 & Self::BETTER_CONTENT != 0
    }
}

/// With `rewrite` ($1), a copy also replaces itself, which re-derives what was parsed from it.
const WINS: &str = "((excluded.content_rank, excluded.content_digest) > (m.content_rank, m.content_digest)
                     or ($1 and excluded.content_rank > 0 and excluded.content_digest = m.content_digest))";

static UPSERT: LazyLock<String> = LazyLock::new(|| {
    let rule = |columns: &[&'static str], rule: &str| {
        columns.iter().map(|column| (*column, rule.replace('#', column))).collect::<Vec<_>>()
    };
    let content =
        ["content_rank", "content_digest", "direction", "type", "body", "reply_to", "reply_alias", "payload"];
    let (columns, values): (Vec<_>, Vec<_>) = [
        rule(&content, &format!("case when {WINS} then excluded.# else m.# end")),
        rule(&["occurred_at"], &format!("case when {WINS} then excluded.# when m.content_rank > 0 then m.# else least(m.#, excluded.#) end")),
        rule(&["sent_at", "delivered_at", "read_at", "played_at", "failed_at"], "least(m.#, excluded.#)"),
        rule(&["party", "phone_number_id", "group_id", "is_live", "pricing", "errors", "callback_data"], "greatest(m.#, excluded.#)"),
        rule(&["error_code"], "case when m.errors is null or excluded.errors >= m.errors then excluded.# else m.# end"),
        rule(&["activity_id", "alias"], "coalesce(m.#, excluded.#)"),
    ]
    .concat()
    .into_iter()
    .unzip();
    let assignments: Vec<_> =
        columns.iter().zip(&values).map(|(column, value)| format!("{column} = {value}")).collect();

    let (inserted, first_content, first_live, better_content) =
        (Effect::INSERTED, Effect::FIRST_CONTENT, Effect::FIRST_LIVE, Effect::BETTER_CONTENT);
    let given = "wamid, alias, party, phone_number_id, group_id, occurred_at, stream_seq, is_live, direction,
                 content_rank, content_digest, type, body, reply_to, reply_alias,
                 status, sent_at, delivered_at, read_at, played_at, failed_at, pricing, errors, error_code, callback_data";
    format!(
        "insert into bustia.message_rows as m ({given}, payload, activity_id, last_effect)
         select {given}, payload::jsonb, case when content_rank > 0 then nextval('bustia.activity_ids') end,
                {inserted} + {first_content} * (content_rank > 0)::int + {first_live} * is_live::int
         from unnest($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21,
                     $22, $23, $24, $25, $26, $27) batch ({given}, payload)
         on conflict (wamid) do update
         set {assignments},
             stream_seq = case when excluded.content_rank > m.content_rank then excluded.stream_seq else m.stream_seq end,
             last_effect = {first_content} * (excluded.content_rank > 0 and m.content_rank = 0)::int
                         + {first_live} * (excluded.is_live and not m.is_live)::int
                         + {better_content} * (excluded.content_rank > m.content_rank)::int
         where ({values}) is distinct from (m.{columns})
         returning wamid, last_effect",
        assignments = assignments.join(",\n"),
        values = values.join(", "),
        columns = columns.join(", m."),
    )
});

/// `rows` must be sorted by wamid, each once. Returns the rows that changed.
pub async fn upsert(conn: &Conn, rows: &[Merged<'_>], rewrite: bool) -> QueryResult<Vec<(String, Effect)>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let mut statement = sql(&UPSERT)
        .bind(rewrite)
        .column(rows, Merged::wamid)
        .column(rows, |row| Some(Anatomy::of(row.wamid())?.alias()))
        .column(rows, |row| row.party)
        .column(rows, |row| row.phone_number_id)
        .column(rows, |row| row.group_id)
        .column(rows, |row| row.best.occurred_at)
        .column(rows, |row| row.stream_seq)
        .column(rows, |row| row.is_live)
        .column(rows, |row| row.content().map_or(Direction::Outbound, |content| content.direction).name())
        .column(rows, |row| row.content().map_or(0, |content| content.rank as i16))
        .column(rows, |row| row.content().map_or(0, |content| content.digest))
        .column(rows, |row| Some(row.content()?.kind.as_str()))
        .column(rows, |row| row.content()?.body.as_deref())
        .column(rows, |row| row.content()?.reply_to.as_deref())
        .column(rows, |row| Some(Anatomy::of(row.content()?.reply_to.as_ref()?)?.alias_of_other_form()))
        .column(rows, |row| row.status.map(DeliveryStatus::name));
    for status in DeliveryStatus::ALL {
        statement = statement.column(rows, |row| row.time_of(status));
    }
    let changed: Vec<(String, i16)> = statement
        .column(rows, |row| row.pricing)
        .column(rows, |row| Some(row.errors?.0.as_str()))
        .column(rows, |row| row.errors?.1)
        .column(rows, |row| row.callback_data)
        .column(rows, |row| Some(row.content()?.payload.as_str()))
        .load(conn)
        .await?;
    Ok(changed.into_iter().map(|(wamid, effect)| (wamid, Effect(effect))).collect())
}
