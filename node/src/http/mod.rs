//! The HTTP interface. Every node serves all of it.

mod access;
mod admin;
mod body;
mod fleet;
mod health;
mod matches;
mod openapi;
mod osrm;
mod page;
mod phones;
mod predict;
mod roads;
mod status;
mod vehicles;
mod write;
mod zones;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use actix_cors::Cors;
use actix_web::dev::Server;
use actix_web::middleware::Condition;
use actix_web::web::{self, Data};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use anyhow::{Result, anyhow};

pub use self::fleet::FleetParameters;
pub use self::matches::MatchedPiece;
pub use self::status::{NodeStatus, Status};
pub use self::write::{Receipt, Settled};
use crate::node::Node;
use crate::problem::{Outcome, Problem};

const CONNECTIONS_PER_THREAD: usize = 2048;
/// How long requests in hand may take once the node is told to stop.
const DRAIN_SECONDS: u64 = 10;

type Shared = Data<Arc<Node>>;
type Response = Outcome<HttpResponse>;

fn json_bytes(body: impl actix_web::body::MessageBody + 'static) -> HttpResponse {
    HttpResponse::Ok().insert_header(actix_web::http::header::ContentType::json()).body(body)
}

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|cause| {
        anyhow!("cannot serve HTTP on {address}: {cause}; stop what uses the port, or pass another --http")
    })
}

pub fn serve(node: Arc<Node>, listener: TcpListener) -> Result<Server> {
    let (threads, budget, counters) =
        (node.settings.threads, Data::new(body::Budget::default()), Data::new(health::Traffic::default()));
    let streams = Data::new(vehicles::Streams::default());
    let app = move || {
        let origins = &node.settings.cors_origins;
        let cors = origins.iter().fold(Cors::default(), |cors, origin| cors.allowed_origin(origin));
        let counting = counters.clone();
        App::new()
            .wrap(Condition::new(!origins.is_empty(), cors.allow_any_method().allow_any_header().max_age(3600)))
            .wrap_fn(move |request, service| {
                health::counted(actix_web::dev::Service::call(service, request), counting.clone())
            })
            .app_data(Data::new(node.clone()))
            .app_data(budget.clone())
            .app_data(counters.clone())
            .app_data(streams.clone())
            .app_data(web::QueryConfig::default().error_handler(|cause, _| Problem::malformed(cause).into()))
            .app_data(web::PathConfig::default().error_handler(|cause, _| Problem::not_found(cause).into()))
            .configure(openapi::routes)
            .default_service(web::to(no_route))
    };
    let server = HttpServer::new(app).workers(threads).max_connections(CONNECTIONS_PER_THREAD).tcp_nodelay(true);
    let server = server.keep_alive(Duration::from_secs(30)).disable_signals().shutdown_timeout(DRAIN_SECONDS);
    Ok(server.listen(listener)?.run())
}

async fn no_route(request: HttpRequest) -> HttpResponse {
    use actix_web::ResponseError;
    let methods = request.match_pattern().map(|pattern| openapi::methods(&pattern)).unwrap_or_default();
    if methods.is_empty() {
        return Problem::not_found("there is no such route; /openapi.json lists them").error_response();
    }
    let mut response = Problem::new(405, "method_not_allowed", format!("this route takes {methods}")).error_response();
    methods.parse().map(|allowed| response.headers_mut().insert(actix_web::http::header::ALLOW, allowed)).ok();
    response
}
