//! The OpenAPI document, generated from the handlers.

use actix_web::HttpResponse;
use bustia_rules::event::{Farewell, Member, Merge, OptOut, ReceivedNotice, Split};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, RefOr, ResponseBuilder};
use utoipa::{Modify, OpenApi};

use crate::events::event_schemas;
use crate::leads::routes::{corrections, lead_list, leads};
use crate::messages::{conversations, detail, timeline};
use crate::web::problem::ProblemBody;
use crate::{media, privacy, sends};

#[derive(OpenApi)]
#[openapi(
    info(title = "Bustia", description = "Leads and messages from WhatsApp."),
    paths(leads::upsert, leads::by_id, leads::by_phone, leads::by_user_id, corrections::change, corrections::merge, corrections::split,
         timeline::list, detail::record, detail::read, media::routes::download,
          lead_list::list, conversations::list, privacy::routes::export_lead, privacy::routes::erase_lead,
         privacy::routes::export_phone, privacy::routes::erase_phone, privacy::routes::export_user,
         privacy::routes::erase_user, privacy::routes::redact,
         sends::routes::create, sends::routes::read, sends::routes::cancel, sends::routes::mark_read,
          crate::handover::routes::change, media::upload::upload, crate::messages::list::list, sends::list::list),
    components(schemas(ProblemBody, Farewell, Member, Merge, OptOut, ReceivedNotice, Split)),
    security(("token" = [])),
    modifiers(&Shared),
)]
struct Api;

pub async fn document() -> HttpResponse {
    let mut document = serde_json::json!(Api::openapi());
    event_schemas::add_to(&mut document);
    HttpResponse::Ok().json(document)
}

/// Adds the token, and the problems that every operation can answer.
struct Shared;

impl Modify for Shared {
    fn modify(&self, api: &mut utoipa::openapi::OpenApi) {
        api.components
            .get_or_insert_default()
            .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
        let download =
            api.paths.paths.get_mut("/v1/messages/{wamid}/media").and_then(|path| path.get.as_mut());
        if let Some(RefOr::T(file)) =
            download.and_then(|operation| operation.responses.responses.get_mut("200"))
        {
            file.content
                .extend(media::routes::SAFE_TYPES.map(|name| (name.to_owned(), Content::default().into())));
        }
        let always = [
            ("400", "The request is malformed"),
            ("401", "The token is missing or wrong"),
            ("403", "The token lacks the scope"),
            ("503", "Try again"),
        ];
        let missing = [("404", "Not found")];
        let writes = [
            ("409", "It contradicts what is stored"),
            ("408", "The body did not arrive in time"),
            ("413", "The body is too large"),
            ("422", "A value is unusable"),
        ];
        let (conflict, _) = writes.split_at(1);
        for (route, path) in &mut api.paths.paths {
            let missing = missing.iter().filter(|_| route.contains('{'));
            for (operation, own) in [
                (&mut path.get, [].as_slice()),
                (&mut path.post, &writes),
                (&mut path.patch, &writes),
                (&mut path.delete, conflict),
            ] {
                let Some(operation) = operation else { continue };
                for (status, meaning) in always.iter().chain(missing.clone()).chain(own) {
                    let content = Content::new(Some(Ref::from_schema_name("Problem")));
                    let response = ResponseBuilder::new()
                        .description(*meaning)
                        .content("application/problem+json", content);
                    operation.responses.responses.insert((*status).into(), response.build().into());
                }
            }
        }
    }
}
