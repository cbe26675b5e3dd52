//! Which sequences of the stream this database holds. It commits with the data, so a restore rolls
//! both back together.

use std::ops::Range;

use diesel::QueryResult;

use super::Conn;
use super::sql::sql;

pub async fn record(conn: &Conn, stream: &str, sequences: &[Range<i64>]) -> QueryResult<usize> {
    sql("insert into bustia.stream_progress as p
         select $1, range_agg(int8range(first, beyond)) from unnest($2, $3) r (first, beyond) having count(*) > 0
         on conflict (stream) do update set applied = p.applied + excluded.applied")
    .bind(stream)
    .column(sequences, |range| range.start)
    .column(sequences, |range| range.end)
    .execute(conn)
    .await
}

pub async fn missing(conn: &Conn, stream: &str, within: &Range<i64>) -> QueryResult<Vec<Range<i64>>> {
    let gaps = sql("select lower(gap), upper(gap)
                    from unnest(int8multirange(int8range($2, $3))
                                - coalesce((select applied from bustia.stream_progress where stream = $1), '{}')) gap");
    let gaps: Vec<(i64, i64)> = gaps.bind(stream).bind(within.start).bind(within.end).load(conn).await?;
    Ok(gaps.into_iter().map(|(first, beyond)| first..beyond).collect())
}
