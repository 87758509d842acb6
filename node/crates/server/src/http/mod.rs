//! The HTTP interface. Every node serves all of it.

mod access;
mod admin;
mod backup;
mod body;
mod caller;
mod destination;
mod download;
mod erase;
mod event_feed;
mod events;
mod export;
mod fleet;
mod health;
mod matches;
mod openapi;
mod osrm;
mod page;
mod phones;
mod predict;
mod reply;
mod roads;
mod status;
mod stream;
mod street_names;
mod streets;
mod through;
mod today;
mod traffic;
mod unknown;
mod upload;
mod vehicles;
mod write;
mod zones;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_cors::Cors;
use actix_web::dev::{Server, Service, ServiceResponse};
use actix_web::http::Method;
use actix_web::http::header::HeaderName;
use actix_web::middleware::Condition;
use actix_web::web::{self, Data};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use anyhow::{Result, anyhow};
use futures::TryFutureExt;

pub use self::erase::Erasure;
pub use self::export::{ExportParameters, SpeedParameters};
pub use self::fleet::FleetParameters;
pub use self::matches::MatchedPiece;
pub use self::status::{NodeStatus, Status};
use self::unknown::{Ignored, KnownParameters};
pub use self::upload::Uploaded;
pub use self::write::{Receipt, Settled};
use crate::node::Node;
use crate::problem::Problem;

/// A node serves at most so many connections, and fewer if that would leave less than so many files for its store and
/// its peers. So many more may wait to be accepted.
const MOST_CONNECTIONS: usize = 16_384;
const RESERVED_FILES: usize = 320;
const BACKLOG: i32 = 4096;
/// How long requests in hand may take once the node is told to stop.
const DRAIN_SECONDS: u64 = 10;

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).map_err(|cause| {
        anyhow!("cannot serve HTTP on {address}: {cause}; stop what uses the port, or pass another --http")
    })?;
    rustix::net::listen(&listener, BACKLOG)?;
    Ok(listener)
}

/// `open_files` is the process's limit.
pub fn serve(node: Arc<Node>, listener: TcpListener, open_files: usize) -> Result<Server> {
    let threads = node.settings.threads;
    let tls = node.credentials.tls()?;
    // Each thread has a few files of its own.
    let connections = open_files.saturating_sub(RESERVED_FILES + 8 * threads).min(MOST_CONNECTIONS);
    let budget = Data::new(body::Budget::default());
    let traffic = Data::new(traffic::Traffic::default());
    let streams = Data::new(stream::Streams::default());
    let parameters = Data::new(KnownParameters::new(&openapi::DOCUMENT));
    let app = move || {
        let origins = &node.settings.cors_origins;
        let cors = origins.iter().fold(Cors::default(), |cors, origin| cors.allowed_origin(origin));
        let counting = traffic.clone();
        App::new()
            .wrap_fn(|request, service| service.call(request).map_ok(osrm::with_message))
            .wrap(Condition::new(!origins.is_empty(), cors.allow_any_method().allow_any_header().max_age(3600)))
            .wrap_fn(move |request, service| {
                let start = Instant::now();
                let traffic = counting.clone();
                let response = service.call(request);
                async move {
                    let response = response.await?;
                    traffic.note(&response, start);
                    Ok(name_ignored_parameters(response))
                }
            })
            .app_data(Data::new(node.clone()))
            .app_data(budget.clone())
            .app_data(traffic.clone())
            .app_data(streams.clone())
            .app_data(parameters.clone())
            .app_data(web::QueryConfig::default().error_handler(|cause, _| Problem::malformed(cause).into()))
            .app_data(web::PathConfig::default().error_handler(|cause, _| Problem::not_found(cause).into()))
            .configure(openapi::routes)
            .default_service(web::to(no_route))
    };
    let server =
        HttpServer::new(app).workers(threads).max_connections((connections / threads).max(8)).tcp_nodelay(true);
    let server = server.keep_alive(Duration::from_secs(30)).disable_signals().shutdown_timeout(DRAIN_SECONDS);
    let server = server.on_connect(caller::note_socket);
    let server = match tls {
        Some(tls) => server.listen_rustls_0_23(listener, tls)?,
        None => server.listen(listener)?,
    };
    Ok(server.run())
}

/// Predictions name them in their answer, and phones send much that is of no use here.
fn name_ignored_parameters<B>(mut response: ServiceResponse<B>) -> ServiceResponse<B> {
    let request = response.request();
    let path = request.path();
    let is_query = request.method() == Method::GET && path.starts_with("/v1/") && path != "/v1/osmand";
    if is_query
        && !path.starts_with("/v1/predict")
        && let Some(Ok(names)) = Ignored::parameters(request).encoded().map(|names| names.parse())
    {
        response.headers_mut().insert(HeaderName::from_static("x-ignored"), names);
    }
    response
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
