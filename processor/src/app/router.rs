//! The API: routes, and what its handlers share.

use actix_web::web;

use super::openapi;
use crate::leads::routes::{corrections, lead_list, leads};
use crate::messages::{conversations, detail, timeline};
use crate::web::request::only;
use crate::{media, privacy, sends};

pub fn routes(config: &mut web::ServiceConfig) {
    config
        .service(only("GET", "/openapi.json").get(openapi::document))
        .service(only("GET, POST", "/v1/leads").get(lead_list::list).post(leads::upsert))
        .service(only("GET", "/v1/conversations").get(conversations::list))
        .service(only("GET", "/v1/leads/{id}/export").get(privacy::routes::export))
        .service(only("POST", "/v1/leads/{id}/erase").post(privacy::routes::erase))
        .service(only("GET", "/v1/phones/{phone}/lead").get(leads::by_phone))
        .service(only("GET", "/v1/users/{user_id}/lead").get(leads::by_user_id))
        .service(only("GET, PATCH", "/v1/leads/{id}").get(leads::by_id).patch(corrections::change))
        .service(only("POST", "/v1/leads/{id}/merge").post(corrections::merge))
        .service(only("POST", "/v1/leads/{id}/split").post(corrections::split))
        .service(only("GET", "/v1/leads/{id}/messages").get(timeline::list))
        .service(only("POST", "/v1/sends").post(sends::routes::create))
        .service(only("GET", "/v1/sends/{id}").get(sends::routes::read))
        .service(only("POST", "/v1/sends/{id}/cancel").post(sends::routes::cancel))
        .service(only("POST", "/v1/messages/{wamid}/read").post(sends::routes::mark_read))
        .service(only("POST", "/v1/messages").post(detail::record))
        .service(only("GET", "/v1/messages/{wamid}").get(detail::read))
        .service(only("GET", "/v1/messages/{wamid}/media").get(media::routes::download));
}
