//! The Learner of a lone node, stepped with the other owners.

use city::{City, Habits};
use traces::Fix;

use super::*;
use crate::api::admin;
use crate::sync::barrier;
use crate::testing::Solo;

/// A node with roads, and a drive of 40 fixes or more, one a second, that ended `age` ago.
fn drive_that_ended(age: Duration) -> (Solo, Vec<Fix>) {
    let solo = Solo::new();
    let streets = city::streets(8);
    admin::load_roads(&solo.replica, &streets, false).unwrap();
    let city = City::new(&streets, 1);
    let mut fixes = city.driver(0, Habits::Commuter, 0, 1000).find(|drive| drive.fixes.len() >= 40).unwrap().fixes;
    let shift = (solo.replica.world.now() - age).0 - fixes[fixes.len() - 1].time;
    fixes.iter_mut().for_each(|fix| fix.time += shift);
    (solo, fixes)
}

fn trips(solo: &Solo) -> u64 {
    solo.replica.model().0.model.trips()
}

#[test]
fn a_late_trip_stays_open_while_its_fixes_arrive() {
    let (solo, fixes) = drive_that_ended(Duration::from_secs(3600));
    for fix in &fixes {
        solo.write("cab", &[*fix], Origin::Live).unwrap();
        solo.pass(Duration::from_millis(1500));
        assert_eq!(trips(&solo), 0);
    }
    solo.pass(Duration::from_secs(10));
    assert_eq!(trips(&solo), 1);
}

#[test]
fn waiting_closes_an_old_trip_and_a_recent_one_ends_by_silence() {
    for (age, trips_at_once) in [(301, 1), (200, 0)] {
        let (solo, fixes) = drive_that_ended(Duration::from_secs(age));
        let written = solo.write("cab", &fixes, Origin::Live).unwrap();
        barrier::await_counts(&solo.replica, written).unwrap();
        assert_eq!(trips(&solo), trips_at_once);
        solo.pass(Duration::from_secs(105));
        assert_eq!(trips(&solo), 1);
    }
}

#[test]
fn a_drive_that_the_matcher_panics_on_is_set_aside_and_named() {
    let (solo, fixes) = drive_that_ended(Duration::from_secs(3600));
    let mut poisoned = fixes.clone();
    let shift = drives::POISONED_START - fixes[0].time;
    poisoned.iter_mut().for_each(|fix| fix.time += shift);
    solo.write("cab", &[poisoned, fixes].concat(), Origin::File).unwrap();
    barrier::settle(&solo.replica).unwrap();
    assert_eq!(trips(&solo), 1);
    assert!(crate::api::status::report(&solo.replica).trouble.unwrap().contains("cab@2020-"));
}

#[test]
fn one_more_fix_of_a_long_drive_reads_only_its_end() {
    let (solo, _) = drive_that_ended(Duration::ZERO);
    let now = solo.replica.world.now().0;
    let northward = |step: i64| Fix {
        time: now - 10_000 * (3000 - step),
        at: roads::Point { lat: 15_000 * step as i32 + (step * step % 97) as i32, lon: 0 },
        occupied: Some(true),
    };
    let bytes_for = |steps: std::ops::Range<i64>| {
        let before = solo.disk.moved_bytes();
        let written = solo.write("cab", &Vec::from_iter(steps.map(northward)), Origin::Live).unwrap();
        barrier::await_counts(&solo.replica, written).unwrap();
        solo.disk.moved_bytes() - before
    };
    let whole = bytes_for(0..2990);
    assert!(bytes_for(2990..2991) < whole / 8, "{} of {whole}", bytes_for(2991..2992));
    solo.pass(Duration::from_secs(320));
    assert_eq!(admin::account(&solo.replica, &["cab".into()]).unwrap().driving_fixes, 2991);
}

#[test]
fn a_day_is_sealed_once_it_is_quiet() {
    let (solo, fixes) = drive_that_ended(Duration::from_secs(400));
    let unsealed = || seal::unsealed(&solo.replica.catalog(), &solo.replica.maps(), &"cab".into());
    solo.write("cab", &fixes, Origin::Live).unwrap();
    solo.pass(Duration::from_secs(60));
    assert_eq!(unsealed().first().and_then(RowKey::day), Some(Time(fixes[0].time).day()));
    solo.pass(Duration::from_secs(600));
    assert!(unsealed().is_empty());
}
