//! Finds the rows in which a peer differs from a catalog, by vehicle and then by row, and fetches rows.

use std::collections::BTreeMap;

use protocol::{
    Digest, Done, NodeId, Origin, Partition, PartitionSet, Refusal, Request, RingId, Row, RowKey, Scope, VehicleId,
};
use serde_bytes::ByteBuf;

use super::census::Census;
use crate::records::Fallible;
use crate::runtime::call::call;
use crate::runtime::replica::Replica;
use crate::store::catalog::Catalog;

/// The most partitions, vehicles and keys in one request. They keep each reply well inside a frame.
const PARTITIONS_AT_ONCE: usize = 128;
const VEHICLES_AT_ONCE: usize = 512;
const KEYS_AT_ONCE: usize = 4096;

/// Each list is in order.
#[derive(Default)]
pub(crate) struct Difference {
    /// The rows that the peer has, and that the catalog lacks or has otherwise.
    pub theirs: Vec<RowKey>,
    /// The rows that the catalog has, and that the peer lacks or has otherwise.
    pub ours: Vec<RowKey>,
}

pub(crate) struct Comparison<'a> {
    replica: &'a Replica,
    peer: &'a NodeId,
    /// The peer refuses to list under any other.
    ring: RingId,
    scope: Scope,
    /// It also refuses if it has lost a row in any other partition.
    known_damage: PartitionSet,
}

/// `partitions` in parts that are small enough for [`Comparison::of_partitions`].
pub(crate) fn parts(partitions: PartitionSet) -> Vec<PartitionSet> {
    let all: Vec<_> = partitions.iter().collect();
    all.chunks(PARTITIONS_AT_ONCE).map(|part| part.iter().copied().collect()).collect()
}

impl<'a> Comparison<'a> {
    /// With a peer as the census found it.
    pub fn new(replica: &'a Replica, census: &Census, peer: &'a NodeId, scope: Scope) -> Self {
        Self { replica, peer, ring: census.view.ring.id(), scope, known_damage: census.damage_of(peer) }
    }

    pub fn of_partitions(&self, catalog: &Catalog, partitions: PartitionSet) -> Fallible<Difference> {
        let Self { ring, scope, known_damage, .. } = *self;
        let request = Request::ListVehicles { ring, partitions, scope, known_damage };
        let theirs: Vec<(VehicleId, Digest)> = call(self.replica, self.peer, request)?;
        let ours = catalog.holdings(partitions).map(|holding| (holding.vehicle.clone(), holding.digest(self.scope)));
        let (mut vehicles, only_ours) = differing(theirs, ours.filter(|(_, digest)| *digest != Digest::ZERO));
        vehicles.extend(only_ours);
        vehicles.sort();
        vehicles.dedup();
        self.of_vehicles(catalog, &vehicles)
    }

    pub fn of_vehicles(&self, catalog: &Catalog, vehicles: &[VehicleId]) -> Fallible<Difference> {
        let Self { ring, scope, known_damage, .. } = *self;
        let mut difference = Difference::default();
        for some in vehicles.chunks(VEHICLES_AT_ONCE) {
            let request = Request::ListRows { ring, vehicles: some.to_vec(), scope, known_damage };
            let theirs: Vec<(RowKey, Digest)> = call(self.replica, self.peer, request)?;
            let ours = some.iter().flat_map(|vehicle| catalog.row_digests(vehicle, self.scope));
            let (theirs, ours) = differing(theirs, ours);
            difference.theirs.extend(theirs);
            difference.ours.extend(ours);
        }
        Ok(difference)
    }
}

/// Of each side, the keys that the other lacks or has with another digest.
fn differing<K: Ord + Clone>(theirs: Vec<(K, Digest)>, ours: impl Iterator<Item = (K, Digest)>) -> (Vec<K>, Vec<K>) {
    let theirs: BTreeMap<K, Digest> = theirs.into_iter().collect();
    let ours: BTreeMap<K, Digest> = ours.collect();
    let unmatched = |side: &BTreeMap<K, Digest>, other: &BTreeMap<K, Digest>| {
        side.iter().filter(|(key, digest)| other.get(key) != Some(digest)).map(|(key, _)| key.clone()).collect()
    };
    (unmatched(&theirs, &ours), unmatched(&ours, &theirs))
}

/// Asks a node for rows, and hands `take` one reply's worth at a time. Says whether the node still had all of them.
pub(crate) fn fetch(
    replica: &Replica,
    node: &NodeId,
    mut keys: &[RowKey],
    mut take: impl FnMut(Vec<Row>) -> Fallible<()>,
) -> Fallible<bool> {
    let mut had_all = true;
    while !keys.is_empty() {
        let asked = &keys[..keys.len().min(KEYS_AT_ONCE)];
        let values: Vec<Option<ByteBuf>> = call(replica, node, Request::Fetch { keys: asked.to_vec() })?;
        if !(1..=asked.len()).contains(&values.len()) {
            return Err(Refusal::Invalid("a peer gave the wrong number of rows".into()));
        }
        keys = &keys[values.len()..];
        had_all &= values.iter().all(Option::is_some);
        let rows = asked.iter().zip(values).filter_map(|(key, value)| Some((key.clone(), value?.into_vec())));
        take(rows.map(|(key, value)| Row { key, value }).collect())?;
    }
    Ok(had_all)
}

/// Has one node store what another has of some rows. Says whether that still had all of them.
pub(crate) fn copy(replica: &Replica, from: &NodeId, to: &NodeId, ring: RingId, keys: &[RowKey]) -> Fallible<bool> {
    fetch(replica, from, keys, |rows| {
        call::<Done>(replica, to, Request::Put { ring, rows, origin: Origin::Copy }).map(|Done| ())
    })
}

/// Fetches what the other working holders have of some vehicles, and says whether that was anything.
pub(crate) fn pull_vehicles(replica: &Replica, vehicles: &[VehicleId]) -> Fallible<bool> {
    let view = replica.view();
    let presence = replica.presence();
    let ring = view.ring.id();
    let mut has_fetched = false;
    for peer in view.present().filter(|id| presence.is_working(id) && *id != replica.id()) {
        let is_held = |vehicle: &&VehicleId| view.ring.holds(peer, Partition::of(vehicle));
        let held: Vec<VehicleId> = vehicles.iter().filter(is_held).cloned().collect();
        let comparison = Comparison { replica, peer, ring, scope: Scope::Rows, known_damage: PartitionSet::ALL };
        let difference = comparison.of_vehicles(&replica.catalog(), &held)?;
        copy(replica, peer, replica.id(), ring, &difference.theirs)?;
        has_fetched |= !difference.theirs.is_empty();
    }
    Ok(has_fetched)
}
