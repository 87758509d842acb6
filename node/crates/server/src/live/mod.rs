//! The live view: the node that takes a fix matches it, and its [`Announcer`] shows it and tells all the others.

mod announcer;
mod trail;

use std::sync::Arc;

use actix::dev::channel::channel;
use actix::{Addr, Arbiter, Context};
use cluster::Replica;
use fleet::{Board, Sighting};
use parking_lot::{RwLock, RwLockReadGuard};
use protocol::{NodeId, VehicleId};
use tokio::sync::broadcast;
use traces::Fix;

use self::announcer::{Announcer, ToAnnouncer};
pub use self::trail::Trail;
use crate::clock::now;
use crate::net::Peers;

/// Of the fixes that one request brings for a vehicle, so many of the last are matched live.
const RECENT: usize = 12;
/// A trail has at most so many fixes. So many trails wait for a listener, and older ones are lost to it.
const TRAIL_FIXES: usize = 64;
const WAITING_TRAILS: usize = 1 << 15;
const MAILBOX: usize = 16_384;

/// Reads the board, and sends its owner messages.
pub struct Live {
    replica: Arc<Replica>,
    announcer: Addr<Announcer>,
    /// Lent and not published, since a copy for each fix would cost more than the fix.
    board: Arc<RwLock<Board>>,
    trails: broadcast::Sender<Arc<Trail>>,
}

impl Live {
    pub fn start(replica: Arc<Replica>, peers: Peers) -> Self {
        let board = Arc::new(RwLock::default());
        let trails = broadcast::Sender::new(WAITING_TRAILS);
        let announcer = Announcer::new(replica.clone(), peers, board.clone(), trails.clone());
        let (address, mailbox) = channel(MAILBOX);
        Arbiter::new().spawn_fn(move || _ = Context::with_receiver(mailbox).run(announcer));
        Self { replica, announcer: Addr::new(address), board, trails }
    }

    pub fn board(&self) -> RwLockReadGuard<'_, Board> {
        self.board.read()
    }

    pub fn listen(&self) -> broadcast::Receiver<Arc<Trail>> {
        self.trails.subscribe()
    }

    /// Each vehicle's fixes are in order. A `replay` may take a vehicle back in time. Ends once they are shown.
    pub async fn spot(&self, vehicles: &[(VehicleId, Vec<Fix>)], replay: bool) {
        let maps = self.replica.maps();
        let heard = now().0;
        let mut sightings = Vec::new();
        let mut trails = Vec::new();
        for (vehicle, fixes) in vehicles {
            let recent = &fixes[fixes.len().saturating_sub(RECENT)..];
            let (Some(&first), Some(last)) = (recent.first(), recent.last()) else { continue };
            let shown = self.board().get(vehicle).cloned();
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
        self.ask(ToAnnouncer::Spotted { sightings, trails }).await;
    }

    /// Shows where vehicles were last, by their stored fixes.
    pub async fn recall(&self, sightings: Vec<Arc<Sighting>>) {
        self.ask(ToAnnouncer::Spotted { sightings, trails: Vec::new() }).await;
    }

    /// From another node. What finds the mailbox full is made good by the vehicle's next fix.
    pub fn hear(&self, sightings: Vec<Arc<Sighting>>) {
        _ = self.announcer.try_send(ToAnnouncer::Heard(sightings));
    }

    /// To this node's listeners, if it has any.
    pub fn pass_on(&self, trails: Vec<Arc<Trail>>) {
        for trail in trails {
            _ = self.trails.send(trail);
        }
    }

    /// Tells a node of every vehicle.
    pub async fn brief(&self, peer: NodeId) {
        self.ask(ToAnnouncer::Brief(peer)).await;
    }

    pub async fn drop_erased(&self) {
        self.ask(ToAnnouncer::DropErased).await;
    }

    pub async fn clear(&self) {
        self.ask(ToAnnouncer::Clear).await;
    }

    async fn ask(&self, message: ToAnnouncer) {
        // It fails only while the node stops.
        _ = self.announcer.send(message).await;
    }
}
