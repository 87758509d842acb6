//! Fixes and trips coming in packed, from `wayahead ingest`.

use std::collections::BTreeMap;

use actix_web::web::Query;
use actix_web::{HttpResponse, post};
use cluster::{fix_rows, trip_row, vehicle_of_trip};
use protocol::upload::{UploadKind, UploadRow};
use protocol::{Origin, Row, Time, VehicleId, decode};
use serde::{Deserialize, Serialize};
use traces::{GivenTrip, chunk};
use utoipa::IntoParams;

use super::access::{Can, WRITE};
use super::body::Body;
use super::reply::{Response, Shared};
use crate::intake::Gate;
use crate::node::Node;
use crate::problem::{Outcome, Problem};

#[derive(Deserialize, IntoParams)]
struct Detail {
    /// Answer with the number that was accepted, and with those dropped by cause and then by vehicle.
    causes: Option<bool>,
}

/// Of fixes and trips together.
#[derive(Default, Serialize, Deserialize)]
pub struct Uploaded {
    pub accepted: u64,
    pub dropped: BTreeMap<String, BTreeMap<VehicleId, u64>>,
}

impl Uploaded {
    /// Says whether the item is taken.
    fn note(&mut self, node: &Node, vehicle: &VehicleId, verdict: Result<(), &'static str>) -> bool {
        match verdict {
            Ok(()) => self.accepted += 1,
            Err(cause) => {
                node.rejections.count(cause, 1);
                *self.dropped.entry(cause.into()).or_default().entry(vehicle.clone()).or_default() += 1;
            }
        }
        verdict.is_ok()
    }

    fn by_vehicle(self) -> BTreeMap<VehicleId, u64> {
        let mut dropped = BTreeMap::new();
        for (vehicle, count) in self.dropped.into_values().flatten() {
            *dropped.entry(vehicle).or_default() += count;
        }
        dropped
    }
}

fn read(node: &Node, posted: Vec<UploadRow>) -> Outcome<(Vec<Row>, Uploaded)> {
    let gate = Gate::new(&node.replica);
    let mut uploaded = Uploaded::default();
    let mut rows = Vec::new();
    for UploadRow { key, value } in posted {
        let vehicle = &key.vehicle;
        let malformed = || Problem::invalid(format!("a malformed row of vehicle {:?}", &**vehicle));
        match key.kind {
            UploadKind::Batch => return Err(Problem::invalid("only nodes write batches")),
            UploadKind::Fixes => {
                let mut fixes = Vec::new();
                chunk::decode(&value, &mut fixes).and(traces::check_vehicle(vehicle).ok()).ok_or_else(malformed)?;
                fixes.sort();
                fixes.retain(|fix| uploaded.note(node, vehicle, gate.admit(vehicle, Time(fix.time))));
                rows.extend(fix_rows(vehicle, &fixes));
            }
            UploadKind::Trip => {
                let trip: GivenTrip = decode(&value).map_err(|_| malformed())?;
                if trip.check().is_err() || vehicle_of_trip(&trip) != *vehicle {
                    return Err(malformed());
                }
                if uploaded.note(node, vehicle, gate.admit(vehicle, trip.start.map_or(Time::UNTIMED, Time))) {
                    rows.push(trip_row(&trip));
                }
            }
        }
    }
    Ok((rows, uploaded))
}

/// Stores rows that `wayahead ingest` has packed
///
/// The answer counts, for each vehicle, the fixes and trips that were dropped: as erased, or as lying in the future.
#[utoipa::path(params(Detail), request_body(content = String, content_type = "application/octet-stream"), responses((status = 200, body = Object)))]
#[post("/v1/ingest")]
pub async fn store_rows(_: Can<WRITE>, node: Shared, detail: Query<Detail>, body: Body) -> Response {
    let uploaded = node.blocking(move |node| {
        let (rows, uploaded) = read(node, decode(&body.bytes)?)?;
        cluster::write(&node.replica, &rows, Origin::File)?;
        Ok(uploaded)
    });
    let uploaded = uploaded.await?;
    let mut response = HttpResponse::Ok();
    Ok(if detail.causes == Some(true) { response.json(uploaded) } else { response.json(uploaded.by_vehicle()) })
}
