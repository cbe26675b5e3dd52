//! A message's file. The sender chose its bytes, so unless its type is one that cannot run, it is only a download.

use actix_web::http::header::{
    self, Charset, ContentDisposition, DispositionParam, DispositionType, ExtendedValue,
};
use actix_web::{HttpResponse, web};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::queries;
use crate::web::State;
use crate::web::problem::{Problem, ProblemBody};
use crate::web::query::Query;
use crate::web::request::{only, without_nul};

/// A browser shows or plays these, and runs nothing in them. SVG is not among them.
pub const SAFE_TYPES: [&str; 9] = [
    "image/jpeg",
    "image/png",
    "image/webp",
    "image/gif",
    "audio/ogg",
    "audio/mpeg",
    "audio/mp4",
    "audio/aac",
    "audio/amr",
];

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    /// Which of the message's files.
    #[serde(default, deserialize_with = "position")]
    #[param(minimum = 0, maximum = 32767, required = false)]
    position: u16,
}

fn position<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u16, D::Error> {
    u16::deserialize(deserializer).map_err(|_| D::Error::custom("it takes a number from 0 to 32767"))
}

/// Download a message's media
#[utoipa::path(get, path = "/v1/messages/{wamid}/media", operation_id = "getMedia", tag = "messages",
    params(("wamid" = String, Path, description = "Percent-encoded", example = "wamid.example"), Which),
    responses(
        (status = 200, description = "The file", content_type = "application/octet-stream"),
        (status = 409, description = "It is not copied yet", body = ProblemBody, content_type = "application/problem+json"),
        (status = 410, description = "It could not be copied", body = ProblemBody, content_type = "application/problem+json"),
))]
pub async fn download(
    state: web::Data<State>,
    wamid: web::Path<String>,
    which: Query<Which>,
) -> Result<HttpResponse, Problem> {
    let (conn, wamid) = (state.database.pooled().await?, without_nul(&wamid));
    let files = queries::of_messages(&conn, vec![&wamid]).await?;
    if files.is_empty() && crate::people::lookup::message(&conn, &wamid).await?.is_none() {
        return Err(Problem::NO_MESSAGE);
    }
    drop(conn);
    let row = files
        .into_iter()
        .nth(which.position.into())
        .ok_or(Problem::NotFound("the message has no such file"))?;
    match row.state.as_str() {
        "stored" => {}
        "pending" => return Err(Problem::Conflict("the file is pending: it has yet to be copied from Meta")),
        _ => return Err(Problem::Gone(format!("the copy failed: {}", row.last_error.unwrap_or_default()))),
    }
    let storage = state.storage.as_ref().ok_or_else(|| anyhow::anyhow!("BUSTIA_MEDIA_STORE is not set"))?;
    let file = storage
        .get(&row.path)
        .await
        .map_err(anyhow::Error::from)?
        .ok_or(Problem::NotFound("the message has no such file"))?;

    let declared =
        row.mime_type.as_deref().and_then(|declared| declared.split(';').next()).unwrap_or_default().trim();
    let name = row
        .filename
        .clone()
        .unwrap_or_else(|| format!("media.{}", extension_of(declared)))
        .replace(|c: char| c.is_control() || c == '/' || c == '\\', "_");
    let name =
        ExtendedValue { charset: Charset::Ext("UTF-8".into()), language_tag: None, value: name.into_bytes() };

    let safe_type = SAFE_TYPES.into_iter().find(|safe| safe.eq_ignore_ascii_case(declared));
    Ok(HttpResponse::Ok()
        .content_type(safe_type.unwrap_or("application/octet-stream"))
        .insert_header(ContentDisposition {
            disposition: if safe_type.is_some() {
                DispositionType::Inline
            } else {
                DispositionType::Attachment
            },
            parameters: vec![DispositionParam::FilenameExt(name)],
        })
        .insert_header((header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"))
        .no_chunking(file.meta.size)
        .streaming(file.into_stream()))
}

/// For the types that WhatsApp supports. General tables give rare spellings for its audio, such as `oga` and `mpga`.
pub fn extension_of(mime_type: &str) -> &'static str {
    match mime_type.to_ascii_lowercase().as_str() {
        "image/jpeg" => "jpg",
        "image/png" => "png",
        "image/webp" => "webp",
        "image/gif" => "gif",
        "audio/ogg" => "ogg",
        "audio/mpeg" => "mp3",
        "audio/mp4" => "m4a",
        "audio/aac" => "aac",
        "audio/amr" => "amr",
        "video/mp4" => "mp4",
        "video/3gpp" | "video/3gp" => "3gp",
        "text/plain" => "txt",
        "text/csv" => "csv",
        "application/pdf" => "pdf",
        "application/zip" => "zip",
        "application/msword" => "doc",
        "application/vnd.ms-excel" => "xls",
        "application/vnd.ms-powerpoint" => "ppt",
        "application/vnd.openxmlformats-officedocument.wordprocessingml.document" => "docx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet" => "xlsx",
        "application/vnd.openxmlformats-officedocument.presentationml.presentation" => "pptx",
        _ => "bin",
    }
}

pub fn register(config: &mut web::ServiceConfig) {
    config
        .service(only("GET", "/v1/messages/{wamid}/media").get(download))
        .service(only("POST", "/v1/media").post(super::upload::upload));
}
