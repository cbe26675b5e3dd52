//! Who may make a request: by a bearer token, or by the session cookie that the login form sets.

pub mod command;
pub mod main_token;
pub mod session;
mod sessions;
mod tokens;

use std::time::Duration;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{Method, header};
use actix_web::middleware::Next;
use actix_web::{ResponseError, web};
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;

use self::tokens::Hash;
use crate::console;
use crate::web::State;
use crate::web::problem::Problem;
use crate::web::scope::Scope;

/// Lets a secret scanner know one, and spares the database a look-up for anything else.
pub const NAMED_TOKEN_PREFIX: &str = "bustia_";
const WRONG_TOKEN_DELAY: Duration = Duration::from_millis(250);

/// Whose token it is.
#[derive(Clone, Copy)]
pub enum Holder {
    Main,
    Named(Hash),
}

impl Holder {
    /// Hashes are compared, so that not even the length shows in the timing.
    pub fn of(state: &State, token: &str) -> Option<Self> {
        let (given, main) = (tokens::hash_of(token), tokens::hash_of(state.token.current().expose_secret()));
        if given.ct_eq(&main).into() {
            Some(Self::Main)
        } else {
            token.starts_with(NAMED_TOKEN_PREFIX).then_some(Self::Named(given))
        }
    }

    /// Any one of `wanted` will do, and any token if there are none.
    pub async fn check(self, state: &State, wanted: &[Scope]) -> Result<(), Problem> {
        let Self::Named(hash) = self else { return Ok(()) };
        let granted =
            tokens::scopes_of(&*state.database.pooled().await?, &hash).await?.ok_or(Problem::Unauthorized)?;
        let is_granted = |scope: &Scope| granted.iter().any(|name| name == scope.name());
        match wanted.first() {
            Some(scope) if !wanted.iter().any(is_granted) => Err(Problem::Forbidden(*scope)),
            _ => Ok(()),
        }
    }
}

pub async fn guard(
    state: web::Data<State>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    // Decoded as the router will see it, so that no other spelling of a path needs a lesser scope.
    let path = request.match_info().as_str();
    let wanted = scopes_for(request.method(), path);
    let admitted = match holder_of(&state, &request).await {
        _ if console::PUBLIC_PATHS.contains(&path) => Ok(()),
        Some(holder) => holder.check(&state, wanted).await,
        None => Err(Problem::Unauthorized),
    };
    let refusal = match admitted {
        Ok(()) => return Ok(next.call(request).await?.map_into_boxed_body()),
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

async fn holder_of(state: &State, request: &ServiceRequest) -> Option<Holder> {
    if let Some(header) = request.headers().get(header::AUTHORIZATION) {
        let (_, token) = header
            .to_str()
            .ok()?
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
        return Holder::of(state, token);
    }
    // A cookie only ever reads, so a forged request from another page can change nothing.
    let session =
        session::Session::of(state, request.request()).filter(|_| request.method() == Method::GET)?;
    (!session.has_ended(state).await).then_some(session.holder)
}

fn scopes_for(method: &Method, path: &str) -> &'static [Scope] {
    match *method {
        _ if path == "/openapi.json" => &[],
        _ if !path.starts_with("/v1") => &[Scope::Console],
        // The console links to files.
        Method::GET if path.ends_with("/media") => &[Scope::Read, Scope::Console],
        Method::GET if path.starts_with("/v1/sends/") => &[Scope::Read, Scope::Send],
        Method::GET => &[Scope::Read],
        _ if path.starts_with("/v1/sends") || path.ends_with("/read") => &[Scope::Send],
        _ if path.ends_with("/erase") => &[Scope::Erase],
        _ => &[Scope::Write],
    }
}
