//! One seed: a cluster takes writes through every kind of fault, heals, and is checked.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use city::{City, FIRST_MORNING, Habits};
use cluster::{Options, Safeguard, Stop, fix_rows, trip_row};
use parking_lot::Mutex;
use protocol::{ModelKind, Report, Row, Stage, WantedSettings};
use roads::Extract;
use traces::GivenTrip;

use crate::check::{self, Record};
use crate::lab::Lab;

const STEPS: usize = 150;
const VEHICLES: usize = 6;
const MOST_MACHINES: usize = 7;

pub(crate) static STREETS: LazyLock<Extract> = LazyLock::new(|| city::streets(8));
pub(crate) static CITY: LazyLock<City> = LazyLock::new(|| City::new(&STREETS, 1));

/// Gives a hash of all that was said, or what was wrong.
pub fn run(seed: u64, without: Option<Safeguard>) -> Result<u64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let model = [ModelKind::Blend, ModelKind::Paper].get(rng.usize(..6)).copied().unwrap_or(ModelKind::PpmC);
    let wanted =
        WantedSettings { replicas: Some(rng.usize(1..=4).min(3)), order: Some(rng.usize(1..=4)), model: Some(model) };
    let founders = rng.usize(1..=4);
    let story =
        Arc::new(Story { record: Mutex::default(), options: Options { without, joins: true, ..Options::default() } });
    let lab = Lab::new(seed, FIRST_MORNING + 120_000, {
        let story = story.clone();
        Box::new(move |lab| story.step(lab))
    });
    for _ in 0..founders {
        lab.add(Options { wanted, expect_nodes: founders, without, ..Options::default() });
    }
    settle(&lab, &story)?;
    lab.replicas()[0].load_roads(&STREETS, false)?;
    lab.state.lock().fault_rate = [0.01, 0.03, 0.08][rng.usize(..3)];
    (0..STEPS).for_each(|_| story.step(&lab));
    let_faults_last(&lab)?;
    heal(&lab, &story)?;
    check::everything(&lab, &story.record.lock())?;
    Ok(lab.state.lock().trace)
}

struct Story {
    record: Mutex<Record>,
    /// Of machines that join.
    options: Options,
}

impl Story {
    fn step(&self, lab: &Arc<Lab>) {
        lab.tick(50);
        let machine = lab.below(lab.size());
        if self.record.lock().operating == Some(machine) {
            return;
        }
        match lab.below(202) {
            0..80 => lab.run(machine, Stage::ALL[lab.below(4)]),
            80..115 => self.write(lab, machine),
            115..135 => (0..lab.size()).filter(|_| lab.below(3) > 0).for_each(|machine| lab.detect(machine)),
            135..150 => {
                let late = lab.state.lock().in_flight.len();
                let request = (late > 0).then(|| lab.below(late)).map(|at| lab.state.lock().in_flight.swap_remove(at));
                request.and_then(|(to, request)| lab.deliver(to, &request));
            }
            150..157 => lab.crash(machine),
            157..178 => self.mend(lab, machine),
            178..182 => lab.state.lock().machines[machine].side = 1,
            182..184 => lab.state.lock().machines[machine].paused = true,
            184..186 => lab.state.lock().machines[machine].platter.lock().full = true,
            186..191 if lab.size() < MOST_MACHINES => _ = lab.add(self.options.clone()),
            191..195 => self.leave(lab, machine),
            195..197 => self.lose_disk(lab, machine),
            // These wait for passes, so they cannot begin in the middle of one.
            197..199 if lab.state.lock().depth == 0 => self.forget(lab, machine),
            199..201 if lab.state.lock().depth == 0 => self.change_replicas(lab, machine),
            _ => lab.tick(2900),
        }
    }

    fn mend(&self, lab: &Arc<Lab>, number: usize) {
        let mut state = lab.state.lock();
        let machine = &mut state.machines[number];
        (machine.side, machine.paused, machine.platter.lock().full) = (0, false, false);
        drop(state);
        if !self.record.lock().gone.contains(&number) {
            lab.start(number);
        }
    }

