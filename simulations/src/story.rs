//! What clients, an operator and bad luck do to a cluster, one random step at a time.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use city::{FIRST_MORNING, Habits};
use cluster::erase::{self, Forget};
use cluster::{Options, Replica, Responder, Role, Space, admin, barrier, fix_rows, trip_row};
use parking_lot::Mutex;
use protocol::{Origin, Row, Time, VehicleId, WantedSettings};
use traces::{Fix, GivenTrip};

use crate::check::{self, Marker, Record};
use crate::lab::Lab;
use crate::oracle::CITY;
use crate::slow::{self, Sickness};

const VEHICLES: usize = 6;
const MOST_MACHINES: usize = 7;
pub const DAY: Duration = Duration::from_secs(86_400);

/// Each vehicle's fixes. The first two drive now, and so have open trips; the others drove over an earlier midnight.
static TRACES: LazyLock<Vec<Vec<Fix>>> = LazyLock::new(|| {
    let trace = |number: usize| {
        let midnight = Time(FIRST_MORNING).day().plus(1 - number as i32 / 2).span().first;
        let start = if number < 2 { FIRST_MORNING } else { midnight.0 - 200_000 };
        CITY.driver(number, Habits::Taxi, start, 15_000).take(6).flat_map(|drive| drive.fixes).collect()
    };
    (0..VEHICLES).map(trace).collect()
});

/// What the story has done that limits what it may do next.
#[derive(Default)]
pub struct Plot {
    /// The machine at which a client or the operator is waiting, which is left alone.
    waited_at: Option<usize>,
    /// Whether a write may have had a single copy.
    is_fragile: bool,
    /// Whether one copy of some writes was destroyed.
    has_lost_a_copy: bool,
    leaving: BTreeSet<usize>,
    /// The machine that lost its disk.
    pub gone: Option<usize>,
    /// How many fixes each live feed has sent.
    fed: [usize; VEHICLES],
    /// The fewest days that the operator ever asked to keep.
    pub kept_days: Option<u32>,
    pub failure: Option<anyhow::Error>,
}

pub struct Story {
    pub record: Arc<Mutex<Record>>,
    pub plot: Mutex<Plot>,
    /// Of machines that join.
    options: Options,
}

fn vehicle(number: usize) -> VehicleId {
    format!("vehicle-{number}").into()
}

/// A trip whose first edge is its own, with that edge.
pub fn marker(lab: &Lab) -> (String, Row) {
    let edge = format!("marker-{}", lab.below(1 << 40));
    // Long enough for the paper's model to count its first edge.
    let edges = [edge.as_str(), "e0", "e1", "e2", "e3"].map(Into::into).into();
    let trip = GivenTrip { id: edge.clone(), edges, ..GivenTrip::default() };
    (edge, trip_row(&trip))
}

impl Story {
    /// `founders` are the options of the first machines.
    pub fn new(founders: &Options) -> Self {
        let has_three_copies = founders.wanted.replicas == Some(3) && founders.expect_nodes >= 3;
        let plot = Plot { is_fragile: !has_three_copies || founders.grace != Duration::MAX, ..Plot::default() };
        let options = Options { joins: true, wanted: WantedSettings::default(), expect_nodes: 0, ..founders.clone() };
        Self { record: Arc::default(), plot: plot.into(), options }
    }

    pub fn step(&self, lab: &Arc<Lab>) {
        lab.tick(Duration::from_millis(200));
        let machine = lab.below(lab.machines().end);
        if self.plot.lock().waited_at == Some(machine) {
            return;
        }
        // Whoever waits for owners cannot begin in the middle of one's work.
        let may_wait = lab.is_at_top();
        match lab.below(257) {
            0..70 => lab.run(machine, Role::ALL[lab.below(Role::ALL.len())]),
            70..85 => Role::ALL.into_iter().for_each(|role| lab.run(machine, role)),
            85..105 => self.write(lab, machine),
            105..120 => self.feed(lab, machine),
            120..142 => lab.machines().filter(|_| lab.below(3) > 0).for_each(|machine| lab.detect(machine)),
            142..155 => deliver_one_late(lab),
            155..162 => lab.crash(machine),
            162..186 if self.plot.lock().gone != Some(machine) => lab.mend(machine),
            186..189 => lab.split(machine, lab.machines().filter(|_| lab.below(5) > 0)),
            189..192 => {
                let others: Vec<_> = lab.machines().filter(|&other| other != machine && lab.below(3) > 0).collect();
                let is_mute = lab.below(2) == 0;
                let cuts = others.into_iter().map(|other| if is_mute { (machine, other) } else { (other, machine) });
                lab.state.lock().cuts.extend(cuts);
            }
            192..194 => {
                lab.state.lock().machines[machine].is_paused = true;
                lab.tick(Duration::from_millis(3100));
            }
            194..197 => lab.disk(machine).set_full(true),
            197..201 if lab.machines().end < MOST_MACHINES => _ = lab.add(self.options.clone()),
            201 if may_wait && lab.machines().end < MOST_MACHINES => self.add_stranger(lab),
            202..206 => self.leave(lab, machine),
            206..208 => self.lose_disk(lab, machine),
            208..210 => self.damage(lab, machine),
            210..212 => self.skew(lab, machine),
            212..222 if may_wait => self.wait_at(lab, machine, |replica| self.write_and_wait(lab, replica)),
            222..224 if may_wait => self.wait_at(lab, machine, |replica| self.forget(lab, replica)),
            224..226 if may_wait => self.wait_at(lab, machine, |replica| self.change_replicas(lab, replica)),
            226 if may_wait => self.wait_at(lab, machine, |replica| self.keep_days(lab, replica)),
            227..229 => slow::set_sickness(lab, machine, Some(Sickness::ALL[lab.below(Sickness::ALL.len())])),
            229..236 if may_wait => self.wait_at(lab, machine, |replica| self.read_events(lab, replica)),
            _ => lab.tick(Duration::from_millis(2900)),
        }
        if let Err(failure) = check::settled_writes(lab, &self.record.lock()) {
            self.plot.lock().failure.get_or_insert(failure);
        }
    }

