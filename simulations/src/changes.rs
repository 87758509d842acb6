//! Changes of members, and faults together, that random seeds meet only rarely.

use std::sync::Arc;
use std::time::Duration;

use cluster::{Options, Role, Space, admin, barrier, report, trip_row};
use protocol::{MemberState, ModelKind, NodeId, Origin, Refusal, Row, Time, WantedSettings};
use traces::GivenTrip;

use crate::check;
use crate::lab::{LONGEST_TICK, Lab};
use crate::scenario::settle;

fn founded(members: usize) -> Arc<Lab> {
    let lab = Lab::new(0, Time(city::FIRST_MORNING), Box::new(|_| {}));
    let wanted = WantedSettings { model: Some(ModelKind::PpmC), ..WantedSettings::default() };
    for _ in 0..members {
        lab.add(Options { wanted, expect_nodes: members, grace: Duration::MAX, ..Options::default() });
    }
    settle(&lab, None).unwrap();
    lab
}

fn id(lab: &Lab, machine: usize) -> NodeId {
    lab.state.lock().machines[machine].options.id.clone()
}

/// Two members, of which the second is down, and a joiner that has had time to catch up.
fn half_down_with_a_joiner() -> Arc<Lab> {
    let lab = founded(2);
    lab.crash(1);
    lab.add(Options { joins: true, grace: Duration::MAX, ..Options::default() });
    (0..10).for_each(|_| lab.round(LONGEST_TICK));
    lab
}

fn state(lab: &Lab, machine: usize) -> Option<MemberState> {
    lab.replicas()[0].view().state(&id(lab, machine))
}

#[test]
fn a_join_waits_for_a_majority_of_those_that_were_members() {
    let lab = half_down_with_a_joiner();
    assert_eq!(state(&lab, 2), Some(MemberState::Joining));
    assert!(admin::remove(&lab.replicas()[0], &id(&lab, 1), false).is_err());
    admin::remove(&lab.replicas()[0], &id(&lab, 1), true).unwrap();
    settle(&lab, None).unwrap();
    assert_eq!(state(&lab, 2), Some(MemberState::Active));
}

#[test]
fn a_joiner_that_is_removed_never_counts_as_a_replica() {
    let lab = half_down_with_a_joiner();
    admin::remove(&lab.replicas()[0], &id(&lab, 2), true).unwrap();
    assert_eq!(state(&lab, 2), Some(MemberState::Left));
}

#[test]
fn members_that_are_all_told_to_leave_stay_and_serve() {
    let lab = founded(2);
    lab.state.lock().cuts.extend([(0, 1), (1, 0)]);
    for replica in lab.replicas() {
        admin::remove(&replica, replica.id(), true).unwrap();
    }
    lab.state.lock().cuts.clear();
    (0..10).for_each(|_| lab.round(LONGEST_TICK));
    for machine in 0..2 {
        assert_eq!(state(&lab, machine), Some(MemberState::Leaving));
        assert!(lab.replica(machine).unwrap().is_serving());
    }
}

fn trip_of(vehicle: &str) -> Row {
    let vehicle = Some(vehicle.into());
    trip_row(&GivenTrip { id: "1".into(), vehicle, edges: vec!["a".into()], ..GivenTrip::default() })
}

/// A node that has learned a trip on a map of its own, and starts again as a joiner.
fn add_stranger(lab: &Arc<Lab>) -> usize {
    let stranger = lab.add(Options { grace: Duration::MAX, ..Options::default() });
    let replica = lab.replica(stranger).unwrap();
    cluster::write(&replica, &[trip_of("stranger")], Origin::File).unwrap();
    admin::load_roads(&replica, &city::streets(3), false).unwrap();
    lab.crash(stranger);
    lab.state.lock().machines[stranger].options.joins = true;
    lab.start(stranger);
    stranger
}

#[test]
fn a_batch_of_another_map_whose_source_is_gone_keeps_no_node_from_serving() {
    let lab = founded(3);
    let stranger = add_stranger(&lab);
    lab.machines().for_each(|machine| lab.detect(machine));
    lab.run(stranger, Role::Counter);
    lab.run(0, Role::Counter);
    let trouble = report(&lab.replica(0).unwrap()).trouble;
    assert_eq!(trouble, Some(Refusal::Relearning.to_string()));

    lab.crash(stranger);
    // A write syncs the disk, so that the copy outlasts the restart.
    cluster::write(&lab.replica(0).unwrap(), &[trip_of("member")], Origin::File).unwrap();
    lab.crash(0);
    lab.start(0);
    settle(&lab, Some(stranger)).unwrap();
    barrier::settle(&lab.replica(0).unwrap()).unwrap();
    assert!(lab.replica(0).unwrap().is_serving());
}

/// The second of three members has missed a trip. The third finds all its rows damaged while the first is down.
fn damaged_with_the_other_copy_down() -> Arc<Lab> {
    let lab = founded(3);
    lab.crash(1);
    lab.round(LONGEST_TICK);
    cluster::write(&lab.replica(0).unwrap(), &[trip_of("cab")], Origin::File).unwrap();
    barrier::settle(&lab.replica(0).unwrap()).unwrap();
    lab.crash(0);
    let mut rng = fastrand::Rng::with_seed(0);
    let replica = lab.replica(2).unwrap();
    while lab.disk(2).damage(Space::Segments, &mut rng).is_some() {
        check::stored(&replica).unwrap();
        lab.run(2, Role::Writer);
    }
    lab
}

#[test]
fn a_node_that_lost_a_row_is_no_witness_until_it_has_fetched_it_again() {
    let lab = damaged_with_the_other_copy_down();
    lab.crash(2);
    lab.start(2);
    lab.start(1);
    (0..10).for_each(|_| lab.round(LONGEST_TICK));
    assert!(lab.replicas().iter().all(|replica| replica.ready().is_empty()));

    lab.start(0);
    settle(&lab, None).unwrap();
    lab.crash(0);
    lab.crash(1);
    lab.start(1);
    (0..10).for_each(|_| lab.round(LONGEST_TICK));
    let restarted = lab.replica(1).unwrap();
    assert!(restarted.is_serving());
    assert_eq!(restarted.model().0.model.trips(), 1);
}
