//! A message's file. The sender chose its bytes, so it is only ever a download.

use actix_web::http::header::{
    self, Charset, ContentDisposition, DispositionParam, DispositionType, ExtendedValue,
};
use actix_web::{HttpResponse, web};

use crate::store::media;
use crate::web::problem::Problem;
use crate::web::{State, without_nul};

/// Download a message's media
#[utoipa::path(get, path = "/v1/messages/{wamid}/media", operation_id = "getMedia", tag = "messages",
    params(("wamid" = String, Path, description = "Percent-encoded", example = "wamid.example")),
    responses((status = 200, description = "The file, whatever its type", content_type = "application/octet-stream")))]
pub async fn download(state: web::Data<State>, wamid: web::Path<String>) -> Result<HttpResponse, Problem> {
    let row = media::of_messages(&*state.database.pooled().await?, vec![&without_nul(&wamid)]).await?.pop();
    let row = row.filter(|row| row.state == "stored").ok_or(Problem::NotFound)?;
    let storage = state.storage.as_ref().ok_or_else(|| anyhow::anyhow!("BUSTIA_MEDIA_STORE is not set"))?;
    let file = storage.get(&row.path).await.map_err(anyhow::Error::from)?.ok_or(Problem::NotFound)?;

    let subtype = || Some(format!("media.{}", row.mime_type.as_ref()?.split(['/', ';']).nth(1)?));
    let name = row
        .filename
        .clone()
        .or_else(subtype)
        .unwrap_or_default()
        .replace(|c: char| c.is_control() || c == '/' || c == '\\', "_");
    let name =
        ExtendedValue { charset: Charset::Ext("UTF-8".into()), language_tag: None, value: name.into_bytes() };
    Ok(HttpResponse::Ok()
        .content_type("application/octet-stream")
        .insert_header(ContentDisposition {
            disposition: DispositionType::Attachment,
            parameters: vec![DispositionParam::FilenameExt(name)],
        })
        .insert_header((header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"))
        .no_chunking(file.meta.size)
        .streaming(file.into_stream()))
}
