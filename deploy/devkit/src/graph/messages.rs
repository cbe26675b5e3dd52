//! Takes messages within Meta's limits, and reports their statuses through the gateway. Like Meta, it has no idea
//! that two requests may be the same message.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::{Value, json};

use super::{Graph, Shared, error, respond};
use crate::meta::Meta;
use crate::meta::item::{Item, NUMBER_ID};
use crate::meta::person::{Person, now};

const PAIR_BURST: u32 = 45;
const PAIR_REFILL: Duration = Duration::from_secs(6);

/// What becomes of a request that is within the limits.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Taken,
    /// It is not taken, and the answer has this code.
    Refused(i64),
    /// It is taken all the same, and its statuses follow a second later.
    TakenWithError(i64),
    /// It is taken, and then a status fails it with this code.
    FailsLater(i64),
    /// It is taken, and no status comes while Meta judges its template.
    Held,
}

#[derive(Clone)]
pub struct Taken {
    pub request: Value,
    pub route: String,
    pub wamid: String,
    pub fate: Fate,
    pub at: Instant,
}

/// A request to send a message, whatever came of it.
#[derive(Clone)]
pub struct Call {
    pub request: Value,
    /// The code that it was answered with, if any.
    pub error: Option<i64>,
}

type Policy = Box<dyn FnMut(&Value) -> Fate + Send>;

pub struct Messaging {
    /// Where statuses go. With none, they are held for the test to deliver.
    pub gateway: Option<Meta>,
    pub held_statuses: Vec<Item>,
    pub statuses: Vec<&'static str>,
    /// How many messages have statuses that are not yet delivered.
    pub unreported: usize,
    /// Statuses do not wait for the answer.
    pub latency: Duration,
    pub per_second: usize,
    /// The code with which each route, such as `marketing_messages`, refuses everything.
    pub closed_routes: HashMap<&'static str, i64>,
    pub policy: Policy,
    /// For numbers that WhatsApp knows by other digits.
    pub wa_ids: HashMap<String, String>,
    pub calls: Vec<Call>,
    pub taken: Vec<Taken>,
    pub throttled: usize,
    pub read_receipts: Vec<Value>,
    pair_free_at: HashMap<String, Instant>,
}

impl Default for Messaging {
    fn default() -> Self {
        Self {
            gateway: None,
            held_statuses: Vec::new(),
            statuses: vec!["sent", "delivered"],
            unreported: 0,
            latency: Duration::ZERO,
            per_second: usize::MAX,
            closed_routes: HashMap::new(),
            policy: Box::new(|_| Fate::Taken),
            wa_ids: HashMap::new(),
            calls: Vec::new(),
            taken: Vec::new(),
            throttled: 0,
            read_receipts: Vec::new(),
            pair_free_at: HashMap::new(),
        }
    }
}

impl Graph {
    /// The policy is given each request.
    pub fn decide_by(&self, policy: impl FnMut(&Value) -> Fate + Send + 'static) {
        self.world().messaging.policy = Box::new(policy);
    }

    pub fn taken(&self) -> Vec<Taken> {
        self.world().messaging.taken.clone()
    }

    /// The most that it took in any one second.
    pub fn peak_rate(&self) -> usize {
        let times: Vec<_> = self.world().messaging.taken.iter().map(|taken| taken.at).collect();
        let in_second_from = |(index, start): (usize, &Instant)| {
            times.partition_point(|at| *at < *start + Duration::from_secs(1)) - index
        };
        times.iter().enumerate().map(in_second_from).max().unwrap_or(0)
    }
}

pub(super) async fn post(
    world: Shared,
    path: web::Path<(String, String)>,
    body: web::Json<Value>,
    request: HttpRequest,
) -> HttpResponse {
    let (answer, latency) = {
        let mut locked = world.lock().unwrap();
        let admitted = locked.admit(&request).and_then(|()| (path.0 == NUMBER_ID).then_some(()).ok_or(33));
        let answer = admitted.and_then(|()| locked.messaging.take(&world, &path.1, &body));
        locked.messaging.calls.push(Call { request: body.0, error: answer.as_ref().err().copied() });
        (answer, locked.messaging.latency)
    };
    tokio::time::sleep(latency).await;
    respond(answer)
}

