//! Today's traffic on this node: that of real vehicles, and apart from it that of a replay.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ppm::{PresentTraffic, TimedVisit, Traffic, TrafficPage};
use roads::{EdgeIndex, Roads};
use serde::{Deserialize, Serialize};

/// Paces are worked out again after so long, or after a change once so many times as long has passed as that takes.
const LONGEST_KEPT: Duration = Duration::from_secs(1);
const KEPT_FACTOR: u32 = 20;

/// What some vehicles have just driven.
#[derive(Serialize, Deserialize)]
pub struct Visits {
    pub is_replayed: bool,
    /// Of the map.
    pub numbering: u64,
    pub visits: Vec<TimedVisit>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Freshness {
    Latest,
    WithinASecond,
}

struct Kept {
    present: Option<Arc<PresentTraffic>>,
    made: Instant,
    took: Duration,
    is_latest: bool,
}

#[derive(Default)]
struct State {
    traffic: Option<Traffic>,
    kept: Option<Kept>,
}

/// The Announcer adds to it.
#[derive(Default)]
pub(super) struct SharedTraffic(Mutex<State>);

impl SharedTraffic {
    /// That of another map is dropped.
    fn change(&self, roads: &Arc<Roads>, change: impl FnOnce(&mut Traffic)) {
        let State { traffic, kept } = &mut *self.0.lock();
        traffic.take_if(|traffic| !traffic.is_of(roads));
        change(traffic.get_or_insert_with(|| Traffic::new(roads.clone())));
        if let Some(kept) = kept {
            kept.is_latest = false;
        }
    }

    pub fn add(&self, roads: &Arc<Roads>, visits: &Visits) {
        if visits.numbering == roads.numbering() {
            self.change(roads, |traffic| visits.visits.iter().for_each(|&visit| traffic.add(visit)));
        }
    }

    pub fn catch_up(&self, roads: &Arc<Roads>, page: TrafficPage) {
        self.change(roads, |traffic| traffic.catch_up(page));
    }

    pub fn page_from(&self, edge: EdgeIndex) -> TrafficPage {
        self.0.lock().traffic.as_ref().map(|traffic| traffic.page_from(edge)).unwrap_or_default()
    }

    /// `clock` gives the present, if there is one.
    pub fn present(&self, freshness: Freshness, clock: impl FnOnce() -> Option<i64>) -> Option<Arc<PresentTraffic>> {
        let State { traffic, kept } = &mut *self.0.lock();
        let traffic = traffic.as_ref()?;
        let is_good = |kept: &Kept| {
            let age = kept.made.elapsed();
            let is_recent_enough = kept.is_latest || freshness == Freshness::WithinASecond;
            is_recent_enough && age < LONGEST_KEPT || age < KEPT_FACTOR * kept.took
        };
        if !kept.as_ref().is_some_and(is_good) {
            let made = Instant::now();
            let present = clock().and_then(|time| PresentTraffic::new(traffic, time)).map(Arc::new);
            *kept = Some(Kept { present, made, took: made.elapsed(), is_latest: true });
        }
        kept.as_ref()?.present.clone()
    }
}
