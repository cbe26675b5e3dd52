//! An HTTP endpoint that records what it is sent: a CRM, a chat channel or a heartbeat service.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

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

type Policy = Box<dyn Fn(&[u8]) -> Answer + Send>;

#[derive(Clone, Copy)]
pub struct Answer {
    pub status: u16,
    pub delay: Duration,
    pub retry_after: Option<u32>,
}

impl From<u16> for Answer {
    fn from(status: u16) -> Self {
        Self { status, delay: Duration::ZERO, retry_after: None }
    }
}

struct State {
    policy: Mutex<Policy>,
    in_flight: AtomicUsize,
    requests: Mutex<Vec<Received>>,
}

#[derive(Clone)]
pub struct Received {
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    pub answered: u16,
    pub at: Instant,
    /// How many were being answered when it came, itself included.
    pub in_flight: usize,
}

impl Received {
    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }
}

impl Receiver {
    pub fn start() -> anyhow::Result<Self> {
        let state = Arc::new(State {
            policy: Mutex::new(Box::new(|_| 200.into())),
            in_flight: 0.into(),
            requests: Mutex::default(),
        });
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
        self.answer_by(move |_| status.into());
    }

    /// The policy is given each body.
    pub fn answer_by(&self, policy: impl Fn(&[u8]) -> Answer + Send + 'static) {
        *self.state.policy.lock().unwrap() = Box::new(policy);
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
    let answer = state.policy.lock().unwrap()(&body);
    let in_flight = state.in_flight.fetch_add(1, Ordering::Relaxed) + 1;
    let headers = request
        .headers()
        .iter()
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
    state.requests.lock().unwrap().push(Received {
        headers: headers.collect(),
        body,
        answered: answer.status,
        at: Instant::now(),
        in_flight,
    });
    if !answer.delay.is_zero() {
        tokio::time::sleep(answer.delay).await;
    }
    state.in_flight.fetch_sub(1, Ordering::Relaxed);
    let mut response = HttpResponse::build(StatusCode::from_u16(answer.status).unwrap());
    if let Some(seconds) = answer.retry_after {
        response.insert_header(("retry-after", seconds));
    }
    response.finish()
}
