//! A customer's phone, as a web page. What is done there reaches the gateway as Meta's webhooks, and it shows what the
//! simulated Meta takes from the business.

mod chat;

use std::sync::Arc;

use actix_web::error::{ErrorBadGateway, ErrorNotFound};
use actix_web::{App, HttpMessage, HttpRequest, HttpResponse, HttpServer, web};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::chat::{Action, Chat};
use crate::graph::{File, Graph};
use crate::meta::Meta;

/// Meta's limit for a document.
const LARGEST_FILE: usize = 100 << 20;

struct Phone {
    meta: Meta,
    graph: Arc<Graph>,
    chat: Mutex<Chat>,
}

/// Returns the page's address.
pub fn serve(port: u16, meta: Meta, graph: Arc<Graph>) -> anyhow::Result<String> {
    let phone = web::Data::new(Phone { meta, graph, chat: Mutex::default() });
    let server = HttpServer::new(move || {
        let asset = |kind: &'static str, content: &'static str| {
            web::get().to(move || async move { HttpResponse::Ok().content_type(kind).body(content) })
        };
        // PUT, since a page of another site cannot send one without asking first.
        App::new()
            .app_data(phone.clone())
            .app_data(web::PayloadConfig::new(LARGEST_FILE))
            .route("/", asset("text/html; charset=utf-8", include_str!("phone.html")))
            .route("/phone.css", asset("text/css", include_str!("phone.css")))
            .route("/phone.js", asset("text/javascript", include_str!("phone.js")))
            .service(web::resource("/chat").get(show).put(act))
            .route("/files", web::put().to(keep_file))
            .route("/files/{id}", web::get().to(file))
    });
    let server = server.workers(1).disable_signals().bind(("127.0.0.1", port))?;
    let url = format!("http://{}/", server.addrs()[0]);
    tokio::spawn(server.run());
    Ok(url)
}

async fn show(phone: web::Data<Phone>) -> web::Json<Value> {
    let mut chat = phone.chat.lock().await;
    chat.catch_up(&phone.graph.world().messaging);
    web::Json(chat.shown())
}

async fn act(phone: web::Data<Phone>, action: web::Json<Action>) -> actix_web::Result<HttpResponse> {
    let mut chat = phone.chat.lock().await;
    chat.catch_up(&phone.graph.world().messaging);
    let item = chat.item_for(&action);
    phone.meta.send(std::slice::from_ref(&item)).await.map_err(ErrorBadGateway)?;
    chat.note(&action, item);
    Ok(HttpResponse::NoContent().finish())
}

/// Answers with the file as a message names it.
async fn keep_file(phone: web::Data<Phone>, request: HttpRequest, body: web::Bytes) -> web::Json<Value> {
    let (id, mime_type) = (rand::random::<u32>().to_string(), request.content_type());
    let file = File { mime_type: Some(mime_type.into()), ..File::of(body) };
    let named = json!({"id": id, "mime_type": mime_type, "sha256": file.sha256()});
    phone.graph.world().files.insert(id, file);
    web::Json(named)
}

async fn file(phone: web::Data<Phone>, id: web::Path<String>) -> actix_web::Result<HttpResponse> {
    let world = phone.graph.world();
    let file = world.files.get(id.as_str()).ok_or_else(|| ErrorNotFound("Meta has no such file"))?;
    Ok(HttpResponse::Ok()
        .content_type(file.mime_type.as_deref().unwrap_or("application/octet-stream"))
        .insert_header(("content-security-policy", "sandbox"))
        .body(file.bytes.clone()))
}
