//! Named tokens. Each is 256 random bits, so a plain hash keeps it safe.

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::postgres::Conn;
use crate::postgres::schema::tokens;

pub type Hash = [u8; 32];

#[derive(Queryable, Selectable, Serialize)]
pub struct Token {
    pub name: String,
    pub scopes: Vec<String>,
    pub created_at: DateTime<Utc>,
}

pub fn hash_of(token: &str) -> Hash {
    Sha256::digest(token).into()
}

/// False if the name is taken.
pub async fn add(mut conn: &Conn, name: &str, hash: &Hash, scopes: &[&str]) -> QueryResult<bool> {
    let row = (tokens::name.eq(name), tokens::hash.eq(hash.as_slice()), tokens::scopes.eq(scopes));
    Ok(diesel::insert_into(tokens::table).values(row).on_conflict_do_nothing().execute(&mut conn).await? > 0)
}

pub async fn all(mut conn: &Conn) -> QueryResult<Vec<Token>> {
    tokens::table.order(tokens::name).select(Token::as_select()).load(&mut conn).await
}

pub async fn find(mut conn: &Conn, hash: &Hash) -> QueryResult<Option<Token>> {
    tokens::table
        .filter(tokens::hash.eq(hash.as_slice()))
        .select(Token::as_select())
        .get_result(&mut conn)
        .await
        .optional()
}

/// False if there was none.
pub async fn revoke(mut conn: &Conn, name: &str) -> QueryResult<bool> {
    Ok(diesel::delete(tokens::table.find(name)).execute(&mut conn).await? > 0)
}