    fn wait_at(&self, lab: &Lab, machine: usize, act: impl FnOnce(&Replica)) {
        self.plot.lock().waited_at = Some(machine);
        lab.replica(machine).inspect(|replica| act(replica));
        self.plot.lock().waited_at = None;
    }

    /// A node that has not met the cluster may acknowledge a write alone.
    fn note_try(&self, lab: &Lab, replica: &Replica, rows: &[Row]) {
        let may_be_alone = replica.view().formed && !lab.is_member(replica);
        self.plot.lock().is_fragile |= may_be_alone;
        self.record.lock().tried.extend_from_slice(rows);
    }

    fn store(&self, lab: &Lab, replica: &Replica, rows: Vec<Row>, origin: Origin) -> Option<cluster::Written> {
        self.note_try(lab, replica, &rows);
        let makes_events = origin == Origin::Live && lab.is_member(replica);
        let written = cluster::write(replica, &rows, origin).ok()?;
        if makes_events {
            self.record.lock().acknowledged_live.extend_from_slice(&rows);
        }
        self.record.lock().acknowledged.extend(rows);
        Some(written)
    }

    /// Any stretch of a vehicle's fixes, so that they come late, out of order and more than once; or a given trip.
    fn write(&self, lab: &Lab, machine: usize) {
        let Some(replica) = lab.replica(machine) else { return };
        let number = lab.below(VEHICLES);
        let rows = if lab.below(3) == 0 {
            let trip = GivenTrip {
                id: lab.below(1 << 40).to_string(),
                vehicle: number.is_multiple_of(2).then(|| vehicle(number).to_string()),
                start: (lab.below(2) == 0).then(|| (Time(FIRST_MORNING) - DAY * lab.below(3) as u32).0),
                edges: (0..=lab.below(6)).map(|_| format!("e{}", lab.below(5))).collect(),
                ..GivenTrip::default()
            };
            vec![trip_row(&trip)]
        } else {
            let fixes = &TRACES[number][lab.below(TRACES[number].len())..];
            fix_rows(&vehicle(number), &fixes[..fixes.len().min(1 + lab.below(20))]).collect()
        };
        self.store(lab, &replica, rows, if lab.below(2) == 0 { Origin::Live } else { Origin::File });
    }

    /// A vehicle's next few fixes go to a Dispatcher, as a phone's do.
    fn feed(&self, lab: &Lab, machine: usize) {
        let number = lab.below(VEHICLES);
        let mut plot = self.plot.lock();
        let fixes = &TRACES[number][plot.fed[number]..];
        let fixes = &fixes[..fixes.len().min(1 + lab.below(8))];
        plot.fed[number] += fixes.len();
        drop(plot);
        let rows: Vec<Row> = fix_rows(&vehicle(number), fixes).collect();
        lab.replica(machine).inspect(|replica| self.note_try(lab, replica, &rows));
        let record = self.record.clone();
        let sent = rows.clone();
        let stored = Responder::new(move |outcome| {
            if outcome.is_ok() {
                record.lock().acknowledged.extend(sent);
            }
        });
        if let Some(replica) = lab.replica(machine) {
            replica.dispatch(rows, stored);
        }
    }

    /// A client writes a marker, and waits until it is in the model.
    pub fn write_and_wait(&self, lab: &Lab, replica: &Replica) {
        let (edge, row) = marker(lab);
        let is_to_cluster = lab.is_member(replica);
        let Some(written) = self.store(lab, replica, vec![row], Origin::File) else { return };
        let outcome =
            if lab.below(2) == 0 { barrier::settle(replica) } else { barrier::await_counts(replica, written) };
        if outcome.is_err() || !is_to_cluster {
            return;
        }
        self.record.lock().markers.push(Marker::settled_at(lab, replica, edge));
    }

