//! What every handler takes and gives.

use std::sync::Arc;

use actix_web::HttpResponse;
use actix_web::body::MessageBody;
use actix_web::http::header::ContentType;
use actix_web::web::Data;

use crate::node::Node;
use crate::problem::Outcome;

pub type Shared = Data<Arc<Node>>;
pub type Response = Outcome<HttpResponse>;

pub fn json_bytes(body: impl MessageBody + 'static) -> HttpResponse {
    HttpResponse::Ok().insert_header(ContentType::json()).body(body)
}
