//! The live view: the node that takes a fix matches it, and its [`Announcer`] shows it and tells all the others.

mod announcer;
mod catch_up;
mod today;

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::dev::channel::channel;
use actix::{Addr, Arbiter, Context};
use cluster::{Fallible, Replica};
use fleet::{Board, Sighting, Staleness, Stopwatch};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use ppm::{PresentTraffic, TrafficPage};
use protocol::{Refusal, Time, VehicleId};
use serde::{Deserialize, Serialize};
use traces::Fix;

use self::announcer::{Announcer, ToAnnouncer};
pub use self::catch_up::stay_whole;
use self::today::{Freshness, SharedTraffic, Visits};
use crate::clock::now;
use crate::net::Peers;
use crate::settings::Settings;

/// Of the fixes that one request brings for a vehicle, so many of the last are matched live, and all that bear on traffic.
const RECENT: usize = 12;
/// Those are at most so many milliseconds old.
const TRAFFIC_AGE: i64 = 3_600_000;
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
    /// Of real vehicles, and of a replay.
    traffic: Arc<[SharedTraffic; 2]>,
    stale_after: Duration,
    max_fix_age: Duration,
    /// The sync epoch in which it last had what the other nodes show. Only `stay_whole` sets it.
    whole_in_epoch: Mutex<Option<u64>>,
}

impl Live {
    pub fn start(replica: Arc<Replica>, peers: Peers, settings: &Settings) -> Self {
        let traffic: Arc<[SharedTraffic; 2]> = Arc::default();
        let board = Arc::new(RwLock::default());
        let announcer = Announcer::new(replica.clone(), peers, board.clone(), traffic.clone());
        let (address, mailbox) = channel(MAILBOX);
        Arbiter::new().spawn_fn(move || _ = Context::with_receiver(mailbox).run(announcer));
        Self {
            replica,
            announcer: Addr::new(address),
            board,
            traffic,
            stale_after: Duration::from_secs(settings.stale_seconds.into()),
            max_fix_age: Duration::from_secs(settings.max_fix_age.into()),
            whole_in_epoch: Mutex::default(),
        }
    }

    pub fn board(&self) -> RwLockReadGuard<'_, Board> {
        self.board.read()
    }

    /// The time before which a vehicle that was last heard is stale.
    fn stale_before(&self) -> i64 {
        (now() - self.stale_after).0
    }

    pub fn staleness(&self) -> Staleness {
        let replay_time = self.replay_clock().map_or(Time(i64::MIN), Time);
        Staleness {
            heard_before: self.stale_before(),
            real_fix_before: (now() - self.max_fix_age).0,
            replayed_fix_before: (replay_time - self.stale_after).0,
        }
    }

    /// What time it is for the real vehicles, or for a replay. None while none of those is heard.
    pub fn clock(&self, is_replayed: bool) -> Option<i64> {
        self.board().clock(is_replayed, self.stale_before())
    }

    /// None while no replay is running.
    pub fn replay_clock(&self) -> Option<i64> {
        self.clock(true)
    }

    /// Whether a replay is running, and no real vehicle is reporting.
    pub fn is_only_replay(&self) -> bool {
        let board = self.board();
        board.has_heard(true, self.stale_before()) && !board.has_heard(false, self.stale_before())
    }

    fn traffic_as_of(&self, is_replayed: bool, freshness: Freshness) -> Option<Arc<PresentTraffic>> {
        let clock = || if is_replayed { self.replay_clock() } else { Some(now().0) };
        self.traffic[usize::from(is_replayed)].present(freshness, clock)
    }

    /// None where nobody has driven lately.
    pub fn traffic(&self, is_replayed: bool) -> Option<Arc<PresentTraffic>> {
        self.traffic_as_of(is_replayed, Freshness::Latest)
    }

    pub fn traffic_page(&self, is_replayed: bool, from_edge: u32) -> TrafficPage {
        self.traffic[usize::from(is_replayed)].page_from(from_edge)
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

    /// Each vehicle's fixes are in order. A `replay` may take a vehicle back in time. Ends once they are shown.
    pub async fn spot(&self, vehicles: &[(VehicleId, Vec<Fix>)], replay: bool) {
        let maps = self.replica.maps();
        let heard = now().0;
        let (served, ready) = self.replica.model();
        let numbering = served.model.roads().map(|roads| roads.numbering());
        // Without the usual times of this map, it cannot tell a jam.
        let can_time = !ready.is_empty() && numbering == maps.roads.as_ref().map(|roads| roads.numbering());
        let traffic = self.traffic_as_of(replay, Freshness::WithinASecond);
        let traffic = traffic.filter(|traffic| maps.roads.as_ref().is_some_and(|roads| traffic.is_of(roads)));
        let stopwatch = Stopwatch { model: &served.model, traffic };
        let mut visits = Vec::new();
        let mut sightings = Vec::new();
        for (vehicle, fixes) in vehicles {
            let Some(last) = fixes.last() else { continue };
            let oldest = if replay { last.time } else { heard } - TRAFFIC_AGE;
            let recent =
                &fixes[fixes.partition_point(|fix| fix.time < oldest).min(fixes.len().saturating_sub(RECENT))..];
            let first = recent[0];
            let shown = self.board().get(vehicle).cloned();
            let mut sighting = match shown {
                Some(shown) if replay && *last <= shown.fix => shown.started_over(first, heard),
                Some(shown) => Sighting::clone(&shown),
                None => Sighting::first(Arc::from(&**vehicle), 0, first, heard),
            };
            let legs = sighting.advance(recent, heard, maps.roads.as_deref());
            if sighting.heard == heard {
                sighting.is_replayed = replay;
            }
            for leg in legs.iter().filter(|leg| can_time && leg.end() >= oldest) {
                stopwatch.time(leg, &mut sighting.pace, &mut visits);
            }
            sightings.push(Arc::new(sighting));
        }
        let visits =
            numbering.filter(|_| !visits.is_empty()).map(|numbering| Visits { is_replayed: replay, numbering, visits });
        self.ask(ToAnnouncer::Spotted { sightings, visits }).await;
    }

    /// Vehicles that have sent only fixes that were left out stay where they were, and are not silent.
    pub async fn note_heard(&self, vehicles: &[VehicleId]) {
        let heard = now().0;
        let mut sightings = Vec::new();
        for vehicle in vehicles {
            if let Some(shown) = self.board().get(vehicle) {
                let mut sighting = Sighting::clone(shown);
                sighting.heard = heard;
                sightings.push(Arc::new(sighting));
            }
        }
        if !sightings.is_empty() {
            self.ask(ToAnnouncer::Spotted { sightings, visits: None }).await;
        }
    }

    /// Shows where vehicles were last, by their stored fixes.
    pub async fn recall(&self, sightings: Vec<Arc<Sighting>>) {
        self.ask(ToAnnouncer::Spotted { sightings, visits: None }).await;
    }

    /// From another node. What finds the mailbox full is made good by the vehicle's next fix.
    pub fn hear(&self, sightings: Vec<Arc<Sighting>>) {
        _ = self.announcer.try_send(ToAnnouncer::Heard(sightings));
    }

    pub fn hear_visits(&self, visits: Vec<Visits>) {
        _ = self.announcer.try_send(ToAnnouncer::HeardVisits(visits));
    }

    pub async fn drop_erased(&self) {
        self.ask(ToAnnouncer::DropErased).await;
    }

    async fn ask(&self, message: ToAnnouncer) {
        // It fails only while the node stops.
        _ = self.announcer.send(message).await;
    }
}