    fn read_events(&self, lab: &Lab, replica: &Replica) {
        let mut follower = self.record.lock().follower.clone();
        if lab.is_member(replica) && follower.read_page(replica).is_ok() {
            self.record.lock().follower = follower;
        }
    }

    /// A lone node with another map and a trip of its own starts again, as a joiner.
    fn add_stranger(&self, lab: &Arc<Lab>) {
        let fault_rate = std::mem::take(&mut lab.state.lock().fault_rate);
        let machine = lab.add(Options { joins: false, ..self.options.clone() });
        lab.state.lock().machines[machine].is_stranger = true;
        if let Some(replica) = lab.replica(machine) {
            let trip = GivenTrip { id: format!("{machine}"), edges: vec!["e1".into()], ..GivenTrip::default() };
            self.record.lock().tried.push(trip_row(&trip));
            _ = cluster::write(&replica, &[trip_row(&trip)], Origin::File);
            _ = admin::load_roads(&replica, &city::streets(3), false);
        }
        lab.crash(machine);
        lab.state.lock().machines[machine].options.joins = true;
        lab.start(machine);
        lab.state.lock().fault_rate = fault_rate;
    }

    fn leave(&self, lab: &Lab, machine: usize) {
        let mut plot = self.plot.lock();
        let founders = lab.state.lock().machines[0].options.expect_nodes;
        let is_spare = (0..founders).any(|other| other != machine && !plot.leaving.contains(&other));
        let Some(replica) = lab.replica(machine) else { return };
        if is_spare && !plot.has_lost_a_copy && self.options.grace == Duration::MAX && lab.is_member(&replica) {
            plot.leaving.insert(machine);
            plot.is_fragile = true;
            drop(plot);
            _ = admin::remove(&replica, replica.id(), false);
        }
    }

    /// Once in a run, and only where every write so far had two copies.
    fn may_lose_a_copy(&self) -> bool {
        let mut plot = self.plot.lock();
        !plot.is_fragile && !std::mem::replace(&mut plot.has_lost_a_copy, true)
    }

    fn lose_disk(&self, lab: &Lab, machine: usize) {
        if self.may_lose_a_copy() {
            self.plot.lock().gone = Some(machine);
            lab.crash(machine);
        }
    }

    fn damage(&self, lab: &Lab, machine: usize) {
        let space = [Space::Segments, Space::Counted, Space::AtSnapshot][lab.below(3)];
        if space != Space::Segments || self.may_lose_a_copy() {
            lab.disk(machine).damage(space, &mut fastrand::Rng::with_seed(lab.below(1 << 40) as u64));
        }
    }

    /// Any clock may be minutes off. Only the second machine's may be off by a year.
    fn skew(&self, lab: &Lab, machine: usize) {
        let minutes = lab.below(9) as i64 - 4;
        let skew = if machine == 1 { minutes * 100 * DAY.as_millis() as i64 } else { minutes * 60_000 };
        lab.state.lock().machines[machine].skew = skew;
        self.record.lock().had_slow_clock |= machine == 1 && skew < 0;
    }

    fn change_replicas(&self, lab: &Lab, replica: &Replica) {
        let mut plot = self.plot.lock();
        if plot.has_lost_a_copy || !lab.is_member(replica) {
            return;
        }
        plot.is_fragile = true;
        drop(plot);
        _ = admin::change_settings(replica, WantedSettings { replicas: Some(1 + lab.below(3)), ..Default::default() });
    }

    fn forget(&self, lab: &Lab, replica: &Replica) {
        let number = lab.below(VEHICLES);
        let before = (lab.below(2) == 0).then(|| Time(TRACES[number][lab.below(TRACES[number].len())].time));
        let request = Forget { vehicles: vec![vehicle(number)], before, is_dry_run: false };
        if lab.is_member(replica)
            && replica.view().present().count() > 1
            && let Ok(erased) = erase::forget(replica, &request)
        {
            self.record.lock().forgotten.push((vehicle(number), erased.before));
        }
    }

    /// A lone node takes the operator's word for its clock, so it is not asked.
    fn keep_days(&self, lab: &Lab, replica: &Replica) {
        let days = 1 + lab.below(3) as u32;
        if lab.is_member(replica) && replica.view().present().count() > 1 {
            let mut plot = self.plot.lock();
            plot.kept_days = Some(plot.kept_days.map_or(days, |before| before.min(days)));
            drop(plot);
            _ = erase::keep_days(replica, days);
        }
    }
}

fn deliver_one_late(lab: &Lab) {
    let late = lab.state.lock().in_flight.len();
    if late > 0 {
        let at = lab.below(late);
        let (to, request) = lab.state.lock().in_flight.swap_remove(at);
        lab.deliver_late(to, &request);
    }
}
