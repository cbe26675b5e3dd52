//! A simulated Graph API: a media id gives a short-lived URL, and that gives the file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use sha2::{Digest, Sha256};

use crate::system::*;

pub const GRAPH_TOKEN: &str = "graph-token-for-tests";

type Files = Mutex<HashMap<String, File>>;

pub struct Graph {
    url: String,
    files: Arc<Files>,
}

#[derive(Default)]
pub struct File {
    pub bytes: Vec<u8>,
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
}

impl Graph {
    /// Points the stack's processors at it, with media kept in the folder `media`.
    pub fn serve(stack: &mut Stack) -> anyhow::Result<Self> {
        let files = Arc::new(Files::default());
        let data = web::Data::from(files.clone());
        let app = move || {
            App::new()
                .app_data(data.clone())
                .route("/v23.0/{id}", web::get().to(locate))
                .route("/files/{id}", web::get().to(download))
        };
        let server = HttpServer::new(app).workers(1).disable_signals().bind("127.0.0.1:0")?;
        let graph = Self { url: format!("http://{}/v23.0", server.addrs()[0]), files };
        tokio::spawn(server.run());
        stack.set("WHATSAPP_GRAPH_URL", &graph.url);
        stack.set("WHATSAPP_GRAPH_TOKEN", GRAPH_TOKEN);
        stack.set("BUSTIA_MEDIA_STORE", "media");
        Ok(graph)
    }

    /// Holds the file under `id`, and returns the message that announces it.
    pub fn document(&self, sender: &Person, id: &str, at: i64, file: File) -> Item {
        self.files.lock().unwrap().insert(id.into(), file);
        sender.message(
            id,
            at,
            "document",
            json!({"id": id, "mime_type": "text/html", "filename": "../../page\r\n.html"}),
        )
    }
}

fn has_token(request: &HttpRequest) -> bool {
    request.headers().get("authorization").is_some_and(|value| *value == format!("Bearer {GRAPH_TOKEN}"))
}

async fn locate(files: web::Data<Files>, id: web::Path<String>, request: HttpRequest) -> HttpResponse {
    match files.lock().unwrap().get(id.as_str()) {
        _ if !has_token(&request) => HttpResponse::BadRequest().json(json!({"error": {"code": 190}})),
        None => HttpResponse::BadRequest().json(json!({"error": {"code": 100}})),
        Some(file) => HttpResponse::Ok().json(json!({
            "url": format!("http://{}/files/{id}", request.connection_info().host()),
            "sha256": hex::encode(Sha256::digest(&file.bytes)),
        })),
    }
}

async fn download(files: web::Data<Files>, id: web::Path<String>, request: HttpRequest) -> HttpResponse {
    let spend = |count: &mut usize| count.checked_sub(1).map(|left| *count = left).is_some();
    let mut files = files.lock().unwrap();
    let file = files.get_mut(id.as_str()).unwrap();
    if !has_token(&request) || spend(&mut file.expired) {
        HttpResponse::NotFound().finish()
    } else if spend(&mut file.corrupted) {
        HttpResponse::Ok().body("other bytes")
    } else if let Some(url) = &file.moved_to {
        HttpResponse::Found().insert_header(("location", url.as_str())).finish()
    } else {
        HttpResponse::Ok().body(file.bytes.clone())
    }
}
