//! An HTTP endpoint that records what it is sent: a CRM, a chat channel or a heartbeat service.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use actix_web::dev::ServerHandle;
use actix_web::http::StatusCode;
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use bytes::Bytes;
use serde_json::Value;

pub struct Receiver {
    pub url: String,
    state: Arc<State>,
    server: ServerHandle,
}

struct State {
    status: AtomicU16,
    requests: Mutex<Vec<Received>>,
}

#[derive(Clone)]
pub struct Received {
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    pub answered: u16,
}

impl Receiver {
    pub fn start() -> anyhow::Result<Self> {
        let state = Arc::new(State { status: 200.into(), requests: Mutex::default() });
        let data = web::Data::from(state.clone());
        let server =
            HttpServer::new(move || App::new().app_data(data.clone()).default_service(web::to(record)));
        let server = server.workers(1).disable_signals().bind("127.0.0.1:0")?;
        let (url, server) = (format!("http://{}/", server.addrs()[0]), server.run());
        let receiver = Self { url, state, server: server.handle() };
        tokio::spawn(server);
        Ok(receiver)
    }

    pub fn answer_with(&self, status: u16) {
        self.state.status.store(status, Ordering::Relaxed);
    }

    pub fn requests(&self) -> Vec<Received> {
        self.state.requests.lock().unwrap().clone()
    }

    /// The JSON bodies that it answered with 200.
    pub fn accepted(&self) -> Vec<Value> {
        let accepted = self.requests().into_iter().filter(|request| request.answered == 200);
        accepted.filter_map(|request| serde_json::from_slice(&request.body).ok()).collect()
    }

    /// Each event once, however often it was delivered.
    pub fn events(&self) -> Vec<Value> {
        let mut seen = std::collections::HashSet::new();
        self.accepted().into_iter().filter(|event| seen.insert(event["id"].to_string())).collect()
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        drop(self.server.stop(false));
    }
}

async fn record(state: web::Data<State>, request: HttpRequest, body: Bytes) -> HttpResponse {
    let answered = state.status.load(Ordering::Relaxed);
    let headers = request
        .headers()
        .iter()
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
    state.requests.lock().unwrap().push(Received { headers: headers.collect(), body, answered });
    HttpResponse::new(StatusCode::from_u16(answered).unwrap())
}
