//! The API's routes for leads.

pub mod corrections;
pub mod lead_list;
pub mod leads;

use actix_web::web;

use crate::web::request::only;

pub fn register(config: &mut web::ServiceConfig) {
    config
        .service(only("GET, POST", "/v1/leads").get(lead_list::list).post(leads::upsert))
        .service(only("GET, PATCH", "/v1/leads/{id}").get(leads::by_id).patch(corrections::change))
        .service(only("POST", "/v1/leads/{id}/merge").post(corrections::merge))
        .service(only("POST", "/v1/leads/{id}/split").post(corrections::split))
        .service(only("GET", "/v1/phones/{phone}/lead").get(leads::by_phone))
        .service(only("GET", "/v1/users/{user_id}/lead").get(leads::by_user_id));
}
