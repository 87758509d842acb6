//! OSRM's services. A failure to match or to route is in OSRM's form. A token may stand in the place of the profile.

use actix_web::body::BoxBody;
use actix_web::dev::ServiceResponse;
use actix_web::web::Path;
use actix_web::{HttpRequest, HttpResponse, get, post};

use serde_json::json;

use super::access::{Can, PREDICT};
use super::body::Body;
use super::caller;
use super::reply::{Response, Shared, json_bytes};
use crate::osrm::{Failure, Request, Service};
use crate::problem::Problem;
use crate::query;

type InUrl = Path<(String, String)>;

const PREFIXES: [&str; 4] = ["/match/", "/route/", "/table/", "/nearest/"];

/// Gives a problem of one of these services a `message` too, which OSRM's clients read without looking.
pub fn with_message(response: ServiceResponse) -> ServiceResponse {
    let Some(problem) = response.response().error().and_then(|error| error.as_error::<Problem>()) else {
        return response;
    };
    if !PREFIXES.iter().any(|prefix| response.request().path().starts_with(prefix)) {
        return response;
    }
    let mut document = json!(problem);
    document["message"] = problem.detail.clone().into();
    response.map_body(|_, _| BoxBody::new(document.to_string()))
}

async fn respond(node: Shared, http: &HttpRequest, request: Result<Request, Failure>) -> Response {
    let answer = match request {
        Ok(request) => tokio::select! {
            answer = query::osrm(&node, request) => answer?,
            () = caller::gone(http) => return Err(Problem::malformed("the client closed its connection")),
        },
        Err(failure) => Err(failure),
    };
    Ok(answer.map_or_else(|failure| HttpResponse::BadRequest().json(failure), json_bytes))
}

async fn from_url(service: Service, node: Shared, path: InUrl, request: HttpRequest) -> Response {
    respond(node, &request, Ok(Request::from_url(service, path.into_inner().1, request.query_string()))).await
}

async fn from_body(service: Service, node: Shared, http: HttpRequest, body: Body) -> Response {
    let request = node.compute(move |_| Ok(Request::from_json(service, &body.bytes))).await?;
    respond(node, &http, request.map_err(|cause| Failure::new("InvalidQuery", cause))).await
}

/// OSRM's match service
#[utoipa::path(responses((status = 200, body = Object), (status = 400, body = Object)))]
#[get("/match/v1/{profile}/{coordinates}")]
pub async fn serve(_: Can<PREDICT>, node: Shared, path: Path<(String, String)>, request: HttpRequest) -> Response {
    from_url(Service::Match, node, path, request).await
}

/// OSRM's route service, with learned routes and times. The option `at` is the time of departure
#[utoipa::path(responses((status = 200, body = Object), (status = 400, body = Object)))]
#[get("/route/v1/{profile}/{coordinates}")]
pub async fn route(_: Can<PREDICT>, node: Shared, path: Path<(String, String)>, request: HttpRequest) -> Response {
    from_url(Service::Route, node, path, request).await
}

/// OSRM's table service, with learned routes and times. The option `at` is the time of departure
#[utoipa::path(responses((status = 200, body = Object), (status = 400, body = Object)))]
#[get("/table/v1/{profile}/{coordinates}")]
pub async fn table(_: Can<PREDICT>, node: Shared, path: Path<(String, String)>, request: HttpRequest) -> Response {
    from_url(Service::Table, node, path, request).await
}

/// OSRM's nearest service
#[utoipa::path(responses((status = 200, body = Object), (status = 400, body = Object)))]
#[get("/nearest/v1/{profile}/{coordinates}")]
pub async fn nearest(_: Can<PREDICT>, node: Shared, path: Path<(String, String)>, request: HttpRequest) -> Response {
    from_url(Service::Nearest, node, path, request).await
}

/// OSRM's match service, for a trace that is too long for a URL
#[utoipa::path(params(("profile" = String, Path)), request_body = Object, responses((status = 200, body = Object), (status = 400, body = Object)))]
#[post("/match/v1/{profile}")]
pub async fn match_posted(_: Can<PREDICT>, node: Shared, http: HttpRequest, body: Body) -> Response {
    from_body(Service::Match, node, http, body).await
}

/// OSRM's route service, with the coordinates and the options as JSON
#[utoipa::path(params(("profile" = String, Path)), request_body = Object, responses((status = 200, body = Object), (status = 400, body = Object)))]
#[post("/route/v1/{profile}")]
pub async fn route_posted(_: Can<PREDICT>, node: Shared, http: HttpRequest, body: Body) -> Response {
    from_body(Service::Route, node, http, body).await
}

/// OSRM's table service, with the coordinates and the options as JSON
#[utoipa::path(params(("profile" = String, Path)), request_body = Object, responses((status = 200, body = Object), (status = 400, body = Object)))]
#[post("/table/v1/{profile}")]
pub async fn table_posted(_: Can<PREDICT>, node: Shared, http: HttpRequest, body: Body) -> Response {
    from_body(Service::Table, node, http, body).await
}
