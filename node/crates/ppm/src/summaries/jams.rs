//! Finds the time in an edge's sums that one bad day put there.

use super::spent::{HourTime, TimeSpent};

/// Fewer visits are no jam, and fewer say nothing of what is usual.
const LEAST_VISITS: f64 = 3.0;
const LEAST_OTHER_VISITS: f64 = 2.0;
/// Other days are looked at within so many hours of the time of day.
const NEAR_HOURS: usize = 2;
/// Visits were in a jam if they took so many times the usual, and that much more for chance in a single one.
const SLOWING: f64 = 1.3;
const CHANCE: f64 = 1.5;

/// What one half of the weeks took beyond the usual, in one hour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Jam {
    pub hour: u8,
    pub half: u8,
    pub tenths: i64,
}

/// The mean of the other half, and of the other days at about this time. None where neither says anything.
fn usual_tenths(other_half: TimeSpent, other_days: TimeSpent, unit: f64) -> Option<f64> {
    let half_visits = unit * other_half.visits as f64;
    match other_days.mean_tenths().filter(|_| unit * other_days.visits as f64 >= LEAST_OTHER_VISITS) {
        Some(of_days) => {
            let of_half =
                (unit * other_half.tenths as f64 + LEAST_OTHER_VISITS * of_days) / (half_visits + LEAST_OTHER_VISITS);
            Some(of_half.max(of_days))
        }
        None => other_half.mean_tenths().filter(|_| half_visits >= LEAST_OTHER_VISITS),
    }
}

/// `hours` are sorted, and `unit` is what their weights are worth in visits.
pub(super) fn find(hours: &[HourTime], unit: f64) -> Vec<Jam> {
    let mut jams = Vec::new();
    let is_busy = |spent: TimeSpent| unit * spent.visits as f64 >= LEAST_VISITS;
    if !hours.iter().any(|hour| is_busy(hour.spent())) {
        return jams;
    }
    let mut by_clock = [TimeSpent::default(); 24];
    for hour in hours {
        let sum = &mut by_clock[usize::from(hour.hour) % 24];
        *sum = sum.plus(hour.spent());
    }
    for (place, hour) in hours.iter().enumerate().filter(|(_, hour)| is_busy(hour.spent())) {
        let near_clocks =
            (0..=2 * NEAR_HOURS).map(|step| by_clock[(usize::from(hour.hour) + 24 + step - NEAR_HOURS) % 24]);
        let neighbours = hours.iter().skip(place.saturating_sub(NEAR_HOURS)).take(2 * NEAR_HOURS + 1);
        let same_day = neighbours.filter(|other| usize::from(other.hour.abs_diff(hour.hour)) <= NEAR_HOURS);
        let all_days = near_clocks.fold(TimeSpent::default(), TimeSpent::plus);
        let other_days = same_day.fold(all_days, |sum, other| sum.minus(other.spent()));
        let halves = hour.halves();
        for half in (0..2).filter(|&half| is_busy(halves[half])) {
            let Some(usual) = usual_tenths(halves[1 - half], other_days, unit) else { continue };
            let TimeSpent { tenths, visits } = halves[half];
            let expected = usual * visits as f64;
            if tenths as f64 > expected * (SLOWING + CHANCE / (unit * visits as f64).sqrt()) {
                jams.push(Jam { hour: hour.hour, half: half as u8, tenths: tenths - expected as i64 });
            }
        }
    }
    jams
}
