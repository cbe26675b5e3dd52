//! Lets a request through if its bearer token, or the cookie that the login form sets, has the scope of its route.

use std::time::Duration;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{Method, header};
use actix_web::middleware::Next;
use actix_web::{ResponseError, web};

use crate::access::{Access, KeyHolder, session};
use crate::console;
use crate::web::problem::Problem;
use crate::web::scope::Scope;
use actix_web::HttpMessage;

const WRONG_TOKEN_DELAY: Duration = Duration::from_millis(250);

pub async fn admit(
    access: web::Data<Access>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    // Decoded as the router will see it, so that no other spelling of a path needs a lesser scope.
    let path = request.match_info().as_str();
    let wanted = scopes_for(request.method(), path);
    let is_overview_by_session = path == "/" && !request.headers().contains_key(header::AUTHORIZATION);
    let admitted = match holder_of(&access, &request).await {
        _ if console::PUBLIC_PATHS.contains(&path) => Ok(()),
        Some(holder) => {
            holder.check(&access, wanted).await.map(|name| drop(request.extensions_mut().insert(name)))
        }
        None => Err(Problem::Unauthorized),
    };
    let refusal = match admitted {
        Ok(()) => return Ok(next.call(request).await?.map_into_boxed_body()),
        // Only the database knows whether a named token still stands. The overview is what says that it is down, and it
        // shows nothing about a person.
        Err(Problem::Unavailable) if is_overview_by_session => {
            return Ok(next.call(request).await?.map_into_boxed_body());
        }
        Err(Problem::Unauthorized) if request.method() == Method::GET && wanted == [Scope::Console] => {
            console::login::prompt(&request.uri().to_string(), None)
        }
        Err(problem) => actix_web::HttpResponse::from_error(problem),
    };
    if refusal.status() == Problem::Unauthorized.status_code()
        && request.headers().contains_key(header::AUTHORIZATION)
    {
        tokio::time::sleep(WRONG_TOKEN_DELAY).await;
    }
    Ok(request.into_response(refusal))
}

async fn holder_of(access: &Access, request: &ServiceRequest) -> Option<KeyHolder> {
    if let Some(header) = request.headers().get(header::AUTHORIZATION) {
        let (_, token) = header
            .to_str()
            .ok()?
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
        return KeyHolder::of(access, token);
    }
    // A cookie only ever reads, so a forged request from another page can change nothing.
    let session =
        session::Session::of(access, request.request()).filter(|_| request.method() == Method::GET)?;
    (!session.has_ended(access).await).then_some(session.holder)
}

fn scopes_for(method: &Method, path: &str) -> &'static [Scope] {
    match *method {
        _ if path == "/openapi.json" => &[],
        _ if !path.starts_with("/v1") => &[Scope::Console],
        // The console links to files.
        Method::GET if path.ends_with("/media") => &[Scope::Read, Scope::Console],
        Method::GET if path.starts_with("/v1/sends") => &[Scope::Read, Scope::Send],
        Method::GET => &[Scope::Read],
        _ if path.starts_with("/v1/sends") || path == "/v1/media" || path.ends_with("/read") => {
            &[Scope::Send]
        }
        Method::DELETE if path.starts_with("/v1/messages/") => &[Scope::Erase],
        _ if path.ends_with("/erase") => &[Scope::Erase],
        _ => &[Scope::Write],
    }
}
