//! The live board: the node that takes a fix matches it, and tells all the others.

use std::sync::Arc;

use fleet::Sighting;
use protocol::{NodeId, encode};
use traces::Fix;

use super::Question;
use crate::net::Lane;
use crate::node::{Node, now};

/// Of the fixes that one request brings for a vehicle, so many of the last are matched live.
const RECENT: usize = 12;
const SIGHTINGS_PER_MESSAGE: usize = 2000;

impl Node {
    /// Each vehicle's fixes are in order. A `replay` may take a vehicle back in time.
    pub fn spot(&self, vehicles: &[(Arc<str>, Vec<Fix>)], replay: bool) {
        let (maps, heard) = (self.replica.maps(), now());
        let advanced = |(vehicle, fixes): &(Arc<str>, Vec<Fix>)| {
            let recent = &fixes[fixes.len().saturating_sub(RECENT)..];
            let (first, last, shown) = (*recent.first()?, recent.last()?, self.board.read().get(vehicle).cloned());
            let mut sighting = match shown {
                Some(shown) if replay && *last <= shown.fix => {
                    Sighting::first(vehicle.clone(), shown.take + 1, first, heard)
                }
                Some(shown) => Sighting::clone(&shown),
                None => Sighting::first(vehicle.clone(), 0, first, heard),
            };
            recent.iter().for_each(|fix| sighting.advance(*fix, heard, maps.roads.as_deref()));
            Some(Arc::new(sighting))
        };
        self.publish(vehicles.iter().filter_map(advanced).collect());
    }

    pub fn publish(&self, sightings: Vec<Arc<Sighting>>) {
        self.tell(self.replica.up().iter().filter(|peer| *peer != self.replica.id()), &sightings);
        self.show(sightings);
    }

    /// A message that is lost is made good by the vehicle's next fix.
    pub fn tell<'a>(&self, peers: impl IntoIterator<Item = &'a NodeId>, sightings: &[Arc<Sighting>]) {
        let peers: Vec<_> = peers.into_iter().collect();
        for some in sightings.chunks(SIGHTINGS_PER_MESSAGE).filter(|_| !peers.is_empty()) {
            let message = encode(&Question::Sightings(some.to_vec()));
            peers.iter().for_each(|peer| self.peers.send(peer, Lane::Query, message.clone()));
        }
    }

    pub(super) fn show(&self, sightings: Vec<Arc<Sighting>>) {
        let (view, mut board) = (self.replica.view(), self.board.write());
        sightings
            .into_iter()
            .filter(|seen| !view.forgets(&seen.vehicle, seen.fix.time))
            .for_each(|seen| board.post(seen));
    }

    pub fn drop_forgotten(&self) {
        let view = self.replica.view();
        let is_forgotten = |seen: &Sighting| view.forgets(&seen.vehicle, seen.fix.time);
        if view.cutoffs.keys().any(|vehicle| self.board.read().get(vehicle).is_some_and(|seen| is_forgotten(seen))) {
            self.board.write().retain(|seen| !is_forgotten(seen));
        }
    }

    /// The time before which a vehicle that was last heard is stale.
    pub fn stale_before(&self) -> i64 {
        now() - i64::from(self.settings.stale_seconds) * 1000
    }
}
