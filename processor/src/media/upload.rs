//! `POST /v1/media`: passes a file on to Meta as it comes, and keeps nothing.

use actix_web::http::header;
use actix_web::{HttpMessage, HttpRequest, web};
use bytesize::ByteSize;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use utoipa::{IntoParams, ToSchema};

use super::routes::extension_of;
use crate::graph::media::Upload;
use crate::graph::settings::parse_id;
use crate::web::State;
use crate::web::problem::{Problem, ProblemBody};
use crate::web::query::Query;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Owner {
    /// The business number that will send it.
    #[param(pattern = "^[0-9]{1,32}$")]
    phone_number_id: String,
}

#[derive(Serialize, ToSchema)]
pub struct Uploaded {
    /// Meta's id, good for 30 days. Send it as in `{"type": "document", "document": {"id": "..."}}`.
    id: String,
}

/// Upload a file to Meta, to send it by its id
///
/// The body is the file, and `Content-Type` is its type.
#[utoipa::path(post, path = "/v1/media", operation_id = "uploadMedia", tag = "sends", params(Owner),
    request_body(content = String, content_type = "application/octet-stream", description = "Give its real type, such as application/pdf"),
    responses(
        (status = 200, description = "Meta has it", body = Uploaded),
        (status = 502, description = "Meta refused it, or did not answer", body = ProblemBody, content_type = "application/problem+json"),
    ))]
pub async fn upload(
    state: web::Data<State>,
    owner: Query<Owner>,
    request: HttpRequest,
    body: web::Payload,
) -> Result<web::Json<Uploaded>, Problem> {
    let graph = state.graph()?;
    let number = parse_id(&owner.phone_number_id)
        .map_err(|cause| Problem::Unusable(format!("phone_number_id: {cause}")))?;
    let mime_type = request.mime_type().ok().flatten().map(|mime| mime.essence_str().to_owned());
    let mime_type =
        mime_type.filter(|given| !given.starts_with("multipart/") && !given.contains("form-urlencoded"));
    let mime_type = mime_type.ok_or(Problem::Malformed(
        "send the file as the body, with its own Content-Type, such as application/pdf".into(),
    ))?;
    let length =
        request.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    check_size(length.unwrap_or(0), &mime_type)?;

    // The request's body cannot leave this thread, so its chunks cross to the client through a channel.
    let (chunks, mut arriving) = mpsc::channel(2);
    let body_for_meta =
        reqwest::Body::wrap_stream(stream::poll_fn(move |context| arriving.poll_recv(context)));
    let name = format!("file.{}", extension_of(&mime_type));
    let uploading =
        graph.upload(&number, Upload { body: body_for_meta, length, name, mime_type: &mime_type });
    let reading = async {
        let read = pass_on(body, &chunks, &mime_type).await;
        if read.is_err() {
            // Or Meta would take what has come so far for the whole file.
            chunks.send(Err(std::io::ErrorKind::UnexpectedEof.into())).await.ok();
        }
        drop(chunks);
        read
    };
    let (read, id) = tokio::join!(reading, uploading);
    read?;
    Ok(web::Json(Uploaded { id: id.map_err(|failure| Problem::Meta(failure.to_string()))? }))
}

async fn pass_on(
    mut body: web::Payload,
    chunks: &mpsc::Sender<std::io::Result<web::Bytes>>,
    mime_type: &str,
) -> Result<(), Problem> {
    let mut size = 0;
    while let Some(chunk) = body.next().await {
        let chunk = chunk.map_err(|_| Problem::TooSlow)?;
        size += chunk.len() as u64;
        check_size(size, mime_type)?;
        if chunks.send(Ok(chunk)).await.is_err() {
            // The call has ended, and its error says why.
            return Ok(());
        }
    }
    if size == 0 { Err(Problem::Unusable("the file is empty".into())) } else { Ok(()) }
}

fn check_size(size: u64, mime_type: &str) -> Result<(), Problem> {
    let limit = match mime_type.split_once('/') {
        // That of an animated sticker. Only its bytes tell a still one, which may have 100 KB.
        Some(("image", "webp")) => ByteSize::kib(500),
        Some(("image", _)) => ByteSize::mib(5),
        Some(("audio" | "video", _)) => ByteSize::mib(16),
        _ => ByteSize::mib(100),
    };
    if size > limit.0 {
        Err(Problem::TooLarge(format!("Meta takes at most {limit} of {mime_type}")))
    } else {
        Ok(())
    }
}
