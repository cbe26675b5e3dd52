//! Export and erase.

use actix_web::{HttpResponse, web};
use bustia_rules::party::{PersonId, parse_user_id};
use bustia_rules::time::Time;
use bustia_rules::typed_phone::Unreadable;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::eraser::{Eraser, Report, Target};
use super::subject::Name;
use super::{erase, export};
use crate::people::typed_numbers;
use crate::postgres::connect::Purpose;
use crate::web::State;
use crate::web::problem::Problem;
use crate::web::request::{only, without_nul};

type Exported = Result<HttpResponse, Problem>;
type Erased = Result<web::Json<Report>, Problem>;

/// Export all that is held on a lead's person, files included
#[utoipa::path(get, path = "/v1/leads/{id}/export", operation_id = "exportLead", tag = "privacy", params(("id" = i64, Path)),
    responses((status = 200, description = "The document that the command `export` writes", body = std::collections::HashMap<String, Value>)))]
pub async fn export_lead(state: web::Data<State>, id: web::Path<PersonId>) -> Exported {
    export(&state, Name::Lead(*id)).await
}

/// Erase a lead's person for good
///
/// It searches the whole stream and the archive, so it can take minutes. It goes on if the caller hangs up, and is safe to repeat.
#[utoipa::path(post, path = "/v1/leads/{id}/erase", operation_id = "eraseLead", tag = "privacy", params(("id" = i64, Path)),
    responses((status = 200, description = "Erased", body = Report)))]
pub async fn erase_lead(state: web::Data<State>, id: web::Path<PersonId>) -> Erased {
    erase(Target::Person(Name::Lead(*id)), state).await
}

/// Export all that is held on whoever has a phone, files included
#[utoipa::path(get, path = "/v1/phones/{phone}/export", operation_id = "exportPhone", tag = "privacy", params(("phone" = String, Path, example = "34612345678")),
    responses((status = 200, description = "The document that the command `export` writes", body = std::collections::HashMap<String, Value>)))]
pub async fn export_phone(state: web::Data<State>, phone: web::Path<String>) -> Exported {
    export(&state, holder_of(&state, &phone).await?).await
}

/// Erase whoever has a phone for good
///
/// It searches the whole stream and the archive, so it can take minutes. It goes on if the caller hangs up, and is safe to repeat.
#[utoipa::path(post, path = "/v1/phones/{phone}/erase", operation_id = "erasePhone", tag = "privacy", params(("phone" = String, Path, example = "34612345678")),
    responses((status = 200, description = "Erased", body = Report)))]
pub async fn erase_phone(state: web::Data<State>, phone: web::Path<String>) -> Erased {
    erase(Target::Person(holder_of(&state, &phone).await?), state).await
}

/// Export all that is held on whoever has a user id, files included
#[utoipa::path(get, path = "/v1/users/{user_id}/export", operation_id = "exportUser", tag = "privacy", params(("user_id" = String, Path, example = "ES.1234567890")),
    responses((status = 200, description = "The document that the command `export` writes", body = std::collections::HashMap<String, Value>)))]
pub async fn export_user(state: web::Data<State>, user_id: web::Path<String>) -> Exported {
    export(&state, user(&user_id)?).await
}

/// Erase whoever has a user id for good
///
/// It searches the whole stream and the archive, so it can take minutes. It goes on if the caller hangs up, and is safe to repeat.
#[utoipa::path(post, path = "/v1/users/{user_id}/erase", operation_id = "eraseUser", tag = "privacy", params(("user_id" = String, Path, example = "ES.1234567890")),
    responses((status = 200, description = "Erased", body = Report)))]
pub async fn erase_user(state: web::Data<State>, user_id: web::Path<String>) -> Erased {
    erase(Target::Person(user(&user_id)?), state).await
}

/// Remove a message's content, edits and files for good
///
/// Its row stays, with `redacted_at`. It takes as long as an erasure, and is as safe to repeat.
#[utoipa::path(delete, path = "/v1/messages/{wamid}", operation_id = "redactMessage", tag = "privacy",
    params(("wamid" = String, Path, description = "Percent-encoded", example = "wamid.example")),
    responses((status = 200, description = "Removed", body = Report)))]
pub async fn redact(state: web::Data<State>, wamid: web::Path<String>) -> Erased {
    erase(Target::Message(without_nul(&wamid)), state).await
}

async fn holder_of(state: &State, phone: &str) -> Result<Name, Problem> {
    let read = typed_numbers::read_name(&*state.database.pooled().await?, phone, None).await?;
    read.map(Name::Key).map_err(|cause| match cause {
        // They may well be stored, under their country's code.
        Unreadable::NeedsRegion => {
            Problem::Unusable(format!("{cause}; write it with a + and its country code"))
        }
        _ => Problem::NotFound("nothing is held on that person"),
    })
}

fn user(id: &str) -> Result<Name, Problem> {
    parse_user_id(&without_nul(id))
        .map(Name::Key)
        .map_err(|_| Problem::NotFound("nothing is held on that person"))
}

async fn export(state: &State, name: Name) -> Exported {
    let turn = state.privacy.exports.clone().acquire_owned().await.map_err(anyhow::Error::from)?;
    let conn = state.database.connect(Purpose::Command).await?;
    let mut pieces = export::start(conn, &name, state.storage.clone(), Some(turn)).await?;
    let first = pieces.recv().await.ok_or(Problem::NotFound("nothing is held on that person"))??;
    let rest = stream::poll_fn(move |context| pieces.poll_recv(context));
    let text = stream::iter([Ok(first)]).chain(rest);
    Ok(HttpResponse::Ok().content_type("application/json").streaming(text.map_ok(web::Bytes::from)))
}

async fn erase(target: Target, state: web::Data<State>) -> Erased {
    let erasing = actix_web::rt::spawn(async move {
        let at = if let Target::Person(_) = target { erase::moment().await } else { Time::now() };
        let broker = state.nats.broker().await?;
        let eraser = Eraser {
            broker,
            journal: &state.journal,
            storage: state.storage.as_ref(),
            archive: state.archive.as_ref(),
            mode: &state.quiet,
        };
        let removed = {
            let _turn = state.privacy.in_database.lock().await;
            let mut conn = state.database.connect(Purpose::Command).await?;
            eraser.prepare(&conn, &target).await?;
            eraser.remove(&mut conn, &target, at).await?
        };
        let _turn = state.privacy.in_log.lock().await;
        Ok(eraser.finish(&state.database.connect(Purpose::Command).await?, removed, drop).await?)
    });
    erasing.await.map_err(anyhow::Error::from)?.map(web::Json)
}

pub fn register(config: &mut web::ServiceConfig) {
    config
        .service(only("GET", "/v1/leads/{id}/export").get(export_lead))
        .service(only("POST", "/v1/leads/{id}/erase").post(erase_lead))
        .service(only("GET", "/v1/phones/{phone}/export").get(export_phone))
        .service(only("POST", "/v1/phones/{phone}/erase").post(erase_phone))
        .service(only("GET", "/v1/users/{user_id}/export").get(export_user))
        .service(only("POST", "/v1/users/{user_id}/erase").post(erase_user));
}
