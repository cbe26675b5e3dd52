//! Holds a decision's answer back until the journal has it, for the API and for commands alike.

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::Method;
use actix_web::middleware::Next;
use actix_web::web;

use crate::journal::{Journal, Unshipped};
use crate::web::State;
use crate::web::problem::Problem;

pub async fn around_request(
    state: web::Data<State>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let journal = &state.journal;
    if request.method() == Method::GET {
        let is_of_api = request.match_info().as_str().starts_with("/v1");
        let response = next.call(request).await?;
        // It may show a lead that was made a moment ago. If that cannot be shipped, reading still works.
        if is_of_api && response.status().is_success() {
            journal.ship().await.ok();
        }
        return Ok(response.map_into_boxed_body());
    }
    if !request.match_info().as_str().starts_with("/v1") {
        return Ok(next.call(request).await?.map_into_boxed_body());
    }

    let admitted = match journal.admit().await {
        Ok(admitted) => admitted,
        Err(error) => return Ok(request.error_response(Problem::from(error))),
    };
    let response = next.call(request).await?;
    if !response.status().is_success() {
        return Ok(response.map_into_boxed_body());
    }
    Ok(match journal.ship().await {
        // In between, a standby that lacks the decision may have taken over.
        Ok(shipped) if shipped.incarnation != admitted.incarnation => {
            response.error_response(Problem::Unavailable)
        }
        Ok(_) | Err(Unshipped::NatsDown(_)) => response.map_into_boxed_body(),
        Err(error) => response.error_response(Problem::from(error)),
    })
}

pub async fn after_command(journal: &Journal) -> anyhow::Result<()> {
    if !journal.state().await?.has_facts {
        return Ok(());
    }
    match journal.ship().await {
        Err(cause @ (Unshipped::NatsDown(_) | Unshipped::TurnedAway(_))) => {
            eprintln!("warning: the change is in the database, but not yet in the journal: {cause}");
            Ok(())
        }
        shipped => Ok(shipped.map(drop)?),
    }
}
