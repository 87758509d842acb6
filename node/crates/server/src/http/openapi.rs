//! The one list of routes, from which both the server and its OpenAPI document are made.

use std::sync::LazyLock;

use actix_web::web::ServiceConfig;
use actix_web::{HttpResponse, get};
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::reply::json_bytes;
use super::{
    admin, backup, destination, erase, events, export, fleet, health, matches, osrm, page, phones, predict, roads,
    status, stream, streets, through, today, upload, vehicles, write, zones,
};
use crate::problem::Problem;

macro_rules! routes {
    ($($handler:path),* $(,)?) => {
        #[derive(OpenApi)]
        #[openapi(info(title = "wayahead"), paths($($handler),*), components(schemas(
            Problem, crate::query::MethodName, crate::query::PreferName, crate::query::Unit, crate::query::Listing, crate::sheet::Format,
            crate::export::Subject, crate::export::FileFormat
        )))]
        struct Document;

        pub fn routes(config: &mut ServiceConfig) {
            $(config.service($handler);)*
            config.service(page::index).service(page::asset);
        }
    };
}

// The first that fits serves, so the busiest and the most specific come first.
routes![
    health::healthz,
    predict::next,
    predict::next_posted,
    predict::batch,
    write::store_fixes,
    phones::osmand,
    phones::osmand_posted,
    phones::owntracks,
    vehicles::nearest,
    predict::route,
    predict::route_posted,
    predict::destination,
    predict::destination_posted,
    through::through,
    write::store_trips,
    upload::store_rows,
    write::settle,
    matches::match_points,
    osrm::route,
    osrm::serve,
    osrm::table,
    osrm::nearest,
    osrm::match_posted,
    osrm::route_posted,
    osrm::table_posted,
    roads::summary,
    roads::load,
    roads::packed,
    roads::lines,
    roads::nearest,
    roads::edge,
    streets::streets,
    today::traffic,
    today::list,
    today::close,
    today::open,
    vehicles::list,
    stream::stream,
    vehicles::one,
    vehicles::any_one,
    destination::set,
    destination::clear,
    events::list,
    export::track,
    export::any_track,
    export::speeds,
    export::table,
    fleet::report,
    fleet::forecast,
    fleet::listing,
    zones::list,
    zones::fetch,
    zones::load,
    zones::unload,
    zones::lookup,
    zones::lookup_many,
    status::status,
    admin::model,
    admin::counts,
    admin::checksum,
    admin::change_settings,
    admin::remove,
    erase::forget,
    backup::save,
    backup::put_back,
    health::readyz,
    health::metrics,
    page::settings,
    document,
];

pub static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let mut whole = json!(Document::openapi());
    whole["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    whole["security"] = json!([{"token": []}, {}]);
    let problem = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    let paths = whole["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|methods| methods.values_mut()) {
        operation["responses"]["default"] = json!({"description": "A problem", "content": problem});
        operation["operationId"] = format!(
            "{}_{}",
            operation["tags"][0].as_str().unwrap_or("api"),
            operation["operationId"].as_str().unwrap_or_default()
        )
        .into();
    }
    whole
});

/// Those of a route, as an Allow header lists them.
pub fn methods(pattern: &str) -> String {
    let methods = DOCUMENT["paths"][pattern].as_object().into_iter().flat_map(|methods| methods.keys());
    methods.map(|method| method.to_uppercase()).collect::<Vec<_>>().join(", ")
}

/// This document
#[utoipa::path(responses((status = 200, body = Object)))]
#[get("/openapi.json")]
pub async fn document() -> HttpResponse {
    json_bytes(DOCUMENT.to_string())
}
