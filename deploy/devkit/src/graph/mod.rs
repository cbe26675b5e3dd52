//! A simulated Graph API, on loopback. It is the only Meta that tests, fault runs and `up` ever reach.

mod media;
mod messages;
mod setup;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use actix_web::dev::ServerHandle;
use actix_web::http::{KeepAlive, StatusCode};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use serde_json::{Value, json};

pub use self::media::File;
pub use self::messages::{Call, Fate, Messaging, Taken};
pub use self::setup::Setup;
use crate::stack::Installation;

pub const GRAPH_TOKEN: &str = "graph-token-for-tests";
pub const APP_ID: &str = "700600500400300";
/// Small, so that every list needs its cursor.
const PAGE_SIZE: usize = 2;
/// Meta answers both with the code 100, and only its message tells them from any other wrong parameter.
const NO_PROOF: i64 = -1;
const WRONG_PROOF: i64 = -2;

pub struct Graph {
    pub url: String,
    world: Arc<Mutex<World>>,
    server: ServerHandle,
}

/// All that Meta knows. A test changes it as it goes.
#[derive(Default)]
pub struct World {
    pub files: HashMap<String, File>,
    pub messaging: Messaging,
    pub setup: Setup,
    /// Every call with the Graph token gets this error.
    pub refusal: Option<i64>,
    /// The method and path of each call.
    pub calls: Vec<String>,
}

type Shared = web::Data<Mutex<World>>;
type Query = web::Query<HashMap<String, String>>;
/// The error is one of Meta's codes.
type Answer = Result<Value, i64>;

impl Graph {
    pub fn start() -> anyhow::Result<Self> {
        let world = Arc::new(Mutex::new(World::default()));
        let data = web::Data::from(world.clone());
        let app = move || {
            App::new()
                .app_data(data.clone())
                .app_data(web::PayloadConfig::new(101 << 20))
                .route("/files/{id}", web::get().to(media::download))
                .route("/v26.0/{id}/{route:messages|marketing_messages}", web::post().to(messages::post))
                .route("/v26.0/{id}/media", web::post().to(media::upload))
                .route("/v26.0/{path:.*}", web::post().to(setup::change))
                .route("/v26.0/{path:.*}", web::get().to(read))
        };
        // It never hangs up. On a busy machine actix's 5 s timers would cut calls off, and those are rightly not resent.
        let server = HttpServer::new(app).client_request_timeout(Duration::ZERO).keep_alive(KeepAlive::Os);
        let server = server.workers(1).backlog(4096).disable_signals().bind("127.0.0.1:0")?;
        let (url, server) = (format!("http://{}/v26.0", server.addrs()[0]), server.run());
        let graph = Self { url, world, server: server.handle() };
        tokio::spawn(server);
        Ok(graph)
    }

    /// Points the stack's services at it, with media kept in the folder `media`.
    pub fn serve(stack: &mut Installation) -> anyhow::Result<Self> {
        let graph = Self::start()?;
        stack.set("WHATSAPP_GRAPH_URL", &graph.url);
        stack.set("WHATSAPP_GRAPH_TOKEN", GRAPH_TOKEN);
        let media = stack.dir.join("media");
        stack.set("BUSTIA_MEDIA_STORE", media.display());
        Ok(graph)
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        drop(self.server.stop(false));
    }
}

impl World {
    /// Notes the call, and checks that it has the Graph token.
    fn admit(&mut self, request: &HttpRequest) -> Result<(), i64> {
        self.calls.push(format!("{} {}", request.method(), request.path()));
        if bearer(request) != GRAPH_TOKEN {
            return Err(190);
        }
        let right = crate::meta::sign(&self.setup.app_secret, GRAPH_TOKEN.as_bytes());
        match Query::from_query(request.query_string()).map_err(|_| 100)?.get("appsecret_proof") {
            None if self.setup.requires_app_secret => Err(NO_PROOF),
            // A wrong one fails whether or not one is required.
            Some(given) if right != format!("sha256={given}") => Err(WRONG_PROOF),
            _ => self.refusal.map_or(Ok(()), Err),
        }
    }
}

async fn read(world: Shared, path: web::Path<String>, query: Query, request: HttpRequest) -> HttpResponse {
    if path.ends_with("/message_templates") && !query.contains_key("after") {
        let delay = world.lock().unwrap().setup.templates_take;
        tokio::time::sleep(delay).await;
    }
    let (mut world, path) = (world.lock().unwrap(), path.split('/').collect::<Vec<_>>());
    respond(match path[..] {
        [APP_ID, "subscriptions"] => world.setup.subscriptions(bearer(&request)),
        _ => world.admit(&request).and_then(|()| match (world.setup.read(&path, &query), &path[..]) {
            (Some(answer), _) => Ok(answer),
            (None, [id]) => media::locate(&world, id, &request),
            (None, _) => Err(100),
        }),
    })
}

fn bearer(request: &HttpRequest) -> &str {
    let header = request.headers().get("authorization").and_then(|value| value.to_str().ok());
    header.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default()
}

/// As Meta does, it answers throttling with 400, and calls everything an `OAuthException`.
fn respond(answer: Answer) -> HttpResponse {
    let code = match answer {
        Ok(json) => return HttpResponse::Ok().json(json),
        Err(code) => code,
    };
    let status = match code {
        0 | 190 => 401,
        10 | 200..=299 | 368 | 130_497 | 131_005 | 131_031 => 403,
        132_001 => 404,
        3 | 131_000 | 131_016 | 131_045 | 131_057 | 133_010 => 500,
        2 | 133_004 => 503,
        _ => 400,
    };
    HttpResponse::build(StatusCode::from_u16(status).unwrap()).json(json!({"error": error(code)}))
}

fn error(code: i64) -> Value {
    let about_proof = |message| json!({"message": message, "type": "GraphMethodException", "code": 100});
    match code {
        NO_PROOF => return about_proof("API calls from the server require an appsecret_proof argument"),
        WRONG_PROOF => return about_proof("Invalid appsecret_proof provided in the API argument"),
        _ => {}
    }
    json!({"message": format!("(#{code}) Simulated"), "type": "OAuthException", "code": code, "error_data": {"details": format!("The details of {code}")}})
}

fn page(all: &[Value], query: &Query) -> Value {
    let start = query.get("after").and_then(|cursor| cursor.parse().ok()).unwrap_or(0).min(all.len());
    let end = (start + PAGE_SIZE).min(all.len());
    let mut paging = json!({"cursors": {"before": start.to_string(), "after": end.to_string()}});
    if end < all.len() {
        paging["next"] = "http://next.invalid/".into();
    }
    json!({"data": all[start..end], "paging": paging})
}
