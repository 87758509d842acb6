//! The live board: the node that takes a fix matches it, and tells all the others.

use std::sync::Arc;
use std::time::Duration;

use cluster::Replica;
use fleet::{Board, Sighting};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use protocol::{NodeId, Question, Time, VehicleId, encode};
use tokio::sync::Notify;
use traces::Fix;

use crate::clock::now;
use crate::net::{Lane, Peers};
use crate::vital::Vital;

/// Of the fixes that one request brings for a vehicle, so many of the last are matched live.
const RECENT: usize = 12;
const SIGHTINGS_PER_MESSAGE: usize = 2000;
/// After a message to the other nodes, sightings gather for so long.
const GATHERING: Duration = Duration::from_millis(25);

pub struct Live {
    replica: Arc<Replica>,
    peers: Peers,
    pub board: RwLock<Board>,
    /// The latest sighting of each vehicle that the other nodes have not been told of.
    untold: Mutex<HashMap<Arc<str>, Arc<Sighting>>>,
    has_untold: Notify,
}

impl Live {
    pub fn start(replica: Arc<Replica>, peers: Peers) -> Arc<Self> {
        let board = RwLock::default();
        let live = Arc::new(Self { replica, peers, board, untold: Mutex::default(), has_untold: Notify::new() });
        live.peers.runtime().spawn(live.clone().keep_telling());
        live
    }

    /// Each vehicle's fixes are in order. A `replay` may take a vehicle back in time.
    pub fn spot(&self, vehicles: &[(VehicleId, Vec<Fix>)], replay: bool) {
        let maps = self.replica.maps();
        let heard = now().0;
        let mut sightings = Vec::new();
        for (vehicle, fixes) in vehicles {
            let recent = &fixes[fixes.len().saturating_sub(RECENT)..];
            let (Some(&first), Some(last)) = (recent.first(), recent.last()) else { continue };
            let shown = self.board.read().get(vehicle).cloned();
            let mut sighting = match shown {
                Some(shown) if replay && *last <= shown.fix => shown.started_over(first, heard),
                Some(shown) => Sighting::clone(&shown),
                None => Sighting::first(Arc::from(&**vehicle), 0, first, heard),
            };
            for fix in recent {
                sighting.advance(*fix, heard, maps.roads.as_deref());
            }
            sightings.push(Arc::new(sighting));
        }
        self.publish(sightings);
    }

    pub fn publish(&self, sightings: Vec<Arc<Sighting>>) {
        if sightings.is_empty() {
            return;
        }
        if self.replica.presence().up.len() > 1 {
            let mut untold = self.untold.lock();
            for sighting in &sightings {
                if untold.get(&sighting.vehicle).is_none_or(|other| sighting.supersedes(other)) {
                    untold.insert(sighting.vehicle.clone(), sighting.clone());
                }
            }
            self.has_untold.notify_one();
        }
        self.show(sightings);
    }

    async fn keep_telling(self: Arc<Self>) {
        let _vital = Vital;
        loop {
            self.has_untold.notified().await;
            let sightings: Vec<_> = std::mem::take(&mut *self.untold.lock()).into_values().collect();
            let presence = self.replica.presence();
            self.tell(&Vec::from_iter(presence.up.iter().filter(|peer| *peer != self.replica.id())), &sightings);
            tokio::time::sleep(GATHERING).await;
        }
    }

    /// Tells a node of every vehicle.
    pub fn brief(&self, peer: &NodeId) {
        let everything: Vec<_> = self.board.read().since(0).map(|(sighting, _)| sighting.clone()).collect();
        self.tell(&[peer], &everything);
    }

    /// A message that is lost is made good by the vehicle's next fix.
    fn tell(&self, peers: &[&NodeId], sightings: &[Arc<Sighting>]) {
        for some in sightings.chunks(SIGHTINGS_PER_MESSAGE) {
            let message = encode(&Question::Sightings(encode(some).into()));
            peers.iter().for_each(|peer| self.peers.send(peer, Lane::Query, message.clone()));
        }
    }

    pub fn show(&self, sightings: Vec<Arc<Sighting>>) {
        let view = self.replica.view();
        let mut board = self.board.write();
        for sighting in sightings {
            if !view.erasures.of(&sighting.vehicle).erases(Time(sighting.fix.time)) {
                board.post(sighting);
            }
        }
    }

    pub fn drop_erased(&self) {
        let view = self.replica.view();
        self.board.write().retain(|seen| !view.erasures.of(&seen.vehicle).erases(Time(seen.fix.time)));
    }
}
