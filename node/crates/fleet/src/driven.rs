//! The distance within drives: without a parked receiver's drift, and without wild fixes.

use roads::Plane;
use traces::{Activity, Fix, SILENCE, reachable};

/// A fix is wild if the way by it is so many times the way past it, and would take so many metres a second.
const WILD_FACTOR: f32 = 3.0;
const WILD_SPEED: f32 = 25.0;
/// A smaller excursion, in metres, may be a turn in the road.
const WILD_METRES: f32 = 500.0;

fn is_wild(before: &Fix, fix: &Fix, after: &Fix) -> bool {
    let longest_sound_way = (WILD_SPEED * after.seconds_since(before)).max(2.0 * WILD_METRES);
    let way_on = |plane: Plane| plane.distance(before.at) + plane.distance(after.at);
    if way_on(Plane::stretched_at(fix.at)) <= longest_sound_way {
        return false;
    }
    let by_it = way_on(Plane::at(fix.at));
    by_it > longest_sound_way && by_it > WILD_FACTOR * Plane::at(before.at).distance(after.at)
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

/// Keeps a run's first fix and its last.
fn drop_wild(run: &mut Vec<Fix>) {
    let mut kept = 1;
    for number in 1..run.len() {
        if run.get(number + 1).is_none_or(|after| !is_wild(&run[kept - 1], &run[number], after)) {
            run[kept] = run[number];
            kept += 1;
        }
    }
    run.truncate(kept);
}

/// The fixes of each unbroken stretch of driving, in order.
pub(crate) fn driven_runs(fixes: &[Fix]) -> Vec<Vec<Fix>> {
    let mut runs = runs(&fixes[fixes.partition_point(|fix| !fix.is_timed())..]);
    runs.iter_mut().for_each(drop_wild);
    runs
}
