//! Gives a person a page where a program would get JSON.

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::Next;

use super::layout;

pub async fn as_pages(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let names_html = |value: Option<&header::HeaderValue>| {
        value.and_then(|value| value.to_str().ok()).is_some_and(|text| text.contains("text/html"))
    };
    let is_api = request.path().starts_with("/v1") || request.path() == "/openapi.json";
    let wants_page = !is_api || names_html(request.headers().get(header::ACCEPT));

    let response = next.call(request).await?;
    let (status, is_page) = (response.status(), names_html(response.headers().get(header::CONTENT_TYPE)));
    if !wants_page || is_page || !(status.is_client_error() || status.is_server_error()) {
        return Ok(response.map_into_boxed_body());
    }
    let detail = match response.response().error() {
        _ if !is_api && response.request().match_pattern().is_none() && status == StatusCode::NOT_FOUND => {
            "there is no such page".into()
        }
        Some(error) => error.to_string(),
        None => "this request cannot be answered".into(),
    };
    let mut page = layout::error_page(status, &detail);
    if status.is_server_error() {
        page.headers_mut().insert(header::REFRESH, header::HeaderValue::from_static("5"));
    }
    Ok(response.into_response(page))
}
