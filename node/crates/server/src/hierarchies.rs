//! Keeps the hierarchy that tables and long routes are sought on. It is made in the background when it is first wanted,
//! and given new costs only when it is wanted again.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ppm::{Avoided, Conditions, CostBasis, Model, SteadyCosts};
use protocol::Prefer;
use roads::{Hierarchy, Roads, Shortcuts};
use tracing::{debug, info, warn};

use crate::memory;
use crate::priority::Priority;

/// On a map of fewer edges, the plain search is quick enough.
const LEAST_EDGES: usize = 5000;
/// New costs are at least so far apart, and so many times as far as they take.
const SHORTEST_PAUSE: Duration = Duration::from_secs(10);
const PAUSE_FACTOR: u32 = 10;
/// Costs that lack at most one in so many trips are good however old they are. Recent ones may also lack so many trips.
const SMALL_CHANGE: u64 = 100;
const FEW_TRIPS: u64 = 100;
/// Costs with traffic in them are good for so long, or for two pauses.
const TRAFFIC_LASTS: Duration = Duration::from_secs(60);
/// After finding no room, so long passes before the next try.
const RETRY: Duration = Duration::from_secs(3600);

struct Costed {
    shortcuts: Arc<Shortcuts>,
    basis: CostBasis,
    closed_digest: u64,
    made: Instant,
    pause: Duration,
}

impl Costed {
    fn is_due(&self, basis: CostBasis, conditions: &Conditions) -> bool {
        let has_changed =
            self.basis != basis || self.closed_digest != conditions.closed_digest() || conditions.today.is_some();
        has_changed && self.made.elapsed() >= self.pause
    }

    /// While it is in steady use, it is replaced before two pauses have passed.
    fn is_good_for(&self, basis: CostBasis, conditions: &Conditions) -> bool {
        let is_traffic_over = conditions.today.is_some() && self.made.elapsed() > TRAFFIC_LASTS.max(2 * self.pause);
        if is_traffic_over || self.closed_digest != conditions.closed_digest() {
            return false;
        }
        let change = basis.trips.abs_diff(self.basis.trips);
        let is_recent = self.made.elapsed() < 2 * self.pause;
        change * SMALL_CHANGE <= basis.trips || is_recent && change <= FEW_TRIPS
    }
}

/// What is ready for one map.
#[derive(Default)]
struct Prepared {
    roads: Weak<Roads>,
    hierarchy: Option<Arc<Hierarchy>>,
    /// By [`slot`].
    costed: [Option<Costed>; 4],
    found_no_room: Option<Instant>,
}

#[derive(Default)]
struct State {
    prepared: Prepared,
    is_working: bool,
    updates: u64,
}

#[derive(Clone)]
pub struct Hierarchies {
    state: Arc<Mutex<State>>,
    memory_limit: Option<u64>,
}

fn slot(prefer: Prefer, conditions: &Conditions) -> usize {
    2 * prefer as usize + usize::from(conditions.today.is_some())
}

impl Prepared {
    fn is_of(&self, roads: &Arc<Roads>) -> bool {
        self.roads.as_ptr() == Arc::as_ptr(roads)
    }
}

impl Hierarchies {
    pub fn new(memory_limit: Option<u64>) -> Self {
        Self { state: Arc::default(), memory_limit }
    }

    /// None until they are ready. It never waits.
    pub fn shortcuts(&self, model: &Model, prefer: Prefer, conditions: &Conditions) -> Option<Arc<Shortcuts>> {
        let roads = model.roads()?;
        let basis = CostBasis::of(model);
        let mut state = self.state.lock();
        let State { prepared, is_working, .. } = &mut *state;
        if !prepared.is_of(roads) {
            *prepared = Prepared { roads: Arc::downgrade(roads), ..Prepared::default() };
        }
        let costed = prepared.costed[slot(prefer, conditions)].as_ref();
        let is_possible =
            roads.edges().len() >= LEAST_EDGES && prepared.found_no_room.is_none_or(|at| at.elapsed() > RETRY);
        if is_possible && !*is_working && costed.is_none_or(|costed| costed.is_due(basis, conditions)) {
            *is_working = self.start(model.clone(), prefer, conditions.clone());
        }
        costed.filter(|costed| costed.is_good_for(basis, conditions)).map(|costed| costed.shortcuts.clone())
    }

