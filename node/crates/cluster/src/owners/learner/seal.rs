//! A batch is sealed once it has been checked whole against its input. Any change to either breaks the seal, so the
//! store itself tells a new leader, or one that has restarted, what is still to learn.

use std::collections::BTreeSet;

use protocol::{Digest, Kind, RowKey, VehicleId};

use crate::records::maps::Maps;
use crate::store::catalog::Catalog;

/// What the seal of a batch with these trips is now. The day before counts too, since it may be erased whole.
pub(super) fn basis(catalog: &Catalog, batch: &RowKey, trips: Digest) -> Digest {
    let digest_of = |key: &RowKey| catalog.get(key).map_or(0, |summary| summary.digest.0);
    let input = batch.with_kind(batch.kind.input());
    let day_before = input.day().map(|day| RowKey::of_day(&input.vehicle, Kind::Fixes, day.plus(-1)));
    trips.then(digest_of(&input)).then(day_before.as_ref().map_or(0, digest_of))
}

/// The keys of a vehicle's batches that are missing, or not sealed. Fixes are not learned until there are roads.
pub(super) fn unsealed(catalog: &Catalog, maps: &Maps, vehicle: &VehicleId) -> BTreeSet<RowKey> {
    let map_and_rules = maps.map_and_rules();
    let mut unsealed = BTreeSet::new();
    for (key, summary) in catalog.rows_of(vehicle).filter(|(key, _)| key.kind.is_of_model()) {
        let is_settled = match summary.batch {
            Some(batch) => batch.map_and_rules == map_and_rules && batch.seal == basis(catalog, key, batch.trips),
            None if key.kind == Kind::Fixes && maps.roads.is_none() => true,
            None => catalog.get(&key.with_kind(key.kind.batch())).is_some(),
        };
        if !is_settled {
            unsealed.insert(key.with_kind(key.kind.batch()));
        }
    }
    unsealed
}
