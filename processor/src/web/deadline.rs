//! Gives a request's body a time in which to arrive, so that a slow client cannot hold memory for ever.

use std::time::Duration;

use actix_web::body::MessageBody;
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::error::PayloadError;
use actix_web::middleware::Next;
use actix_web::{Error, HttpMessage};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

const DEADLINE: Duration = Duration::from_secs(10);
const FOR_A_FILE: Duration = Duration::from_secs(240);

pub async fn limit_body(
    mut request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    let deadline = Instant::now() + if request.path() == "/v1/media" { FOR_A_FILE } else { DEADLINE };
    let in_time = stream::unfold(request.take_payload(), move |mut body| async move {
        let chunk =
            timeout_at(deadline, body.next()).await.unwrap_or(Some(Err(PayloadError::Incomplete(None))));
        Some((chunk?, body))
    });
    request.set_payload(Payload::Stream { payload: in_time.fuse().boxed_local() });
    next.call(request).await
}
