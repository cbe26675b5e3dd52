//! The API's routes for messages and conversations.

pub mod conversations;
pub mod detail;
pub mod list;
pub mod search;
#[cfg(test)]
mod tests;
pub mod timeline;

use actix_web::web;

use crate::web::request::only;

pub fn register(config: &mut web::ServiceConfig) {
    config
        .service(only("GET", "/v1/conversations").get(conversations::list))
        .service(only("GET", "/v1/leads/{id}/messages").get(timeline::list))
        .service(only("GET, POST", "/v1/messages").get(list::list).post(detail::record))
        .service(
            only("GET, DELETE", "/v1/messages/{wamid}")
                .get(detail::read)
                .delete(crate::privacy::routes::redact),
        );
}
