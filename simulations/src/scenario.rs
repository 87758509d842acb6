//! One seed: a cluster takes writes through every kind of fault, lives with the last of them, heals, and is checked.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use city::FIRST_MORNING;
use cluster::{Disk, Options, Replica, Safeguard, Status, Stop, admin, barrier, report};
use protocol::{ModelKind, Time, WantedSettings};

use crate::lab::{LONGEST_TICK, Lab};
use crate::oracle::STREETS;
use crate::slow::Sickness;
use crate::story::{DAY, Story};
use crate::{check, events, progress};

const STEPS: usize = 150;
/// Longer than a trip stays open, and than a quiet day waits to be sealed.
const QUIET: Duration = Duration::from_secs(610);

/// Gives a hash of all that was said, or what was wrong.
pub fn run(seed: u64, without: Option<Safeguard>) -> Result<u64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let model = [ModelKind::Blend, ModelKind::Paper].get(rng.usize(..6)).copied().unwrap_or(ModelKind::PpmC);
    let replicas = rng.usize(1..=4).min(3);
    let options = Options {
        wanted: WantedSettings { replicas: Some(replicas), order: Some(rng.usize(1..=4)), model: Some(model) },
        expect_nodes: rng.usize(1..=4),
        shared_fixes: [10, 1000][seed as usize % 2],
        large_round_bytes: [Some(1), Some(60), None][seed as usize % 3],
        grace: if rng.u8(..4) == 0 { Duration::from_secs(20) } else { Duration::MAX },
        without,
        ..Options::default()
    };
    let story = Arc::new(Story::new(&options));
    let teller = story.clone();
    let lab = Lab::new(seed, Time(FIRST_MORNING + 120_000), Box::new(move |lab| teller.step(lab)));
    for _ in 0..options.expect_nodes {
        lab.add(options.clone());
    }
    settle(&lab, None)?;
    let map = admin::load_roads(&lab.replicas()[0], &STREETS, false)?;
    admin::load_zones(&lab.replicas()[0], events::SET, Some(&events::ZONES))?;
    lab.state.lock().fault_rate = [0.005, 0.02, 0.06][rng.usize(..3)];
    for _ in 0..STEPS {
        story.step(&lab);
        story.plot.lock().failure.take().map_or(Ok(()), Err)?;
    }
    lab.state.lock().fault_rate = 0.0;
    let_faults_last(&lab, &story).context("while faults last")?;
    heal(&lab, &story)?;
    // In a large round the Counters wait for each other, which on one thread takes far longer than it would.
    if options.large_round_bytes.is_none() && progress::check(&lab, &story)? {
        settle(&lab, None)?;
    }
    let view = lab.replicas()[0].view();
    ensure!(view.roads.as_ref().is_some_and(|roads| roads.id == map), "a join has changed the map");
    ensure!(view.settings.model == model, "a join has changed the settings");
    let kept = story.plot.lock().kept_days.map_or(Time(0), |days| lab.now() - DAY * days);
    ensure!(view.erasures.expired.before <= kept, "a wrong clock has moved the cut-off");
    check::everything(&lab, &story.record.lock())?;
    Ok(lab.state.lock().trace)
}

fn rounds(lab: &Lab, rounds: usize) {
    (0..rounds).for_each(|_| lab.round(LONGEST_TICK));
}

/// Every clock is put right, and time passes until every trip has ended.
fn end_trips(lab: &Lab) {
    let mut state = lab.state.lock();
    state.now = state.now + DAY / 4;
    state.machines.iter_mut().for_each(|machine| machine.skew = 0);
    drop(state);
    lab.tick(QUIET);
}

/// Nothing is mended. Once the splits are detected and the open trips have ended, every node that answers has all
/// that was settled, and neither stores nor counts grow.
fn let_faults_last(lab: &Arc<Lab>, story: &Story) -> Result<()> {
    rounds(lab, 2);
    if let Some(replica) = lab.replicas().into_iter().find(|replica| replica.is_serving() && lab.is_member(replica)) {
        story.write_and_wait(lab, &replica);
    }
    end_trips(lab);
    rounds(lab, 4);
    story.record.lock().markers.iter_mut().for_each(|marker| marker.excused.clear());
    check::settled_writes(lab, &story.record.lock())?;
    for machine in lab.machines().filter(|&machine| lab.disk(machine).has_refused()) {
        let goes_on = lab.replica(machine).is_some_and(|replica| replica.stepped_down().is_none());
        ensure!(!goes_on, "a node whose disk stays full does not step down");
    }
    let sizes = || {
        rounds(lab, 3);
        let bytes: u64 = lab.machines().map(|machine| lab.disk(machine).bytes()).sum();
        let trips: u64 = lab.replicas().iter().map(|replica| replica.model().0.model.trips()).sum();
        (bytes, trips)
    };
    // A hand-off or a removal may still be under way at first.
    let mut before = sizes();
    for _ in 0..8 {
        let after = sizes();
        if after.0 <= before.0 && after.1 <= before.1 {
            return check_exact_if_settled(lab);
        }
        before = after;
    }
    bail!("the stores or the counts keep growing, to {before:?}")
}

