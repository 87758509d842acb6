//! Erasing vehicles.

use actix_web::{HttpResponse, post};
use cluster::erase::{self, Erased, Forget};
use protocol::Time;
use serde::{Deserialize, Deserializer, Serialize};
use traces::time::{self, Clock};
use utoipa::ToSchema;

use super::access::{ADMIN, Can};
use super::body::Body;
use super::reply::{Response, Shared};
use crate::lenient::{Capped, Id, Scalar};
use crate::problem::Problem;

const MAX_VEHICLES: usize = 10_000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Request {
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    vehicles: Capped<Id, MAX_VEHICLES>,
    /// Erases only what has an earlier time: RFC 3339, or seconds or milliseconds since 1970.
    #[serde(default, deserialize_with = "even_if_null")]
    #[schema(value_type = Value)]
    before: Option<Scalar>,
    /// Erases nothing, and says how much would go.
    #[serde(default)]
    dry_run: bool,
}

/// A null cut-off is more likely a script's mistake than a wish to erase everything, so it is kept and refused.
fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Scalar>, D::Error> {
    Scalar::deserialize(deserializer).map(Some)
}

/// What went, or with `dry_run` would go.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Erasure {
    /// The last instant that is erased; null where none is.
    pub until: Option<String>,
    /// Those that lose something.
    pub vehicles: u64,
    pub trips: u64,
    #[serde(default)]
    pub fixes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl From<Erased> for Erasure {
    fn from(Erased { before, amount, warning }: Erased) -> Self {
        Self {
            until: time::format(before.0 - 1),
            vehicles: amount.vehicles,
            trips: amount.trips,
            fixes: amount.fixes,
            warning: warning.map(|warning| warning.to_string()),
        }
    }
}

/// Erases vehicles' fixes, trips and counts on every node
#[utoipa::path(request_body = Request, responses((status = 200, body = Erasure)))]
#[post("/v1/forget")]
pub async fn forget(_: Can<ADMIN>, node: Shared, body: Body) -> Response {
    let Request { vehicles, before, dry_run } = body.json()?;
    let mut vehicles = vehicles.vehicles()?;
    vehicles.sort();
    vehicles.dedup();
    vehicles.iter().try_for_each(|vehicle| traces::check_vehicle(vehicle)).map_err(Problem::invalid)?;
    let before = before.map(|before| Clock::default().parse_json(&before.0));
    let before = before.transpose().map_err(|cause| Problem::invalid(format!("before: {cause}")))?;
    let request = Forget { vehicles, before: before.map(Time), is_dry_run: dry_run };
    let erased = node.blocking(move |node| Ok(erase::forget(&node.replica, &request)?)).await?;
    node.live.drop_erased().await;
    Ok(HttpResponse::Ok().json(Erasure::from(erased)))
}
