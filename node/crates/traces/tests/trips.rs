//! What fixes are taken for: synthetic trackers, phones and ways of travel. Places are in metres east and north.

use roads::Point;
use wayahead_traces::{Activity, Fix, split};

/// A whole minute.
const START: i64 = 1_700_000_040_000;

fn fix(second: i64, east: f64, north: f64) -> Fix {
    let at = Point::from_degrees(10.0 + north / 111_195.0, 10.0 + east / 109_506.0).unwrap();
    Fix { time: START + 1000 * second, at, occupied: None }
}

/// Eastward, with a few metres of jitter. Each stage has its seconds and its speed.
fn travel(interval: i64, stages: &[(i64, f64)]) -> Vec<Fix> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut fixes = Vec::new();
    let mut east = 0.0;
    let speeds = stages.iter().flat_map(|&(seconds, speed)| (0..seconds).map(move |_| speed));
    for (second, speed) in (0..).zip(speeds) {
        if second % interval == 0 {
            fixes.push(fix(second, east + 6.0 * rng.f64(), 6.0 * rng.f64()));
        }
        east += speed;
    }
    fixes
}

fn activities(fixes: &[Fix]) -> Vec<Activity> {
    let mut sorted = fixes.to_vec();
    sorted.sort();
    let trips = split(&sorted);
    assert_eq!(trips.iter().map(|trip| trip.fixes.len()).sum::<usize>(), fixes.len());
    trips.iter().map(|trip| trip.activity).collect()
}

#[test]
fn a_cyclist_is_left_out_and_a_bus_of_the_same_mean_speed_is_not() {
    let cyclist = [(120, 4.2), (30, 0.0), (60, 5.2), (90, 3.5)].repeat(4);
    let bus = [(40, 10.0), (15, 3.0), (70, 0.0)].repeat(10);
    for interval in [1, 5, 15] {
        assert_eq!(activities(&travel(interval, &cyclist)), [Activity::Cycle], "every {interval} s");
        assert_eq!(activities(&travel(interval, &bus)), [Activity::Drive], "every {interval} s");
    }
}

#[test]
fn a_slow_car_and_a_jam_are_drives() {
    assert_eq!(activities(&travel(5, &[(300, 5.3)])), [Activity::Drive]);
    for jam in [&[(60, 12.0), (1500, 1.2), (60, 12.0)][..], &[(90, 12.0), (900, 1.0)], &[(900, 1.0), (90, 12.0)]] {
        assert_eq!(activities(&travel(5, jam)), [Activity::Drive], "{jam:?}");
    }
}

#[test]
fn the_walk_from_a_parked_car_is_left_out() {
    let mut fixes = travel(5, &[(300, 12.0)]);
    fixes.extend((0..100).map(|step| fix(300 + 5 * step, 3600.0, 6.5 * step as f64)));
    assert_eq!(activities(&fixes), [Activity::Drive, Activity::Walk]);
}

#[test]
fn a_tracker_that_reports_seldom_has_trips_between_its_stays() {
    for interval in [310, 420, 600] {
        let fixes = travel(interval, &[(3600, 9.0), (3600, 0.0), (3600, 9.0)]);
        assert_eq!(activities(&fixes), [Activity::Drive, Activity::Stay, Activity::Drive], "every {interval} s");
    }
}

#[test]
fn a_silence_ends_a_trip_unless_the_vehicle_kept_its_speed() {
    let with_silence = |speed: f64| {
        let mut fixes = travel(5, &[(200, 20.0), (500, speed), (200, 20.0)]);
        fixes.drain(40..140);
        activities(&fixes)
    };
    assert_eq!(with_silence(19.0), [Activity::Drive]);
    assert_eq!(with_silence(1.0), [Activity::Drive; 2]);
}

#[test]
fn a_parked_phone_that_bounces_to_towers_has_no_drive() {
    for (period, length) in [(5, 1), (9, 2), (11, 3)] {
        let report = |number: i64| match number % period < length {
            true => fix(60 * number, [900.0, -1400.0][(number / period % 2) as usize], 300.0),
            false => fix(60 * number, (number % 7) as f64, 0.0),
        };
        let fixes: Vec<Fix> = (length..20 * period).map(report).collect();
        assert!(!activities(&fixes).contains(&Activity::Drive), "{length} in {period}");
    }
}

#[test]
fn fixes_of_one_minute_are_ordered_along_the_way() {
    for [east, north] in [[1.0, 0.0], [-1.0, 0.0], [0.0, -1.0], [0.6, -0.8]] {
        let report = |step: i64| fix(step / 6 * 60, 120.0 * east * step as f64, 120.0 * north * step as f64);
        let mut fixes: Vec<Fix> = (0..36).map(report).collect();
        fixes.sort();
        let trips = split(&fixes);
        assert_eq!((trips.len(), (trips[0].metres() / 10.0).round()), (1, 420.0), "toward {east}, {north}");
    }
}