impl Messaging {
    fn take(&mut self, world: &Shared, route: &str, request: &Value) -> super::Answer {
        if request["messaging_product"] != "whatsapp" {
            return Err(100);
        }
        if request["status"] == "read" {
            self.read_receipts.push(request.clone());
            return Ok(json!({"success": true}));
        }
        if let Some(code) = self.closed_routes.get(route) {
            return Err(*code);
        }
        let callback_data = request["biz_opaque_callback_data"].as_str().unwrap_or_default();
        let person = self.recipient(request).filter(|_| callback_data.chars().count() <= 512).ok_or(100)?;
        self.keep_to_limits(&person).inspect_err(|_| self.throttled += 1)?;

        let (fate, key) = ((self.policy)(request), format!("sent {}", rand::random::<u64>()));
        if let Fate::Refused(code) = fate {
            return Err(code);
        }
        let wamid = person.wamid(&key);
        self.taken.push(Taken {
            request: request.clone(),
            route: route.into(),
            wamid: wamid.clone(),
            fate,
            at: Instant::now(),
        });
        let statuses = match fate {
            Fate::FailsLater(code) => {
                vec![person.status(&key, now(), "failed").with("errors", json!([error(code)]))]
            }
            Fate::Held => Vec::new(),
            _ => self.statuses.iter().map(|status| person.status(&key, now(), status)).collect(),
        };
        self.report(
            world,
            statuses
                .into_iter()
                .map(|status| to_group(status, request).with("biz_opaque_callback_data", callback_data))
                .collect(),
            fate,
        );
        match fate {
            Fate::TakenWithError(code) => Err(code),
            Fate::Held => {
                Ok(json!({"messages": [{"id": wamid, "message_status": "held_for_quality_assessment"}]}))
            }
            _ => Ok(
                json!({"contacts": [{"input": request["to"], "wa_id": person.phone, "user_id": person.user_id}], "messages": [{"id": wamid}]}),
            ),
        }
    }

    /// A number with no `+` gets the business's own country code, and so reaches a stranger.
    fn recipient(&self, request: &Value) -> Option<Person> {
        let Some(to) = request["to"].as_str() else { return request["recipient"].as_str().map(Person::user) };
        if request["recipient_type"] == "group" {
            return (!to.starts_with('+')).then(|| Person::user(to));
        }
        let digits = to.strip_prefix('+').map_or_else(|| format!("1{to}"), str::to_owned);
        Some(Person::phone(self.wa_ids.get(&digits).unwrap_or(&digits)))
    }

    fn keep_to_limits(&mut self, person: &Person) -> Result<(), i64> {
        let (now, oldest_counted) = (Instant::now(), self.taken.len().checked_sub(self.per_second));
        if oldest_counted.is_some_and(|index| now - self.taken[index].at < Duration::from_secs(1)) {
            return Err(130_429);
        }
        let free_at = self.pair_free_at.entry(person.wamid("")).or_insert(now);
        if *free_at > now + PAIR_REFILL * (PAIR_BURST - 1) {
            return Err(131_056);
        }
        *free_at = now.max(*free_at) + PAIR_REFILL;
        Ok(())
    }

    fn report(&mut self, world: &Shared, statuses: Vec<Item>, fate: Fate) {
        let (Some(gateway), world) = (self.gateway.clone(), world.clone()) else {
            return self.held_statuses.extend(statuses);
        };
        self.unreported += 1;
        actix_web::rt::spawn(async move {
            if matches!(fate, Fate::TakenWithError(_)) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            if gateway.send(&statuses).await.is_ok() {
                world.lock().unwrap().messaging.unreported -= 1;
            }
        });
    }
}

/// The status of a message to a group names the group, and no person.
fn to_group(status: Item, request: &Value) -> Item {
    if request["recipient_type"] != "group" {
        return status;
    }
    let status = status
        .without("recipient_user_id")
        .with("recipient_type", "group")
        .with("recipient_id", request["to"].clone());
    Item { contact: None, ..status }
}
