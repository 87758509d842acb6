//! The web page, which is part of the binary. It holds no data, so it needs no token.

use actix_web::web::Path;
use actix_web::{HttpResponse, get};
use serde_json::json;

use super::access::{Can, PREDICT};
use super::reply::{Response, Shared};
use crate::problem::Problem;

/// Each file's name and content, as build.rs lists them.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/web.rs"));
/// Scripts come only from the node, so users' text cannot run even if it reached the page as markup.
const POLICY: &str = "default-src 'self'; img-src * data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'";

fn file(name: &str) -> Response {
    let (_, content) =
        FILES.iter().find(|(known, _)| *known == name).ok_or_else(|| Problem::not_found("there is no such file"))?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "text/javascript; charset=utf-8",
    };
    let mut response = HttpResponse::Ok();
    response.insert_header(("Content-Security-Policy", POLICY)).insert_header(("X-Content-Type-Options", "nosniff"));
    Ok(response.content_type(kind).body(*content))
}

#[get("/")]
pub async fn index() -> Response {
    file("index.html")
}

#[get("/web/{name}")]
pub async fn asset(name: Path<String>) -> Response {
    file(&name)
}

/// The settings of the web page
#[utoipa::path(responses((status = 200, body = Object)))]
#[get("/v1/page")]
pub async fn settings(_: Can<PREDICT>, node: Shared) -> HttpResponse {
    let timezone = node.replica.view().clocks.name();
    let now = traces::time::format(node.present());
    HttpResponse::Ok().json(json!({"tile_url": node.settings.tile_url, "timezone": timezone, "now": now}))
}
