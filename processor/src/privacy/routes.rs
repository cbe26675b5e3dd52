//! Export and erase.

use actix_web::{HttpResponse, web};
use bustia_rules::party::PersonId;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::eraser::{Eraser, Report};
use super::export;
use super::subject::Name;
use crate::ownership;
use crate::postgres::connect::Purpose;
use crate::web::State;
use crate::web::problem::Problem;
use crate::web::request::only;

/// Export all that is held on a lead's person, files included
#[utoipa::path(get, path = "/v1/leads/{id}/export", operation_id = "exportLead", tag = "privacy", params(("id" = i64, Path)),
    responses((status = 200, description = "The document that the command `export` writes", body = std::collections::HashMap<String, Value>)))]
pub async fn export(state: web::Data<State>, id: web::Path<PersonId>) -> Result<HttpResponse, Problem> {
    let conn = state.database.connect(Purpose::Command).await?;
    let mut pieces = export::start(conn, &Name::Lead(*id), state.storage.clone()).await?;
    let first = pieces.recv().await.ok_or(Problem::NotFound)??;
    let text = stream::iter([Ok(first)]).chain(stream::poll_fn(move |context| pieces.poll_recv(context)));
    Ok(HttpResponse::Ok().content_type("application/json").streaming(text.map_ok(web::Bytes::from)))
}

/// Erase a lead's person for good
///
/// It searches the whole stream and the archive, so it can take minutes. It goes on if the caller hangs up, and is safe to repeat.
#[utoipa::path(post, path = "/v1/leads/{id}/erase", operation_id = "eraseLead", tag = "privacy", params(("id" = i64, Path)),
    responses((status = 200, description = "Erased", body = Report)))]
pub async fn erase(state: web::Data<State>, id: web::Path<PersonId>) -> Result<web::Json<Report>, Problem> {
    let erasing = actix_web::rt::spawn(async move {
        let (broker, name) = (state.nats.broker().await?, Name::Lead(*id));
        let mut conn = state.database.connect(Purpose::Command).await?;
        if ownership::check_connection(broker, &state.database, &conn).await?.is_err() {
            return Err(Problem::Conflict("the stream serves another database, so nothing was erased"));
        }
        let eraser = Eraser {
            database: &state.database,
            broker,
            storage: state.storage.as_ref(),
            archive: state.archive.as_ref(),
            mode: &state.quiet,
        };
        eraser.prepare(&conn, &name).await?;
        Ok(eraser.erase(&mut conn, &name, drop).await?)
    });
    erasing.await.map_err(anyhow::Error::from)?.map(web::Json)
}

pub fn register(config: &mut web::ServiceConfig) {
    config
        .service(only("GET", "/v1/leads/{id}/export").get(export))
        .service(only("POST", "/v1/leads/{id}/erase").post(erase));
}
