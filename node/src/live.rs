//! The live board: the node that takes a fix matches it, and tells all the others.

use std::sync::Arc;
use std::time::Duration;

use cluster::Replica;
use fleet::{Board, Sighting};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use protocol::{NodeId, Question, Time, VehicleId, encode};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tokio::sync::{Notify, broadcast};
use traces::{Fix, chunk};

use crate::clock::now;
use crate::net::{Lane, Peers};
use crate::vital::Vital;

/// Of the fixes that one request brings for a vehicle, so many of the last are matched live.
const RECENT: usize = 12;
const ITEMS_PER_MESSAGE: usize = 2000;
/// After a message to the other nodes, sightings gather for so long.
const GATHERING: Duration = Duration::from_millis(25);
/// A trail has at most so many fixes. So many trails wait for a listener, and older ones are lost to it.
const TRAIL_FIXES: usize = 64;
const WAITING_TRAILS: usize = 1 << 15;

/// Fixes that have just come, in order. A sighting has only the last, and a crossing may lie between two of those.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "PackedTrail", into = "PackedTrail")]
pub struct Trail {
    pub vehicle: Arc<str>,
    /// As in the vehicle's sighting.
    pub take: u32,
    pub fixes: Vec<Fix>,
}

type PackedTrail = (Arc<str>, u32, ByteBuf);

impl From<Trail> for PackedTrail {
    fn from(trail: Trail) -> Self {
        (trail.vehicle, trail.take, chunk::encode(&trail.fixes).into())
    }
}

impl From<PackedTrail> for Trail {
    fn from((vehicle, take, packed): PackedTrail) -> Self {
        let mut fixes = Vec::new();
        chunk::decode(&packed, &mut fixes);
        Self { vehicle, take, fixes }
    }
}

pub struct Live {
    replica: Arc<Replica>,
    peers: Peers,
    pub board: RwLock<Board>,
    /// The latest sighting of each vehicle that the other nodes have not been told of.
    untold: Mutex<HashMap<Arc<str>, Arc<Sighting>>>,
    untold_trails: Mutex<Vec<Arc<Trail>>>,
    has_untold: Notify,
    trails: broadcast::Sender<Arc<Trail>>,
}

impl Live {
    pub fn start(replica: Arc<Replica>, peers: Peers) -> Arc<Self> {
        let live = Arc::new(Self {
            replica,
            peers,
            board: RwLock::default(),
            untold: Mutex::default(),
            untold_trails: Mutex::default(),
            has_untold: Notify::new(),
            trails: broadcast::Sender::new(WAITING_TRAILS),
        });
        live.peers.runtime().spawn(live.clone().keep_telling());
        live
    }

    /// Each vehicle's fixes are in order. A `replay` may take a vehicle back in time.
    pub fn spot(&self, vehicles: &[(VehicleId, Vec<Fix>)], replay: bool) {
        let maps = self.replica.maps();
        let heard = now().0;
        let mut sightings = Vec::new();
        let mut trails = Vec::new();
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
            if !maps.zones.is_empty() {
                let trail =
                    |some: &[Fix]| Trail { vehicle: sighting.vehicle.clone(), take: sighting.take, fixes: some.into() };
                trails.extend(fixes.chunks(TRAIL_FIXES).map(trail).map(Arc::new));
            }
            sightings.push(Arc::new(sighting));
        }
        if self.replica.presence().up.len() > 1 {
            self.untold_trails.lock().extend(trails.iter().cloned());
        }
        self.pass_on(trails);
        self.publish(sightings);
    }

    pub fn listen(&self) -> broadcast::Receiver<Arc<Trail>> {
        self.trails.subscribe()
    }

    /// To this node's listeners, if it has any.
    pub fn pass_on(&self, trails: Vec<Arc<Trail>>) {
        for trail in trails {
            _ = self.trails.send(trail);
        }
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
            let others: Vec<&NodeId> = presence.up.iter().filter(|peer| *peer != self.replica.id()).collect();
            let trails = std::mem::take(&mut *self.untold_trails.lock());
            self.tell(&others, Question::Trails, &trails);
            self.tell(&others, Question::Sightings, &sightings);
            tokio::time::sleep(GATHERING).await;
        }
    }

    /// Tells a node of every vehicle.
    pub fn brief(&self, peer: &NodeId) {
        let everything: Vec<_> = self.board.read().since(0).map(|(sighting, _)| sighting.clone()).collect();
        self.tell(&[peer], Question::Sightings, &everything);
    }

    /// A message that is lost is made good by the vehicle's next fix.
    fn tell(&self, peers: &[&NodeId], kind: fn(ByteBuf) -> Question, items: &[impl Serialize]) {
        for some in items.chunks(ITEMS_PER_MESSAGE) {
            let message = encode(&kind(encode(some).into()));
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
