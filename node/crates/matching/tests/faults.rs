//! Kinds of fault that have troubled users of other matchers. Positions are in metres east and north.

use roads::{Class, Direction, Extract, Point, Roads, Way};
use traces::{Activity, Fix};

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
    Roads::new(&Extract { nodes, ways: streets.into_iter().zip(1..).map(way).collect(), ..Extract::default() }.tidied())
}

fn every(seconds: i64, places: impl IntoIterator<Item = (i32, i32)>) -> Vec<Fix> {
    (0..)
        .zip(places)
        .map(|(at, (east, north))| Fix { time: at * seconds * 1000, at: point(east, north), occupied: None })
        .collect()
}

/// However slow, it is then no bicycle.
fn in_a_cab(fixes: Vec<Fix>) -> Vec<Fix> {
    fixes.into_iter().map(|fix| Fix { occupied: Some(true), ..fix }).collect()
}

fn along(from: i32, to: i32, step: usize) -> impl Iterator<Item = (i32, i32)> + Clone {
    (from..=to).step_by(step).map(|east| (east, 0))
}

fn matched(mut fixes: Vec<Fix>) -> Vec<String> {
    fixes.sort();
    let (roads, trips) = (town(), traces::split(&fixes));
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
        let fixes = every(seconds, along(50, 410, 60).chain([(396, 3)]).chain(along(450, 750, 60)));
        assert_eq!(matched(in_a_cab(fixes)), STRAIGHT);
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
        assert_eq!(matched(in_a_cab(fixes)), ["1_2 2_3 3_9 9_3 3_4 4_5"], "every {step} m");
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
    let trips = traces::split(&fixes);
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

fn learned(roads: &Roads, fixes: &[Fix]) -> usize {
    wayahead_matching::driven_pieces(roads, fixes).len()
}

#[test]
fn a_train_beside_or_across_the_streets_is_not_learned() {
    let beside = every(3, along(0, 800, 50).map(|(east, _)| (east, -45)));
    let across = every(3, (0..16).map(|step| (150 + 35 * step, -280 + 35 * step)));
    assert_eq!([beside, across].map(|train| learned(&town(), &train)), [0, 0]);
    assert_eq!(learned(&town(), &every(3, along(0, 800, 50))), 1);
}

#[test]
fn confidence_falls_on_a_detour_that_no_fix_shows() {
    let confidence = |fixes: Vec<Fix>| wayahead_matching::pieces(&town(), &fixes)[0].confidence();
    assert!(confidence(every(40, [(50, 0), (400, 0), (750, 0)])) > 0.95);
    // From the dead end to the main street, the only way is up to the junction and along.
    assert!(confidence(every(20, [(400, -280), (400, -140), (540, -70), (700, 0)])) < 0.6);
}