    /// Any stretch of a vehicle's fixes, so that they come late, out of order and more than once.
    fn write(&self, lab: &Lab, machine: usize) {
        let Some(replica) = lab.replica(machine) else { return };
        let number = lab.below(VEHICLES);
        let vehicle: Arc<str> = format!("vehicle-{number}").into();
        let rows: Vec<Row> = if lab.below(3) == 0 {
            let edges = (0..=lab.below(6)).map(|_| format!("e{}", lab.below(5))).collect();
            let (id, vehicle) =
                (lab.below(1 << 30).to_string(), (number.is_multiple_of(2)).then(|| vehicle.to_string()));
            vec![trip_row(&GivenTrip { id, vehicle, edges, ..GivenTrip::default() })]
        } else {
            let drives = CITY.driver(number, Habits::Taxi, FIRST_MORNING, 15_000).take(6);
            let fixes: Vec<_> = drives.flat_map(|drive| drive.fixes).collect();
            let start = lab.below(fixes.len());
            fix_rows(&vehicle, &fixes[start..fixes.len().min(start + 1 + lab.below(20))]).collect()
        };
        self.record.lock().tried.extend(rows.clone());
        if replica.write(&rows, lab.below(2) == 0).is_ok() {
            self.record.lock().acknowledged.extend(rows);
        }
    }

    fn staying(&self, lab: &Lab) -> BTreeSet<usize> {
        let record = self.record.lock();
        (0..lab.size()).filter(|number| !record.leaving.contains(number) && !record.gone.contains(number)).collect()
    }

    fn leave(&self, lab: &Lab, machine: usize) {
        let spare = self.staying(lab).len() > 1 && self.record.lock().gone.is_empty();
        if let Some(replica) = lab.replica(machine).filter(|_| spare) {
            self.record.lock().leaving.insert(machine);
            let _ = replica.remove(replica.id(), false);
        }
    }

    /// Once in a run, and only where every write so far had two copies.
    fn lose_disk(&self, lab: &Lab, machine: usize) {
        let (mut record, mut state) = (self.record.lock(), lab.state.lock());
        let first = &state.machines[0].options;
        if first.wanted.replicas == Some(3)
            && first.expect_nodes >= 3
            && record.gone.is_empty()
            && record.leaving.is_empty()
            && !record.resized
        {
            record.gone.insert(machine);
            state.machines[machine].replica = None;
            *state.machines[machine].platter.lock() = Default::default();
            state.machines[machine].platter.lock().full = true;
        }
    }

    fn change_replicas(&self, lab: &Lab, machine: usize) {
        let Some(replica) = lab.replica(machine).filter(|_| self.record.lock().gone.is_empty()) else { return };
        self.record.lock().resized = true;
        self.record.lock().operating = Some(machine);
        let _ = replica.change_settings(WantedSettings { replicas: Some(1 + lab.below(3)), ..Default::default() });
        self.record.lock().operating = None;
    }

    fn forget(&self, lab: &Lab, machine: usize) {
        let vehicle: Arc<str> = format!("vehicle-{}", lab.below(VEHICLES)).into();
        self.record.lock().operating = Some(machine);
        let cutoff = lab.replica(machine).and_then(|replica| replica.forget(std::slice::from_ref(&vehicle)).ok());
        let mut record = self.record.lock();
        record.operating = None;
        record.forgotten.extend(cutoff.map(|cutoff| (vehicle, cutoff)));
    }
}

/// Nothing more is written and nothing is mended. Once the open trips have ended, no store may grow.
fn let_faults_last(lab: &Arc<Lab>) -> Result<()> {
    lab.state.lock().fault_rate = 0.0;
    let run_rounds = |rounds: usize| {
        for _ in 0..rounds {
            lab.tick(2000);
            for machine in 0..lab.size() {
                lab.detect(machine);
                Stage::ALL.into_iter().for_each(|stage| lab.run(machine, stage));
            }
        }
        lab.replicas().iter().map(|replica| replica.report().stored_bytes).sum::<u64>()
    };
    // Two days, in steps too short to pass for a pause.
    (0..86_400).for_each(|_| lab.tick(2000));
    let before = run_rounds(10);
    let after = run_rounds(5);
    if after > before {
        let troubles: Vec<_> = lab.replicas().iter().filter_map(|replica| replica.report().trouble).collect();
        bail!("the stores grow from {before} to {after} bytes while a fault lasts: {troubles:?}");
    }
    Ok(())
}

