//! Fixes and trips as rows. `ingest` reads both back.

use std::sync::Arc;

use anyhow::Result;
use cluster::StoredTrip;
use roads::{EdgeIndex, Roads};

use super::pages::Selection;
use super::table::{Cell, Column, Kind, TableWriter, column};
use crate::node::Node;

pub const FIX_COLUMNS: [Column; 6] = [
    column("vehicle", Kind::Text),
    column("time", Kind::Time),
    column("lat", Kind::Number),
    column("lon", Kind::Number),
    column("occupied", Kind::Truth),
    column("geometry", Kind::Point),
];

pub const TRIP_COLUMNS: [Column; 10] = [
    column("vehicle", Kind::Text),
    column("id", Kind::Text),
    column("start", Kind::Time),
    column("end", Kind::Time),
    column("occupied", Kind::Truth),
    column("length", Kind::Number),
    column("edges", Kind::Texts),
    column("edge_seconds", Kind::Numbers),
    column("geometry", Kind::Line),
    column("trip", Kind::Text),
];

pub fn write_fixes(node: &Arc<Node>, selection: &Selection, table: &mut dyn TableWriter) -> Result<()> {
    selection.each_fix(node, |vehicle, fix| {
        let [lon, lat] = fix.at.lon_lat();
        table.row(&[
            Cell::Text(vehicle),
            Cell::time(fix.time),
            Cell::Number(lat),
            Cell::Number(lon),
            Cell::maybe(fix.occupied, Cell::Truth),
            Cell::Point([lon, lat]),
        ])
    })
}

/// Empty unless all of its edges are on the roads.
fn line(trip: &StoredTrip, roads: &Roads) -> Vec<[f64; 2]> {
    let edges: Option<Vec<EdgeIndex>> = trip.given.edges.iter().map(|id| roads.find(id)).collect();
    edges.map(|edges| roads.line(edges)).unwrap_or_default()
}

pub fn write_trips(node: &Arc<Node>, selection: &Selection, table: &mut dyn TableWriter) -> Result<()> {
    let roads = node.replica.maps().roads.clone();
    selection.each_trip(node, |trip| {
        let given = &trip.given;
        let seconds: Vec<f64> = given.tenths.iter().map(|&tenths| f64::from(tenths) / 10.0).collect();
        let line = roads.as_deref().map(|roads| line(&trip, roads)).unwrap_or_default();
        table.row(&[
            Cell::maybe(given.vehicle.as_deref(), Cell::Text),
            Cell::Text(&given.id),
            Cell::maybe(given.start, Cell::time),
            Cell::maybe(trip.end, Cell::time),
            Cell::maybe(given.occupied, Cell::Truth),
            Cell::maybe(trip.metres.map(f64::from), Cell::Number),
            Cell::Texts(&given.edges),
            Cell::list(&seconds, Cell::Numbers),
            Cell::list(&line, Cell::Line),
            Cell::Text(&trip.name),
        ])
    })
}
