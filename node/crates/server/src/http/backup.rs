//! A cluster going out as one file, and coming back a part at a time.

use actix_web::{HttpResponse, get, post};
use cluster::{BackupWriter, backup, restore};
use protocol::{Refusal, decode};

use super::access::{ADMIN, Can};
use super::body::{Body, FILE};
use super::download::download;
use super::reply::{Response, Shared};

/// The file of `wayahead backup`
///
/// It has every write that was acknowledged before the request, or the connection is broken off.
#[utoipa::path(responses((status = 200, body = String, content_type = "application/octet-stream")))]
#[get("/v1/backup")]
pub async fn save(_: Can<ADMIN>, node: Shared) -> Response {
    download(&node, "application/octet-stream", |node, out| {
        let mut file = BackupWriter::new(out)?;
        let mut add = |part| file.add(&part).map_err(|cause| Refusal::Invalid(cause.to_string()));
        Ok(backup::each_part(&node.replica, &mut add)?)
    })
    .await
}

/// Takes one part of such a file, from `wayahead restore`
#[utoipa::path(request_body(content = String, content_type = "application/octet-stream"), responses((status = 200, body = Object)))]
#[post("/v1/restore")]
pub async fn put_back(_: Can<ADMIN>, node: Shared, body: Body<FILE>) -> Response {
    let restored = node.blocking(move |node| Ok(restore::take(&node.replica, decode(&body.bytes)?)?));
    Ok(HttpResponse::Ok().json(restored.await?))
}