fn heal(lab: &Arc<Lab>, story: &Story) -> Result<()> {
    lab.state.lock().fault_rate = 0.0;
    (0..lab.size()).for_each(|machine| story.mend(lab, machine));
    let late = std::mem::take(&mut lab.state.lock().in_flight);
    late.iter().for_each(|(to, request)| drop(lab.deliver(*to, request)));
    settle(lab, story)
}

fn settle(lab: &Arc<Lab>, story: &Story) -> Result<()> {
    for _ in 0..60 {
        lab.tick(100);
        (0..lab.size()).for_each(|machine| lab.detect(machine));
        Stage::ALL.into_iter().for_each(|stage| (0..lab.size()).for_each(|machine| lab.run(machine, stage)));
        for machine in 0..lab.size() {
            if lab.replica(machine).is_some_and(|replica| replica.should_stop() == Some(Stop::Left)) {
                lab.crash(machine);
            }
        }
        let (replicas, gone) = (lab.replicas(), story.record.lock().gone.clone());
        for id in gone.into_iter().map(|machine| lab.state.lock().machines[machine].options.id.clone()) {
            let _ = replicas[0].remove(&id, true);
        }
        let status = replicas[0].status();
        if status.is_settled()
            && status.reports.len() == replicas.len()
            && status.view.present().count() == replicas.len()
        {
            return Ok(());
        }
    }
    let state = |replica: &Arc<cluster::Replica>| {
        let (view, Report { backlog, counted, fitted, trouble, .. }) = (replica.view(), replica.report());
        let members: Vec<_> = view.members.iter().map(|(id, member)| (id, member.state)).collect();
        format!("\n  {}: {members:?} {backlog:?} counted {counted:x}, fitted {fitted}, {trouble:?}", replica.id())
    };
    let (batches, states) = (lab.replicas()[0].status().batches(), String::from_iter(lab.replicas().iter().map(state)));
    bail!("the cluster does not settle on the batches {batches:x?}{states}")
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    /// A leader's disk fills while trips are open.
    const FULL_LEADER: u64 = 198;

    #[test]
    fn a_leader_that_writes_its_trips_again_and_again_is_caught() {
        assert!(run(FULL_LEADER, None).unwrap_err().to_string().contains("the stores grow"));
    }

    #[test]
    fn every_seed_ends_exact() {
        // In the last two, a founder is alone while settings are changed, on its own side or on the other.
        (0..300)
            .into_par_iter()
            .filter(|&seed| seed != FULL_LEADER)
            .chain([4171, 733])
            .for_each(|seed| _ = run(seed, None).unwrap_or_else(|e| panic!("seed {seed}: {e}")));
    }

    #[test]
    fn a_seed_replays_exactly() {
        let traces = |seeds: std::ops::Range<u64>| seeds.map(|seed| run(seed, None).unwrap()).collect::<Vec<_>>();
        assert_eq!(traces(0..8), traces(0..8));
        assert_ne!(traces(0..1), traces(1..2));
    }

    fn is_caught(without: Safeguard, symptom: &str) -> bool {
        (0..300).any(|seed| run(seed, Some(without)).is_err_and(|error| error.to_string().contains(symptom)))
    }

    #[test]
    fn counting_a_batch_twice_is_caught() {
        assert!(is_caught(Safeguard::Deduplication, "counts differ"));
    }

    #[test]
    fn dropping_before_the_hand_off_is_caught() {
        assert!(is_caught(Safeguard::HandOff, "acknowledged"));
    }
}
