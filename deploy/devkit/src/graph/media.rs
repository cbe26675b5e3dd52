//! A media id gives a short-lived URL, and that gives the file.

use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Answer, GRAPH_TOKEN, Graph, Shared, World, bearer};
use crate::meta::item::Item;
use crate::meta::person::Person;

#[derive(Default)]
pub struct File {
    pub bytes: Vec<u8>,
    /// Set for one that was uploaded.
    pub mime_type: Option<String>,
    /// How many downloads find their URL expired.
    pub expired: usize,
    /// How many downloads then get other bytes.
    pub corrupted: usize,
    /// Where the download redirects.
    pub moved_to: Option<String>,
}

impl File {
    pub fn of(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), ..Self::default() }
    }

    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(&self.bytes))
    }
}

impl Graph {
    /// Holds the file under `id`, and returns the message that announces it.
    pub fn document(&self, sender: &Person, id: &str, at: i64, file: File) -> Item {
        let document = json!({"id": id, "mime_type": "text/html", "filename": "../../page\r\n.html", "sha256": file.sha256()});
        self.world().files.insert(id.into(), file);
        sender.message(id, at, "document", document)
    }
}

pub(super) fn locate(world: &World, id: &str, request: &HttpRequest) -> Answer {
    let file = world.files.get(id).ok_or(100)?;
    Ok(
        json!({"url": format!("http://{}/files/{id}", request.connection_info().host()), "sha256": file.sha256()}),
    )
}

pub(super) async fn download(world: Shared, id: web::Path<String>, request: HttpRequest) -> HttpResponse {
    let spend = |count: &mut usize| count.checked_sub(1).map(|left| *count = left).is_some();
    let mut world = world.lock().unwrap();
    let file = world.files.get_mut(id.as_str()).unwrap();
    if bearer(&request) != GRAPH_TOKEN || spend(&mut file.expired) {
        HttpResponse::NotFound().finish()
    } else if spend(&mut file.corrupted) {
        HttpResponse::Ok().body("other bytes")
    } else if let Some(url) = &file.moved_to {
        HttpResponse::Found().insert_header(("location", url.as_str())).finish()
    } else {
        HttpResponse::Ok().body(file.bytes.clone())
    }
}

pub(super) async fn upload(world: Shared, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    let file = file_in(&request, body).await;
    let mut world = world.lock().unwrap();
    super::respond(world.admit(&request).and_then(|()| {
        let id = rand::random_range(1_u64 << 50..1 << 51).to_string();
        world.files.insert(id.clone(), file.ok_or(100)?);
        Ok(json!({"id": id}))
    }))
}

async fn file_in(request: &HttpRequest, body: web::Bytes) -> Option<File> {
    let boundary = multer::parse_boundary(request.headers().get("content-type")?.to_str().ok()?).ok()?;
    let mut form = multer::Multipart::new(futures_util::stream::iter([std::io::Result::Ok(body)]), boundary);
    let (mut product, mut file) = (None, None);
    while let Some(field) = form.next_field().await.ok()? {
        match field.name() {
            Some("messaging_product") => product = field.text().await.ok(),
            Some("file") => {
                let mime_type = Some(field.content_type()?.to_string());
                file = Some(File { mime_type, ..File::of(field.bytes().await.ok()?) });
            }
            _ => {}
        }
    }
    file.filter(|_| product.as_deref() == Some("whatsapp"))
}
