//! Sends fixes and trips to a node, packed, a few megabytes at a time.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use cluster::{fix_rows, vehicle_of_trip};
use protocol::upload::{UploadKey, UploadKind, UploadRow};
use protocol::{VehicleId, digest, encode};
use serde_json::json;
use traces::{Fix, GivenTrip};

use crate::remote::Client;
use server::http::{Settled, Uploaded};

const UPLOAD_BYTES: usize = 2 << 20;
const VEHICLES_PER_ACCOUNT: usize = 20_000;

pub struct Uploader<'a> {
    client: &'a Client,
    rows: Vec<UploadRow>,
    bytes: usize,
    pub vehicles: BTreeSet<VehicleId>,
    /// Of all that was sent so far.
    pub uploaded: Uploaded,
}

/// One row for each day of sorted `fixes`.
pub fn packed_fixes(vehicle: &VehicleId, fixes: &[Fix]) -> impl Iterator<Item = UploadRow> {
    fix_rows(vehicle, fixes).map(|row| {
        let key = UploadKey { vehicle: row.key.vehicle, kind: UploadKind::Fixes, time: 0, id: row.key.bucket.into() };
        UploadRow { key, value: row.value }
    })
}

pub fn packed_trip(trip: &GivenTrip) -> UploadRow {
    let value = encode(trip);
    let id = digest(&value).0 as i64;
    let key = UploadKey { vehicle: vehicle_of_trip(trip), kind: UploadKind::Trip, time: trip.start.unwrap_or(0), id };
    UploadRow { key, value }
}

impl<'a> Uploader<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, rows: Vec::new(), bytes: 0, vehicles: BTreeSet::new(), uploaded: Uploaded::default() }
    }

    pub fn push(&mut self, row: UploadRow) -> Result<()> {
        self.bytes += row.value.len() + row.key.vehicle.len() + 64;
        self.vehicles.insert(row.key.vehicle.clone());
        self.rows.push(row);
        if self.bytes > UPLOAD_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let rows = encode(&std::mem::take(&mut self.rows));
        self.bytes = 0;
        let sent = self.client.upload("POST", "/v1/ingest?causes=true", "application/octet-stream", &rows);
        let Uploaded { accepted, dropped } = sent.context("the ingest failed part-way, and is safe to repeat")?;
        self.uploaded.accepted += accepted;
        for (cause, vehicles) in dropped {
            let so_far = self.uploaded.dropped.entry(cause).or_default();
            for (vehicle, count) in vehicles {
                *so_far.entry(vehicle).or_default() += count;
            }
        }
        Ok(())
    }

    /// Returns once the model reflects all that was flushed.
    pub fn settle(&self) -> Result<Settled> {
        let mut sum = Settled::default();
        for some in Vec::from_iter(&self.vehicles).chunks(VEHICLES_PER_ACCOUNT) {
            let settled = self.client.patient().call("POST", "/v1/settle", &json!({"vehicles": some}));
            let settled: Settled = settled.context("the input is stored, but not yet learned")?;
            sum.trips += settled.trips;
            sum.driving_fixes += settled.driving_fixes;
            sum.matched_fixes += settled.matched_fixes;
        }
        Ok(sum)
    }
}
