//! Fleet reports, listings and past moves of this node's vehicles.

use std::sync::Arc;

use cluster::{Fallible, Holding, NamedZones, events};
use fleet::{Horizon, Limits, Moves, Report, Reporter, Rollup};
use protocol::{Partition, PartitionSet, Span, Time, VehicleId, key_hash, mix};
use rayon::prelude::*;
use serde_bytes::ByteBuf;

use super::errand::usual_metres;
use super::sheets::{FleetQuery, Listing, Surroundings, listing_part};
use crate::node::Node;

fn vehicles(node: &Node, query: &FleetQuery, partitions: PartitionSet) -> Fallible<Vec<Holding>> {
    node.check_covers(node.replica.synced(), partitions)?;
    let catalog = node.replica.catalog();
    Ok(catalog
        .holdings(partitions)
        .filter(|holding| holding.fixes > 0 && query.wants(&holding.vehicle))
        .cloned()
        .collect())
}

fn rollup(node: &Node, query: &FleetQuery, holding: &Holding, zones: Option<&NamedZones>) -> Fallible<Arc<Rollup>> {
    if Rollup::serves(&query.period) && query.limits == Limits::default() {
        return node.rollups.of(&node.replica, holding, zones);
    }
    let fixes = node.replica.fixes(&holding.vehicle, Span::ALWAYS)?;
    Ok(Rollup::new(&fixes, &query.period, &query.limits, zones.map(|zones| &zones.index)).into())
}

pub(super) fn report(node: &Node, query: &FleetQuery, partitions: PartitionSet) -> Fallible<Report> {
    let timezone = query.timezone()?;
    let zones = query.zones.as_ref().map(|name| node.zones(name)).transpose()?;
    let sum = |holdings: &[Holding]| -> Fallible<Report> {
        let mut reporter = Reporter::new(query.by, &timezone, &query.period);
        for holding in holdings {
            reporter.add(&holding.vehicle, &*rollup(node, query, holding, zones.as_deref())?);
        }
        Ok(reporter.finish(zones.as_ref().map(|zones| &zones.set)))
    };
    let holdings = vehicles(node, query, partitions)?;
    let parts = holdings.par_chunks(holdings.len() / node.settings.threads + 1).map(sum);
    let report = parts.try_reduce(Report::default, |a, b| Ok(a.merged(b)));
    // The partitions may have been handed off meanwhile.
    node.check_covers(node.replica.synced(), partitions).and(report)
}

/// Of a larger fleet, or of one that reports more often, only some days of each vehicle are read.
const FIXES_A_DAY: u64 = 1_500_000;

pub(super) fn moves(node: &Node, horizon: &Horizon, zones: &str, partitions: PartitionSet) -> Fallible<Moves> {
    node.check_covers(node.replica.synced(), partitions)?;
    let zones = node.zones(zones)?;
    let catalog = node.replica.catalog();
    let holdings: Vec<&Holding> = catalog.holdings(partitions).filter(|holding| holding.fixes > 0).collect();
    let add = |mut moves: Moves, Holding { vehicle, .. }: &Holding| {
        for window in horizon.windows() {
            let [first, last] = horizon.needs(&window).map(Time);
            let stride = 1 + catalog.fixes_on(vehicle, last.day()) * horizon.fleet / FIXES_A_DAY;
            if mix(key_hash(vehicle.as_bytes()) ^ last.day().0 as u64).is_multiple_of(stride) {
                moves.add(&node.replica.fixes(vehicle, Span { first, last })?, &window, horizon, &zones.index);
            }
        }
        Ok(moves)
    };
    let parts = holdings.into_par_iter().with_min_len(64).try_fold(Moves::default, add);
    let moves = parts.try_reduce(Moves::default, |a, b| Ok(a.merged(b)));
    node.check_covers(node.replica.synced(), partitions).and(moves)
}

pub(super) fn stored_vehicles(node: &Node, partitions: PartitionSet) -> Fallible<Vec<VehicleId>> {
    let vehicles = node.replica.catalog().holdings(partitions).map(|holding| holding.vehicle.clone()).collect();
    node.check_covers(node.replica.synced(), partitions).map(|()| vehicles)
}

pub(super) fn listing(node: &Node, listing: Listing, query: &FleetQuery, vehicle: &VehicleId) -> Fallible<ByteBuf> {
    let partition = PartitionSet::from_iter([Partition::of(vehicle)]);
    node.check_covers(node.replica.synced(), partition)?;
    let mut fixes = node.replica.fixes(vehicle, Span::ALWAYS)?;
    if listing == Listing::Visits {
        let doubted = events::doubted(&node.replica, vehicle)?;
        fixes.retain(|fix| !doubted.contains(&Time(fix.time)));
    }
    let zones = query.zones.as_ref().map(|name| node.zones(name)).transpose()?;
    let usual = |from, to| usual_metres(node, from, to);
    let surroundings = Surroundings {
        zones: zones.as_ref().map(|zones| (&zones.set, &zones.index)),
        usual_metres: if query.has_usual_distance { Some(&usual) } else { None },
    };
    let rows = listing_part(listing, query, surroundings, vehicle, &fixes)?;
    node.check_covers(node.replica.synced(), partition).map(|()| rows.into())
}