/// Where the network is whole, the nodes that work are exact as soon as one of them says that they have settled.
fn check_exact_if_settled(lab: &Lab) -> Result<()> {
    let is_working = |replica: &Arc<Replica>| {
        replica.stepped_down().is_none()
            && replica.view().present().any(|id| id == replica.id())
            && lab.is_member(replica)
    };
    let working: Vec<_> = lab.replicas().into_iter().filter(is_working).collect();
    let has_hung_link = lab.state.lock().machines.iter().any(|machine| machine.has(Sickness::HungLink));
    if !lab.state.lock().cuts.is_empty() || has_hung_link || working.is_empty() {
        return Ok(());
    }
    working.iter().try_for_each(|replica| check::stored(replica).map(drop))?;
    rounds(lab, 1);
    let is_settled = barrier::settle(&working[0]).is_ok();
    let working: Vec<_> = working.into_iter().filter(is_working).collect();
    if is_settled { check::counts(&working) } else { Ok(()) }
}

fn heal(lab: &Arc<Lab>, story: &Story) -> Result<()> {
    let gone = story.plot.lock().gone;
    lab.machines().filter(|&machine| Some(machine) != gone).for_each(|machine| lab.mend(machine));
    let late = std::mem::take(&mut lab.state.lock().in_flight);
    late.iter().for_each(|(to, request)| lab.deliver_late(*to, request));
    rounds(lab, 1);
    // Those late writes have opened trips again.
    lab.tick(QUIET / 2);
    // Reading every row finds those that are damaged.
    lab.replicas().iter().try_for_each(|replica| check::stored(replica).map(drop))?;
    settle(lab, gone)
}

/// Nobody waits at a barrier: the owners get there by themselves.
pub(crate) fn settle(lab: &Lab, gone: Option<usize>) -> Result<()> {
    for _ in 0..80 {
        rounds(lab, 1);
        for machine in lab.machines() {
            if lab.replica(machine).is_some_and(|replica| replica.should_stop() == Some(Stop::Left)) {
                lab.crash(machine);
            }
        }
        let replicas = lab.replicas();
        if let Some(machine) = gone {
            let id = lab.state.lock().machines[machine].options.id.clone();
            _ = admin::remove(&replicas[0], &id, true);
        }
        let status = Status::gather(&replicas[0]);
        let is_everyone = status.reports.len() == replicas.len() && status.view.present().count() == replicas.len();
        if is_everyone && status.is_settled() {
            return Ok(());
        }
    }
    let describe = |replica: &Arc<Replica>| {
        let view = replica.view();
        let members: Vec<_> = view.members.iter().map(|(id, member)| (&**id, member.state)).collect();
        let report = report(replica);
        let figures = (report.backlog, report.survey.counted, report.fitted, report.survey.caught_up, report.trouble);
        format!("\n  {}: {members:?} {figures:?}", replica.id())
    };
    let batches = Status::gather(&lab.replicas()[0]).batches();
    bail!("the cluster does not settle on {batches:?}{}", String::from_iter(lab.replicas().iter().map(describe)))
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn every_seed_ends_exact() {
        (0..200).into_par_iter().for_each(|seed| _ = run(seed, None).unwrap_or_else(|e| panic!("seed {seed}: {e:#}")));
    }

    #[test]
    fn a_seed_replays_exactly() {
        let traces = |seeds: std::ops::Range<u64>| seeds.map(|seed| run(seed, None).unwrap()).collect::<Vec<_>>();
        assert_eq!(traces(0..8), traces(0..8));
        assert_ne!(traces(0..1), traces(1..2));
    }

    /// Any change of the messages changes what a seed does, so `likely_seed` is only where the search begins.
    fn is_caught(without: Safeguard, symptom: &str, likely_seed: u64) -> bool {
        (likely_seed..likely_seed + 1000)
            .any(|seed| run(seed, Some(without)).is_err_and(|error| format!("{error:#}").contains(symptom)))
    }

    #[test]
    fn counting_a_batch_twice_is_caught() {
        assert!(is_caught(Safeguard::Deduplication, "counted 2 times", 4));
    }

    #[test]
    fn dropping_before_the_hand_off_is_caught() {
        assert!(is_caught(Safeguard::HandOff, "acknowledged", 23));
    }

    #[test]
    fn a_full_node_that_goes_on_leading_is_caught() {
        assert!(is_caught(Safeguard::SteppingDown, "does not step down", 4));
    }

    #[test]
    fn answering_after_a_pause_or_a_split_is_caught() {
        assert!(is_caught(Safeguard::CatchingUp, "counted 0 times", 222));
    }

    #[test]
    fn taking_fetched_summaries_as_they_are_is_caught() {
        assert!(is_caught(Safeguard::SummaryCorrection, "counted 0 times", 24));
    }

    #[test]
    fn waiting_for_every_holder_is_caught() {
        assert!(is_caught(Safeguard::MajorityAnswer, "not answered in time", 20));
    }

    #[test]
    fn a_stalled_node_that_goes_on_leading_is_caught() {
        assert!(is_caught(Safeguard::StallWatch, "not learned in time", 29));
    }

    #[test]
    fn a_new_leader_that_does_not_audit_events_is_caught() {
        assert!(is_caught(Safeguard::EventAudit, "the crossings of", 0));
    }

    #[test]
    fn expiring_by_the_fastest_clock_is_caught() {
        assert!(is_caught(Safeguard::MajorityClock, "a wrong clock", 3));
    }
}
