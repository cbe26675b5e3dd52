//! Signing in and out.

use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, web};
use maud::html;
use serde::Deserialize;

use super::layout;
use crate::web::State;

#[derive(Deserialize)]
pub struct Login {
    token: String,
    #[serde(default)]
    next: String,
}

pub fn prompt(next: &str, was_refused: bool) -> HttpResponse {
    let body = html! {
        main.login {
            form.card method="post" action="/login" {
                h1 { (layout::brand()) }
                label for="token" { "Token" }
                input #token name="token" type="password" autocomplete="current-password" required autofocus aria-describedby="hint";
                input name="next" type="hidden" value=(next);
                @if was_refused { p #hint .bad role="alert" { "That is not the token." } }
                @else { p #hint .muted { "The value of " code { "BUSTIA_API_TOKEN" } "." } }
                button { "Sign in" }
            }
        }
    };
    let mut response = layout::document(StatusCode::UNAUTHORIZED, "Sign in", &body);
    response.headers_mut().insert(header::WWW_AUTHENTICATE, header::HeaderValue::from_static("Bearer"));
    response
}

pub async fn submit(state: web::Data<State>, request: HttpRequest, login: web::Form<Login>) -> HttpResponse {
    if !state.token.matches(login.token.trim()) {
        return prompt(&login.next, true);
    }
    let is_own_page = ["/lookup", "/raw", "/dead-letters"].iter().any(|page| login.next.starts_with(page));
    let next =
        if is_own_page && login.next.bytes().all(|byte| byte.is_ascii_graphic()) { &login.next } else { "/" };
    HttpResponse::SeeOther()
        .insert_header((header::LOCATION, next))
        .cookie(state.token.session_cookie(&request))
        .finish()
}

pub async fn leave(state: web::Data<State>, request: HttpRequest) -> HttpResponse {
    let mut cookie = state.token.session_cookie(&request);
    cookie.make_removal();
    HttpResponse::SeeOther().insert_header((header::LOCATION, "/")).cookie(cookie).finish()
}
