//! Kinds of fault that have troubled users of other matchers. Positions are in metres east and north.

use roads::{Class, Direction, Extract, Point, Roads, Way};
use traces::{Activity, Fix, TripRules};

fn point(east: i32, north: i32) -> Point {
    Point::from_degrees(10.0 + f64::from(north) / 111_195.0, 10.0 + f64::from(east) / 109_506.0).unwrap()
}

/// Street 1-2-3-4-5 runs east, with a junction every 200 m. Street 6-7-8 runs 150 m north of 2-3-4 and is joined
/// to it. A dead end runs 300 m south from 3 to 9. Street 10-11 lies 400 m beyond 5, and joins nothing.
fn town() -> Roads {
    let places = [
        (0, 0),
        (200, 0),
        (400, 0),
        (600, 0),
        (800, 0),
        (200, 150),
        (400, 150),
        (600, 150),
        (400, -300),
        (1200, 0),
        (1800, 0),
    ];
    let streets: [&[i64]; 5] = [&[1, 2, 3, 4, 5], &[2, 6, 7, 8, 4], &[3, 7], &[3, 9], &[10, 11]];
    let way = |(nodes, id): (&[i64], i64)| Way {
        id,
        nodes: nodes.into(),
        name: String::new(),
        class: Class::Residential,
        direction: Direction::Both,
        speed_limit: None,
    };
    let nodes = (1..).zip(places.map(|(east, north)| point(east, north))).collect();
    Roads::new(
        &Extract { nodes, ways: streets.into_iter().zip(1..).map(way).collect(), restrictions: Vec::new() }.tidied(),
    )
}

fn every(seconds: i64, places: impl IntoIterator<Item = (i32, i32)>) -> Vec<Fix> {
    (0..)
        .zip(places)
        .map(|(at, (east, north))| Fix { time: at * seconds * 1000, at: point(east, north), occupied: None })
        .collect()
}

fn along(from: i32, to: i32, step: usize) -> impl Iterator<Item = (i32, i32)> + Clone {
    (from..=to).step_by(step).map(|east| (east, 0))
}

fn matched(mut fixes: Vec<Fix>) -> Vec<String> {
    fixes.sort();
    let (roads, trips) = (town(), traces::split(&fixes, &TripRules::default()));
    let pieces = trips
        .iter()
        .filter(|trip| trip.activity == Activity::Drive)
        .flat_map(|trip| wayahead_matching::pieces(&roads, &trip.fixes));
    let ids = |piece: wayahead_matching::Piece| {
        assert!(piece.visits.iter().all(|visit| visit.seconds.is_finite()));
        piece.edges().map(|edge| roads.id(edge)).collect::<Vec<_>>().join(" ")
    };
    pieces.map(ids).collect()
}

const STRAIGHT: [&str; 1] = ["1_2 2_3 3_4 4_5"];

#[test]
fn the_roads_between_sparse_fixes_are_filled_in() {
    assert_eq!(matched(every(60, [(50, 4), (750, -6)])), STRAIGHT);
}

#[test]
fn a_fix_a_few_metres_behind_the_last_is_no_u_turn() {
    for seconds in [1, 5, 20] {
        assert_eq!(matched(every(seconds, along(50, 410, 60).chain([(396, 3)]).chain(along(450, 750, 60)))), STRAIGHT);
    }
}

#[test]
fn jitter_while_standing_is_no_trip_round_the_block() {
    for (stop, spread) in [(300, 8), (400, 15), (300, 22)] {
        let jitter = (0..40).map(|at| (stop + at * 7919 % (2 * spread) - spread, at * 104_729 % (2 * spread) - spread));
        assert_eq!(
            matched(every(5, along(50, stop, 50).chain(jitter).chain(along(stop + 50, 750, 50)))),
            STRAIGHT,
            "{spread} m"
        );
    }
}

#[test]
fn a_real_drive_up_a_side_road_and_back_has_both_directions() {
    for step in [10, 25, 50] {
        let side = (0..=200).step_by(step).map(|driven: i32| (400, (driven - 100).abs() - 100));
        let fixes = every(step as i64 / 5, along(50, 390, step).chain(side).chain(along(420, 750, step)));
        assert_eq!(matched(fixes), ["1_2 2_3 3_9 9_3 3_4 4_5"], "every {step} m");
    }
}

#[test]
fn one_fix_far_to_the_side_is_dropped() {
    for wild in [(400, 150), (400, -120), (430, 75), (400, 5000)] {
        assert_eq!(
            matched(every(4, along(50, 350, 50).chain([wild]).chain(along(450, 750, 50)))),
            STRAIGHT,
            "{wild:?}"
        );
    }
}

#[test]
fn the_same_position_for_three_minutes_is_no_gap() {
    assert_eq!(matched(every(20, along(50, 350, 150).chain([(350, 0); 9]).chain(along(450, 750, 150)))), STRAIGHT);
}

#[test]
fn runs_on_roads_that_do_not_connect_are_two_pieces() {
    assert_eq!(matched(every(20, along(50, 750, 100).chain(along(1250, 1750, 100)))), [STRAIGHT[0], "10_11"]);
    assert_eq!(matched(every(5, along(50, 1750, 50))), [STRAIGHT[0], "10_11"]);
}

#[test]
fn two_positions_in_one_second_give_one_result_in_either_order() {
    let mut fixes = every(5, along(50, 750, 50));
    fixes.insert(6, Fix { at: point(385, 5), ..fixes[6] });
    assert_eq!(matched(fixes.clone()), STRAIGHT);
    fixes.swap(6, 7);
    assert_eq!(matched(fixes), STRAIGHT);
}

#[test]
fn a_stay_directly_after_another_is_two_stays_and_loses_no_fix() {
    let fixes = every(60, [[(100, 0); 10], [(300, 0); 10]].concat());
    let trips = traces::split(&fixes, &TripRules::default());
    assert_eq!(
        trips.iter().map(|trip| (trip.activity, trip.fixes.len())).collect::<Vec<_>>(),
        [(Activity::Stay, 10); 2]
    );
}

#[test]
fn walks_and_flights_are_left_out() {
    assert_eq!(matched(every(10, along(50, 750, 13))), [""; 0]);
    assert_eq!(matched(every(1, along(0, 5000, 250))), [""; 0]);
}
