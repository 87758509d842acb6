use std::collections::BTreeSet;
use std::time::Duration;

use protocol::{EventCursor, Origin, Refusal};
use roads::Point;
use traces::Fix;

use crate::api::erase::{self, Forget};
use crate::api::{admin, events};
use crate::records::event::{Event, Happening};
use crate::testing::Solo;

const DAY: Duration = Duration::from_secs(86_400);
const MOMENT: Duration = Duration::from_secs(1);

/// The zone `yard` reaches from 0 to 400 m east.
fn with_yard() -> Solo {
    let solo = Solo::new();
    let east = 1.0 + 400.0 / 111_195.0;
    let ring = format!("[[1,0],[{east},0],[{east},1],[1,1],[1,0]]");
    let feature = format!(
        r#"{{"type":"Feature","properties":{{"name":"yard"}},"geometry":{{"type":"Polygon","coordinates":[{ring}]}}}}"#
    );
    admin::load_zones(&solo.replica, "yards", Some(&zones::parse(feature.as_bytes(), None).unwrap())).unwrap();
    solo
}

/// So many seconds into the hour before the test's clock, and metres east.
fn fix(second: i64, metres: f64) -> Fix {
    let at = Point::from_degrees(0.5, 1.0 + metres / 111_195.0).unwrap();
    Fix { time: 1_750_071_600_000 + 1000 * second, at, occupied: None }
}

fn feed(solo: &Solo, fixes: &[Fix]) {
    for fix in fixes {
        solo.write("van", &[*fix], Origin::Live).unwrap();
        solo.pass(MOMENT);
    }
}

fn read(solo: &Solo, cursor: &mut EventCursor) -> Vec<Event> {
    let page = events::read(&solo.replica, cursor, 10_000).unwrap();
    *cursor = page.end();
    page.events.into_iter().map(|listed| listed.logged.event).collect()
}

fn kinds(events: &[Event]) -> Vec<&str> {
    events.iter().map(|event| event.what.kind()).collect()
}

#[test]
fn a_late_fix_withdraws_what_it_undoes_and_a_resend_or_a_restart_tells_nothing() {
    let solo = with_yard();
    let mut cursor = EventCursor::default();
    feed(&solo, &[fix(0, -200.0), fix(100, 200.0)]);
    let first = read(&solo, &mut cursor);
    assert_eq!(kinds(&first), ["entered"]);
    feed(&solo, &[fix(70, 100.0)]);
    let second = read(&solo, &mut cursor);
    assert!(matches!(second[0].what, Happening::Withdrawn { of, .. } if of == first[0].id));
    assert_eq!((kinds(&second), second[1].fix), (vec!["withdrawn", "entered"], fix(70, 100.0)));
    let solo = solo.restart();
    feed(&solo, &[fix(0, -200.0), fix(70, 100.0), fix(200, 600.0)]);
    assert_eq!(kinds(&read(&solo, &mut cursor)), ["left"]);
}

#[test]
fn a_file_makes_no_event_until_it_is_replayed() {
    let solo = with_yard();
    let fixes = [fix(0, -200.0), fix(100, 200.0), fix(200, 600.0)];
    solo.write("van", &fixes, Origin::File).unwrap();
    solo.pass(MOMENT);
    assert_eq!(read(&solo, &mut EventCursor::default()), []);
    feed(&solo, &fixes);
    assert_eq!(kinds(&read(&solo, &mut EventCursor::default())), ["entered", "left"]);
}

#[test]
fn fixes_in_any_order_leave_the_crossings_of_the_sorted_ones() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let solo = with_yard();
        let mut metres = 0.0;
        let mut second = -20_000;
        let mut step = |rng: &mut fastrand::Rng| {
            second += [1, 5, 30, 400][rng.usize(..4)];
            metres = (metres + [10.0, 60.0, 1200.0][rng.usize(..3)] * (rng.f64() - 0.5)).clamp(-300.0, 700.0);
            fix(second, if rng.u8(..30) == 0 { 50_000.0 } else { metres })
        };
        let fixes: Vec<Fix> = (0..120).map(|_| step(&mut rng)).collect();
        let mut arriving = fixes.clone();
        for _ in 0..30 {
            let late = rng.usize(..110);
            arriving.swap(late, (late + rng.usize(..30)).min(119));
        }
        feed(&solo, &arriving);
        let log = read(&solo, &mut EventCursor::default());
        let mut standing = BTreeSet::new();
        for event in &log {
            match event.what {
                Happening::Withdrawn { of, .. } => standing.retain(|&(_, _, id)| id != of),
                _ => _ = standing.insert((event.fix, event.what.kind() == "entered", event.id)),
            }
        }
        let expected = fleet::crossings(&fixes, &solo.replica.maps().zones["yards"].index);
        let expected = Vec::from_iter(expected.iter().map(|crossing| (crossing.fix, crossing.enters)));
        assert_eq!(Vec::from_iter(standing.iter().map(|&(fix, enters, _)| (fix, enters))), expected, "seed {seed}");
    }
}

#[test]
fn events_go_with_their_vehicle_and_leave_no_gap_in_a_cursor() {
    let solo = with_yard();
    for second in [0, 100, 200, 300] {
        feed(&solo, &[fix(second, if second % 200 == 0 { -200.0 } else { 200.0 })]);
        solo.write("cab", &[fix(second, if second % 200 == 0 { 200.0 } else { 600.0 })], Origin::Live).unwrap();
        solo.pass(MOMENT);
    }
    erase::forget(&solo.replica, &Forget { vehicles: vec!["van".into()], before: None, is_dry_run: false }).unwrap();
    let mut cursor = EventCursor::default();
    assert_eq!(kinds(&read(&solo, &mut cursor)), ["left", "entered", "left"]);
    assert!(cursor.to_string().ends_with(".1-6"), "{cursor}");
    assert!(solo.replica.catalog().holding(&"van".into()).is_none());
}

#[test]
fn events_are_kept_for_seven_days_and_an_older_cursor_is_refused() {
    let solo = with_yard();
    let mut cursor = EventCursor::default();
    read(&solo, &mut cursor);
    feed(&solo, &[fix(0, -200.0), fix(100, 200.0)]);
    let now = solo.replica.world.now();
    for (days, kept) in [(7, 1), (8, 0)] {
        solo.set_clock(now + days * DAY);
        solo.pass(Duration::from_secs(70));
        assert_eq!(read(&solo, &mut EventCursor::default()).len(), kept);
    }
    assert_eq!(events::read(&solo.replica, &cursor, 10).err(), Some(Refusal::CursorTooOld));
    let solo = solo.restart();
    solo.pass(MOMENT);
    assert_eq!(read(&solo, &mut EventCursor::default()), []);
}

#[test]
fn a_lone_clock_that_jumps_a_year_ahead_expires_no_event() {
    let solo = with_yard();
    let mut cursor = EventCursor::default();
    read(&solo, &mut cursor);
    feed(&solo, &[fix(0, -200.0), fix(100, 200.0)]);
    let now = solo.replica.world.now();
    for days in [400, 0] {
        solo.set_clock(now + days * DAY);
        solo.pass(Duration::from_secs(70));
    }
    assert_eq!(kinds(&read(&solo, &mut cursor)), ["entered"]);
}
