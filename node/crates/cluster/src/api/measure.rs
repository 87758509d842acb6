//! How much an erasure would take.

use std::collections::BTreeMap;

use protocol::{Amount, Erasure, NodeId, Partition, PartitionSet, Request, RowKey, Time, VehicleId};

use crate::records::Fallible;
use crate::records::rows::{Content, real_vehicle};
use crate::runtime::call::call_all;
use crate::runtime::replica::Replica;
use crate::store::summary::RowSummary;

/// Of some vehicles, or with none of all.
pub(crate) fn of_cluster(replica: &Replica, erasure: &Erasure, vehicles: Option<&[VehicleId]>) -> Fallible<Amount> {
    let shares: Vec<(NodeId, PartitionSet, Option<Vec<VehicleId>>)> = match vehicles {
        None => replica.presence().leaders(&replica.view())?.into_iter().map(|(node, led)| (node, led, None)).collect(),
        Some(vehicles) => {
            let partitions = |some: &[VehicleId]| some.iter().map(|vehicle| Partition::of(vehicle)).collect();
            by_leader(replica, vehicles)?
                .into_iter()
                .map(|(node, some)| (node, partitions(&some), Some(some)))
                .collect()
        }
    };
    let requests = shares.into_iter().map(|(node, partitions, vehicles)| {
        (node, Request::Measure { erasure: erasure.clone(), partitions, vehicles })
    });
    let mut amount = Amount::default();
    for (_, reply) in call_all(replica, requests) {
        amount.add(&reply?);
    }
    Ok(amount)
}

pub(crate) fn by_leader(replica: &Replica, vehicles: &[VehicleId]) -> Fallible<BTreeMap<NodeId, Vec<VehicleId>>> {
    let mut shares = BTreeMap::<NodeId, Vec<VehicleId>>::new();
    for vehicle in vehicles {
        let partition = Partition::of(vehicle);
        let leader = replica.candidates(partition).into_iter().next().ok_or_else(|| replica.unserved(partition))?;
        shares.entry(leader).or_default().push(vehicle.clone());
    }
    Ok(shares)
}

pub(crate) fn of_node(
    replica: &Replica,
    erasure: &Erasure,
    partitions: PartitionSet,
    named: Option<&[VehicleId]>,
) -> Fallible<Amount> {
    if let Some(partition) = partitions.without(&replica.synced()).iter().next() {
        return Err(replica.unserved(partition));
    }
    let catalog = replica.catalog();
    let all = || catalog.holdings(partitions).map(|holding| holding.vehicle.clone()).collect();
    let mut amount = Amount::default();
    for vehicle in named.map_or_else(all, <[VehicleId]>::to_vec) {
        let mut loses_input = false;
        for (key, summary) in catalog.rows_of(&vehicle) {
            if key.kind.is_of_model() {
                loses_input |= add_row(replica, erasure, key, summary, &mut amount)?;
            }
        }
        amount.vehicles += u64::from(loses_input && real_vehicle(&vehicle).is_some());
        if named.is_none() {
            amount.days_left.clear();
        }
    }
    Ok(amount)
}

/// Says whether the row loses a fix or a given trip. It is read only where its summary cannot tell.
fn add_row(
    replica: &Replica,
    erasure: &Erasure,
    key: &RowKey,
    summary: &RowSummary,
    amount: &mut Amount,
) -> Fallible<bool> {
    let goes_whole = key.kind.is_by_day() && erasure.erases(summary.times.first) && erasure.erases(summary.times.last);
    if goes_whole {
        amount.trips += summary.batch.map_or(0, |batch| batch.account.trips);
        amount.fixes += summary.items;
        if summary.batch.is_none() {
            amount.latest = amount.latest.max(summary.times.last);
        }
        return Ok(summary.items > 0);
    }
    let keeps_later_input = summary.batch.is_none() && summary.times.last >= erasure.before;
    if !summary.may_lose_to(erasure) && (key.kind.is_by_day() || !keeps_later_input) {
        amount.days_left.extend(key.day().filter(|_| keeps_later_input));
        return Ok(false);
    }
    match replica.reader().row(key)? {
        None => Ok(false),
        Some(Content::Batch(batch)) => {
            let lost = batch.counted().filter(|(_, line)| erasure.erases(line.start));
            amount.trips += lost.map(|(_, line)| u64::from(line.pieces)).sum::<u64>();
            Ok(false)
        }
        Some(input) => {
            let (lost, kept): (Vec<Time>, Vec<Time>) =
                input.times().into_iter().partition(|&time| erasure.erases(time));
            amount.fixes += if key.kind.is_by_day() { lost.len() as u64 } else { 0 };
            amount.latest = lost.iter().copied().fold(amount.latest, Time::max);
            amount.days_left.extend(kept.into_iter().filter(|&time| time >= erasure.before).map(Time::day));
            Ok(!lost.is_empty())
        }
    }
}
