//! Files whose rows were erased or purged, and that are still to be deleted from the media store.

use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::inherited_files;
use crate::postgres::schema::media_trash;

/// Leaves out the files that a copy of the database inherited.
pub async fn trash(mut conn: &Conn, limit: i64) -> QueryResult<Vec<String>> {
    let inherited = inherited_files::table.filter(inherited_files::path.eq(media_trash::path));
    media_trash::table
        .filter(diesel::dsl::not(diesel::dsl::exists(inherited)))
        .select(media_trash::path)
        .limit(limit)
        .load(&mut conn)
        .await
}

pub async fn forget_trash(mut conn: &Conn, paths: Vec<String>) -> QueryResult<usize> {
    diesel::delete(media_trash::table.filter(media_trash::path.eq_any(paths))).execute(&mut conn).await
}

pub async fn has_copied_files(mut conn: &Conn) -> QueryResult<bool> {
    diesel::select(diesel::dsl::exists(media_trash::table.filter(media_trash::was_copied)))
        .get_result(&mut conn)
        .await
}
