//! The definitions, on cases small enough to work by hand.

use jiff::tz::TimeZone;
use roads::Point;
use traces::Fix;
use wayahead_fleet::{ALWAYS, By, Limits, Period, Report, Reporter, Rollup, fares, idle_days, shifts};

/// Seconds, hundredths of a degree north (1,111.95 m each), and occupancy.
fn track(start: &str, steps: &[(i64, i32, u8)]) -> Vec<Fix> {
    let start = start.parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let fix = |&(seconds, north, occupied): &(i64, i32, u8)| Fix {
        time: start + seconds * 1000,
        at: Point { lat: north * 100_000, lon: 1 },
        occupied: Some(occupied == 1),
    };
    steps.iter().map(fix).collect()
}

fn report(fixes: &[Fix], by: By, timezone: &str, period: Period) -> Report {
    let timezone = TimeZone::get(timezone).unwrap();
    let mut reporter = Reporter::new(by, &timezone, &period);
    reporter.add("cab", &Rollup::new(fixes, &period, &Limits::default(), None));
    reporter.finish(None)
}

#[test]
fn long_and_fast_steps_are_left_out_of_distance() {
    let fixes =
        track("2008-05-17T10:00:00Z", &[(0, 0, 0), (100, 1, 1), (400, 2, 1), (410, 3, 1), (1011, 4, 0), (1611, 5, 0)]);
    let (totals, _) = report(&fixes, By::Total, "UTC", ALWAYS).0.into_values().next().unwrap();
    assert_eq!([totals.fixes, totals.pickups, totals.dropoffs, totals.millimetres / 1000], [6, 1, 1, 3335]);
    assert_eq!(
        [totals.occupied_milliseconds, totals.milliseconds, totals.fare_milliseconds],
        [310_000, 1_010_000, 911_000]
    );
    let (later, _) = report(&fixes, By::Total, "UTC", fixes[1].time + 1..i64::MAX).0.into_values().next().unwrap();
    assert_eq!([later.fixes, later.pickups, later.dropoffs, later.fares], [4, 0, 1, 0]);
}

#[test]
fn hours_are_right_across_daylight_saving_changes() {
    let hours = |start: &str| {
        let groups =
            report(&track(start, &[(0, 0, 0), (3600, 0, 0), (7200, 0, 0)]), By::Hour, "America/Los_Angeles", ALWAYS).0;
        groups.into_iter().map(|(group, (totals, _))| (group.hour, totals.fixes)).collect::<Vec<_>>()
    };
    assert_eq!(hours("2008-03-09T09:30:00Z"), [(1, 1), (3, 1), (4, 1)]);
    assert_eq!(hours("2008-11-02T08:30:00Z"), [(1, 2), (2, 1)]);
}

#[test]
fn weekdays_know_how_many_days_they_were_observed() {
    let days = [0, 1, 7].map(|day| (day * 86_400, 0, 0));
    let groups = report(&track("2008-05-18T18:20:00Z", &days), By::Weekday, "Asia/Kathmandu", ALWAYS).0;
    assert_eq!(
        groups.into_iter().map(|(group, (_, days))| (group.weekday, days.len())).collect::<Vec<_>>(),
        [(0, 2), (1, 1)]
    );
}

#[test]
fn idle_time_of_more_than_three_hours_ends_a_shift() {
    let changes = [
        (0, 0, 1),
        (10, 0, 0),
        (100, 0, 1),
        (200, 0, 0),
        (11_000, 0, 1),
        (11_100, 0, 0),
        (21_901, 0, 1),
        (22_000, 0, 0),
        (22_100, 0, 1),
    ];
    let fares = fares(&track("2008-05-17T10:00:00Z", &changes), &Limits::default());
    assert_eq!(
        fares.iter().map(|fare| fare.idle_before).collect::<Vec<_>>(),
        [90_000, 10_800_000, 10_801_000].map(Some)
    );
    assert_eq!(shifts(&fares, &Limits::default()).iter().map(|shift| shift.fares).collect::<Vec<_>>(), [2, 1]);
    assert_eq!(idle_days(&fares, &TimeZone::UTC)[0].longest.1, 10_801_000);
}
