//! The distance within drives: without a parked receiver's drift, and without wild fixes.

use roads::Plane;
use traces::{Activity, Fix, SILENCE, reachable};

/// A fix is wild if the way by it is so many times the way past it, and would take so many metres a second.
const WILD_FACTOR: f32 = 3.0;
const WILD_SPEED: f32 = 25.0;
/// A smaller excursion, in metres, may be a turn in the road.
const WILD_METRES: f32 = 500.0;

fn is_wild(before: &Fix, fix: &Fix, after: &Fix) -> bool {
    let plane = Plane::at(fix.at);
    let by_it = plane.distance(before.at) + plane.distance(after.at);
    by_it > WILD_SPEED * after.seconds_since(before)
        && by_it > 2.0 * WILD_METRES
        && by_it > WILD_FACTOR * Plane::at(before.at).distance(after.at)
}

/// Whether one drive only ends, and the next begins, because a fare does.
fn is_change_of_fare(last: &Fix, next: &Fix) -> bool {
    last.occupied != next.occupied && (0.0..=SILENCE).contains(&next.seconds_since(last)) && reachable(last, next)
}

/// Fixes that were driven through with no break.
fn runs(fixes: &[Fix]) -> Vec<Vec<Fix>> {
    let mut runs: Vec<Vec<Fix>> = Vec::new();
    let mut is_under_way = false;
    for trip in traces::split(fixes) {
        let goes_on = |run: &&mut Vec<Fix>| is_under_way && is_change_of_fare(&run[run.len() - 1], &trip.fixes[0]);
        match (trip.activity, runs.last_mut().filter(goes_on)) {
            // A fare of one fix is a stray.
            (Activity::Drive | Activity::Stray, Some(run)) => run.extend(trip.fixes),
            (Activity::Drive, None) => {
                runs.push(trip.fixes);
                is_under_way = true;
            }
            (Activity::Stray, None) => {}
            _ => is_under_way = false,
        }
    }
    runs
}

/// The steps within drives, in order: each one's earlier fix and its later.
pub(crate) fn driven_steps(fixes: &[Fix]) -> Vec<[Fix; 2]> {
    let mut steps = Vec::with_capacity(fixes.len());
    for run in runs(&fixes[fixes.partition_point(|fix| !fix.is_timed())..]) {
        let mut from = run[0];
        for (number, &to) in run.iter().enumerate().skip(1) {
            if run.get(number + 1).is_none_or(|after| !is_wild(&from, &to, after)) {
                steps.push([from, to]);
                from = to;
            }
        }
    }
    steps
}
