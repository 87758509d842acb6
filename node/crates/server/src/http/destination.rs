//! Where a vehicle is to go.

use std::sync::Arc;

use actix_web::web::Path;
use actix_web::{HttpResponse, delete, put};
use cluster::{Assignment, Destination, Told};
use protocol::{Question, Time, VehicleId, decode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::access::{Can, WRITE};
use super::body::Body;
use super::reply::{Response, Shared};
use super::roads::Position;
use crate::clock::now;
use crate::intake::Gate;
use crate::lenient::Scalar;
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{ask_owner, check_on_map, parse_at};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WantedDestination {
    lat: f64,
    lon: f64,
    /// When it should be there: RFC 3339, or seconds or milliseconds since 1970.
    #[serde(default)]
    #[schema(value_type = Value)]
    due: Scalar,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ShownDestination {
    lat: f64,
    lon: f64,
    due: Option<String>,
    /// Whether each of these events has been told of it.
    late: bool,
    detour: bool,
    arrived: bool,
}

impl ShownDestination {
    pub fn of(assignment: &Assignment) -> Option<Self> {
        let Destination { place, due, .. } = assignment.destination?;
        let [lon, lat] = place.lon_lat();
        let Told { late, detour, arrived } = assignment.told;
        Some(Self { lat, lon, due: due.and_then(|due| traces::time::format(due.0)), late, detour, arrived })
    }
}

pub(super) async fn stored(node: &Arc<Node>, vehicle: &str) -> Outcome<Option<Assignment>> {
    Ok(decode(&ask_owner(node, vehicle, Question::Assignment(vehicle.into())).await?)?)
}

/// It outranks the one before, whatever the clocks of the nodes that took them.
async fn store(
    node: &Node,
    vehicle: &VehicleId,
    before: Option<Assignment>,
    destination: Option<Destination>,
) -> Outcome<Assignment> {
    let written = before.map_or(now(), |before| now().max(before.written.next()));
    Gate::new(&node.replica).admit(vehicle, written).map_err(Problem::invalid)?;
    let assignment = Assignment { written, destination, told: Told::default() };
    node.dispatch(vec![assignment.row(vehicle)]).await?;
    Ok(assignment)
}

/// A vehicle that is reporting sets out from its last fix, and any other from its next.
fn sets_out_at(node: &Node, vehicle: &str) -> Time {
    let staleness = node.live.staleness();
    match node.live.board().get(vehicle) {
        Some(seen) if staleness.is_stale(seen) => Time(seen.fix.time).next(),
        Some(seen) => Time(seen.fix.time),
        None => Time(0),
    }
}

/// Gives a vehicle a destination, in place of any other
///
/// Its card then has the route there, and the events `late`, `detour` and `arrived` are told of it. It is safe to repeat.
#[utoipa::path(request_body = WantedDestination, responses((status = 200, body = ShownDestination)))]
#[put("/v1/vehicles/{id}/destination")]
pub async fn set(_: Can<WRITE>, node: Shared, id: Path<String>, body: Body) -> Response {
    traces::check_vehicle(&id).map_err(Problem::invalid)?;
    let vehicle = VehicleId::from(id.as_str());
    let WantedDestination { lat, lon, due } = body.json()?;
    let place = Position { lat, lon }.point()?;
    let due = if due.0.is_null() { Ok(None) } else { parse_at(&node, &due.0).map(|due| Some(Time(due))) };
    let due = due.map_err(|cause| Problem::invalid(format!("due: {cause}")))?;
    node.compute(move |node| Ok(check_on_map(node, place, "the destination")?)).await?;
    node.live.await_whole().await?;
    let before = stored(&node, &vehicle).await?;
    let is_repeat = |before: &Assignment| {
        !before.told.arrived && before.destination.is_some_and(|same| same.place == place && same.due == due)
    };
    let assignment = match before.filter(is_repeat) {
        // The first try may have reached too few replicas.
        Some(same) => node.dispatch(vec![same.row(&vehicle)]).await.map(|_| same)?,
        None => {
            let destination = Destination { place, due, since: sets_out_at(&node, &vehicle) };
            store(&node, &vehicle, before, Some(destination)).await?
        }
    };
    Ok(HttpResponse::Ok().json(ShownDestination::of(&assignment)))
}

/// Takes it away. It is safe to repeat
#[utoipa::path(responses((status = 204)))]
#[delete("/v1/vehicles/{id}/destination")]
pub async fn clear(_: Can<WRITE>, node: Shared, id: Path<String>) -> Response {
    traces::check_vehicle(&id).map_err(Problem::invalid)?;
    let before = stored(&node, &id).await?;
    if before.is_some() || node.live.board().get(&id).is_some() {
        store(&node, &id.as_str().into(), before, None).await?;
    }
    Ok(HttpResponse::NoContent().finish())
}
