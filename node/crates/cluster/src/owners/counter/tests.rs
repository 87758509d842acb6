//! The Counter of a lone node, stepped with the other owners.

use ppm::{Counts, Model};
use protocol::{Origin, Refusal, Row, Scope, encode};
use traces::GivenTrip;

use crate::api::erase::{Forget, forget};
use crate::api::status::report;
use crate::records::rows::{Content, trip_row};
use crate::runtime::mail::ToCounter;
use crate::runtime::mailbox::MOST_BYTES;
use crate::store::disk::{Disk, Space};
use crate::sync::barrier;
use crate::sync::barrier::Step;
use crate::sync::write::write;
use crate::testing::Solo;

fn learn(solo: &Solo, id: &str, edges: &str) {
    let trip = GivenTrip { id: id.into(), edges: edges.split(' ').map(Into::into).collect(), ..Default::default() };
    let written = write(&solo.replica, &[trip_row(&trip)], Origin::File).unwrap();
    barrier::await_counts(&solo.replica, written).unwrap();
}

fn checksum_of(model: &Model) -> (u64, u64) {
    let counts = Counts::of(model);
    counts.checksum(counts.keys())
}

fn checksum(solo: &Solo) -> (u64, u64) {
    checksum_of(&solo.replica.model().0.model)
}

#[test]
fn a_published_model_never_changes() {
    let solo = Solo::new();
    learn(&solo, "1", "a b c");
    let (first, _) = solo.replica.model();
    let before = checksum(&solo);
    learn(&solo, "2", "a b d");
    assert_ne!(checksum(&solo), before);
    assert_eq!(checksum_of(&first.model), before);
}

#[test]
fn at_the_memory_limit_it_stops_counting_but_stores_and_erases_and_then_counts_again() {
    let solo = Solo::new();
    learn(&solo, "1", "a b c");
    let before = checksum(&solo);
    solo.set_memory_full(true);
    let trip = GivenTrip { id: "2".into(), vehicle: Some("cab".into()), edges: vec!["d".into()], ..Default::default() };
    let written = write(&solo.replica, &[trip_row(&trip)], Origin::File).unwrap();
    assert!(matches!(barrier::await_counts(&solo.replica, written), Err(Refusal::OutOfMemory { .. })));
    assert!(solo.replica.ready().is_empty() && report(&solo.replica).trouble.unwrap().contains("memory_limit"));
    assert!(report(&solo.replica).survey.caught_up, "it would hold up a leave");
    solo.set_memory_full(false);
    forget(&solo.replica, &Forget { vehicles: vec!["cab".into()], before: None, is_dry_run: false }).unwrap();
    assert!(solo.replica.is_serving());
    assert_eq!(checksum(&solo), before);
}

#[test]
fn trips_of_earlier_rules_answer_until_they_are_learned_again() {
    let solo = Solo::new();
    learn(&solo, "1", "a b c");
    let before = checksum(&solo);
    let key = solo.replica.catalog().keys().find(|key| key.kind.is_batch()).unwrap().clone();
    let Ok(Some(Content::Batch(mut batch))) = solo.replica.reader().row(&key) else { panic!() };
    let lines = batch.lines.clone();
    batch.renew(solo.replica.maps().with_rules(1, 1));
    batch.lines = lines;
    // The Learner is not told of its own writes.
    let origin = Origin::Learner(solo.replica.id().clone());
    write(&solo.replica, &[Row { key: key.clone(), value: encode(&batch) }], origin).unwrap();
    barrier::run(&solo.replica, &[Step::Count]).unwrap();
    assert_eq!(solo.replica.model().0.counted, solo.replica.catalog().digests(Scope::Trips).sum());
    assert_eq!(checksum(&solo), before);
    let solo = solo.restart();
    barrier::settle(&solo.replica).unwrap();
    let rules = solo.replica.catalog().get(&key).unwrap().batch.unwrap().map_and_rules;
    assert_eq!((rules, checksum(&solo)), (solo.replica.maps().map_and_rules(), before));
}

#[test]
fn batches_wait_in_the_mailbox_only_up_to_a_size() {
    let solo = Solo::new();
    let key = trip_row(&GivenTrip::default()).key;
    let post = || {
        solo.replica.mail.counter.post(ToCounter::Count(vec![Row { key: key.clone(), value: vec![0; MOST_BYTES / 2] }]))
    };
    assert_eq!([post(), post(), post()], [true, true, false]);
    assert!(solo.replica.mail.counter.post(ToCounter::Offer));
}

#[test]
fn a_restart_takes_the_snapshot_and_what_changed_since() {
    let solo = Solo::new();
    (0..40).for_each(|id| learn(&solo, &id.to_string(), "a b c"));
    learn(&solo, "0", "a b c d e");
    let mut changed = 0;
    let mut count = |_: &[u8], _: &[u8]| {
        changed += 1;
        Ok(())
    };
    solo.disk.scan(Space::AtSnapshot, &[], &mut count).unwrap();
    assert!(changed > 0);
    let before = checksum(&solo);
    let snapshots = solo.disk.snapshots();
    let solo = solo.restart();
    assert_eq!(checksum(&solo), before);
    assert_eq!(solo.disk.snapshots(), snapshots, "a snapshot that is not used is written again");
}
