//! The live view: the node that takes a fix matches it, and its [`Announcer`] shows it and tells all the others.

mod announcer;
mod catch_up;
mod trail;

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::dev::channel::channel;
use actix::{Addr, Arbiter, Context};
use cluster::{Fallible, Replica};
use fleet::{Board, Sighting};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use protocol::{Refusal, VehicleId};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use traces::Fix;

use self::announcer::{Announcer, ToAnnouncer};
pub use self::catch_up::stay_whole;
pub use self::trail::Trail;
use crate::clock::now;
use crate::net::Peers;

/// Of the fixes that one request brings for a vehicle, so many of the last are matched live.
const RECENT: usize = 12;
/// A trail has at most so many fixes. So many trails wait for a listener, and older ones are lost to it.
const TRAIL_FIXES: usize = 64;
const WAITING_TRAILS: usize = 1 << 15;
const MAILBOX: usize = 16_384;

/// A node that catches up asks for so many sightings at a time.
const PAGE: usize = 2000;
/// How long a reader waits for that, and how often it looks.
const CATCH_UP: Duration = Duration::from_millis(2500);
const PAUSE: Duration = Duration::from_millis(25);

#[derive(Serialize, Deserialize)]
pub struct BoardPage {
    sightings: Vec<Arc<Sighting>>,
    /// The version to go on after. None on the last page.
    next: Option<u64>,
    is_whole: bool,
}

/// Reads the board, and sends its owner messages.
pub struct Live {
    replica: Arc<Replica>,
    announcer: Addr<Announcer>,
    /// Lent and not published, since a copy for each fix would cost more than the fix.
    board: Arc<RwLock<Board>>,
    trails: broadcast::Sender<Arc<Trail>>,
    /// The sync epoch in which it last had what the other nodes show. Only `stay_whole` sets it.
    whole_in_epoch: Mutex<Option<u64>>,
}

impl Live {
    pub fn start(replica: Arc<Replica>, peers: Peers) -> Self {
        let board = Arc::new(RwLock::default());
        let trails = broadcast::Sender::new(WAITING_TRAILS);
        let announcer = Announcer::new(replica.clone(), peers, board.clone(), trails.clone());
        let (address, mailbox) = channel(MAILBOX);
        Arbiter::new().spawn_fn(move || _ = Context::with_receiver(mailbox).run(announcer));
        Self { replica, announcer: Addr::new(address), board, trails, whole_in_epoch: Mutex::default() }
    }

    pub fn board(&self) -> RwLockReadGuard<'_, Board> {
        self.board.read()
    }

    /// Fails while other nodes may show vehicles that this one lacks.
    pub fn check_whole(&self) -> Fallible<()> {
        let view = self.replica.view();
        let presence = self.replica.presence();
        let has_caught_up = *self.whole_in_epoch.lock() == Some(presence.sync_epoch) && !self.replica.was_paused();
        if !view.formed {
            Err(Refusal::NotFormed)
        } else if !presence.has_majority(&view) {
            Err(Refusal::PartialView { cause: "it has no majority of the members".into() })
        } else if !has_caught_up {
            Err(Refusal::PartialView { cause: "it is catching up with the other nodes".into() })
        } else {
            Ok(())
        }
    }

    pub async fn await_whole(&self) -> Fallible<()> {
        let start = Instant::now();
        loop {
            match self.check_whole() {
                Err(_) if start.elapsed() < CATCH_UP => tokio::time::sleep(PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    pub fn page_after(&self, version: u64) -> BoardPage {
        let is_whole = self.check_whole().is_ok();
        let board = self.board();
        let changed = board.changed_after(version).take(PAGE).map(|(version, seen)| (version, seen.clone()));
        let (versions, sightings): (Vec<u64>, _) = changed.unzip();
        BoardPage { sightings, next: versions.get(PAGE - 1).copied(), is_whole }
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

    pub async fn drop_erased(&self) {
        self.ask(ToAnnouncer::DropErased).await;
    }

    async fn ask(&self, message: ToAnnouncer) {
        // It fails only while the node stops.
        _ = self.announcer.send(message).await;
    }
}
