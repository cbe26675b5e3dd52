//! Signing in and out.

use std::time::Duration;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, web};
use maud::html;
use serde::Deserialize;

use super::layout;
use crate::access::Access;
use crate::access::{KeyHolder, session};
use crate::web::problem::Problem;
use crate::web::scope::Scope;

/// A failed attempt keeps its turn this long.
const PENALTY: Duration = Duration::from_secs(1);
const LONGEST_QUEUE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
pub struct Login {
    token: String,
    #[serde(default)]
    next: String,
}

pub fn prompt(next: &str, refusal: Option<&str>) -> HttpResponse {
    let body = html! {
        main.login {
            form.card method="post" action="/login" {
                h1 { (layout::brand()) }
                label for="token" { "Token" }
                input #token name="token" type="password" autocomplete="current-password" required autofocus aria-describedby="hint";
                input name="next" type="hidden" value=(next);
                @if let Some(refusal) = refusal { p #hint .bad role="alert" { (refusal) } }
                @else { p #hint .muted { "The value of " code { "BUSTIA_API_TOKEN" } ", or a token with the scope " code { "console" } "." } }
                button { "Sign in" }
            }
        }
    };
    let mut response = layout::document(StatusCode::UNAUTHORIZED, "Sign in", &body);
    response.headers_mut().insert(header::WWW_AUTHENTICATE, header::HeaderValue::from_static("Bearer"));
    response
}

pub async fn submit(
    access: web::Data<Access>,
    request: HttpRequest,
    login: web::Form<Login>,
) -> HttpResponse {
    let Ok(_turn) = tokio::time::timeout(LONGEST_QUEUE, access.login_turn.lock()).await else {
        let mut busy = prompt(&login.next, Some("Too many attempts have failed. Try again in a moment."));
        *busy.status_mut() = StatusCode::TOO_MANY_REQUESTS;
        return busy;
    };
    let holder = match admit(&access, login.token.trim()).await {
        Ok(holder) => holder,
        Err(refusal) => {
            tokio::time::sleep(PENALTY).await;
            return prompt(&login.next, Some(refusal));
        }
    };
    let is_own_page =
        ["/lookup", "/raw", "/notices", "/dead-letters"].iter().any(|page| login.next.starts_with(page));
    let next =
        if is_own_page && login.next.bytes().all(|byte| byte.is_ascii_graphic()) { &login.next } else { "/" };
    HttpResponse::SeeOther()
        .insert_header((header::LOCATION, next))
        .cookie(session::cookie(&access.token.current(), holder, &request))
        .finish()
}

async fn admit(access: &Access, token: &str) -> Result<KeyHolder, &'static str> {
    const WRONG: &str = "That is not the token.";
    let holder = KeyHolder::of(access, token).ok_or(WRONG)?;
    match holder.check(access, &[Scope::Console]).await {
        Ok(_) => Ok(holder),
        Err(Problem::Unauthorized) => Err(WRONG),
        Err(Problem::Forbidden(_)) => Err("That token lacks the scope console."),
        Err(_) => Err("The database is unavailable, so only BUSTIA_API_TOKEN can sign in."),
    }
}

pub async fn leave(access: web::Data<Access>, request: HttpRequest) -> HttpResponse {
    if let Some(session) = session::Session::of(&access, &request) {
        session.end(&access).await;
    }
    let mut cookie = session::cookie(&access.token.current(), KeyHolder::Main, &request);
    cookie.make_removal();
    HttpResponse::SeeOther().insert_header((header::LOCATION, "/")).cookie(cookie).finish()
}