    pub fn bytes(&self) -> u64 {
        let prepared = &self.state.lock().prepared;
        let of_costs: usize = prepared.costed.iter().flatten().map(|costed| costed.shortcuts.bytes()).sum();
        (of_costs + prepared.hierarchy.as_ref().map_or(0, |hierarchy| hierarchy.bytes())) as u64
    }

    /// How often it has been given costs.
    pub fn updates(&self) -> u64 {
        self.state.lock().updates
    }

    /// False if no thread is to be had.
    fn start(&self, model: Model, prefer: Prefer, conditions: Conditions) -> bool {
        let this = self.clone();
        let work = move || {
            Priority::Background.adopt();
            this.prepare(model, prefer, &conditions);
            memory::release();
            this.state.lock().is_working = false;
        };
        std::thread::Builder::new().name("hierarchy".into()).spawn(work).is_ok()
    }

    /// Unless another map has come meanwhile.
    fn keep(&self, roads: &Arc<Roads>, change: impl FnOnce(&mut Prepared)) {
        let prepared = &mut self.state.lock().prepared;
        if prepared.is_of(roads) {
            change(prepared);
        }
    }

    fn prepare(&self, model: Model, prefer: Prefer, conditions: &Conditions) {
        let Some(roads) = model.roads().cloned() else { return };
        let basis = CostBasis::of(&model);
        let start = Instant::now();
        let costs = SteadyCosts::new(&model, &roads, prefer.into(), Avoided::default(), conditions).of_all_arcs();
        let for_costs = start.elapsed();
        // Making the hierarchy may take minutes, in which this copy would keep an old model in memory.
        drop(model);
        let Some(hierarchy) = self.hierarchy(&roads) else { return };
        self.make_room_for_costs(&roads);
        let start = Instant::now();
        let shortcuts = Shortcuts::new(hierarchy, roads.turn_graph(), &costs).into();
        let took = for_costs + start.elapsed();
        debug!("gave the hierarchy new costs in {took:.1?}");
        let pause = (PAUSE_FACTOR * took).max(SHORTEST_PAUSE);
        let costed =
            Costed { shortcuts, basis, closed_digest: conditions.closed_digest(), made: Instant::now(), pause };
        self.keep(&roads, |prepared| prepared.costed[slot(prefer, conditions)] = Some(costed));
        self.state.lock().updates += 1;
    }

    fn room(&self) -> usize {
        self.memory_limit.unwrap_or(u64::MAX).saturating_sub(memory::resident_bytes()) as usize
    }

    /// Near the memory limit, it gives up those that it has.
    fn make_room_for_costs(&self, roads: &Arc<Roads>) {
        let room = self.room();
        self.keep(roads, |prepared| {
            let needed = prepared.costed.iter().flatten().map(|costed| costed.shortcuts.bytes()).max();
            if needed.is_some_and(|needed| 2 * needed > room) {
                prepared.costed = Default::default();
            }
        });
    }

    fn hierarchy(&self, roads: &Arc<Roads>) -> Option<Arc<Hierarchy>> {
        let mut kept = None;
        self.keep(roads, |prepared| kept = prepared.hierarchy.clone());
        if kept.is_some() {
            return kept;
        }
        let start = Instant::now();
        match Hierarchy::new(roads, || self.room()).map(Arc::new) {
            Ok(hierarchy) => {
                info!(
                    "made the hierarchy of the roads in {:.1?}; it takes {} MB",
                    start.elapsed(),
                    hierarchy.bytes() >> 20
                );
                self.keep(roads, |prepared| prepared.hierarchy = Some(hierarchy.clone()));
                Some(hierarchy)
            }
            Err(needed) => {
                warn!("tables and long routes stay slow: their hierarchy needs {} MB below memory_limit", needed >> 20);
                self.keep(roads, |prepared| prepared.found_no_room = Some(Instant::now()));
                None
            }
        }
    }
}
