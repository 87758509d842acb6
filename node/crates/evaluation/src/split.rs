//! Each vehicle's earlier trips are for training, and its later ones for the test.

use foldhash::HashSet;
use serde::Serialize;

use crate::trip::Trip;

pub struct Split<'a> {
    pub training: Vec<&'a Trip>,
    pub test: Vec<&'a Trip>,
    pub untested: Untested,
}

/// The later trips that are not tested on.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Untested {
    /// They have no step.
    pub of_one_edge: usize,
    /// The same recording is among the training trips, of any vehicle.
    pub copies_of_training_trips: usize,
}

/// Two recordings are one if they have the same edges and start; or with no start, the same time on each edge.
/// The same edges alone are a habit.
fn recording(trip: &Trip) -> Option<impl Eq + std::hash::Hash> {
    let tenths = if trip.start.is_some() { &[][..] } else { &trip.tenths };
    let has_even_times = tenths.array_windows().all(|[a, b]| a == b);
    (trip.start.is_some() || !has_even_times).then_some((trip.start, tenths, &trip.edges))
}

impl<'a> Split<'a> {
    /// Each vehicle's trips are adjacent and in time order.
    pub fn new(trips: &'a [Trip], test_share: f64) -> Self {
        let mut training = Vec::new();
        let mut later = Vec::new();
        for own in trips.chunk_by(|a, b| a.vehicle == b.vehicle) {
            let earlier = ((own.len() as f64 * (1.0 - test_share)).round() as usize).clamp(1, own.len());
            training.extend(&own[..earlier]);
            later.extend(&own[earlier..]);
        }
        Self::of(training, later)
    }

    /// Trains on the trips that had ended by a time, and tests on those that began from then on.
    pub fn at_time(trips: &'a [Trip], time: i64) -> Self {
        let training = trips.iter().filter(|trip| trip.ended().is_none_or(|ended| ended <= time));
        let later =
            trips.iter().filter(|trip| trip.began().is_some_and(|began| began >= time) && trip.ended() > Some(time));
        Self::of(training.collect(), later.collect())
    }

    /// When the last share of the trips began. None if none has a time.
    pub fn time_of_last(trips: &[Trip], share: f64) -> Option<i64> {
        let mut starts: Vec<i64> = trips.iter().filter_map(Trip::began).collect();
        starts.sort_unstable();
        starts.get((starts.len() as f64 * (1.0 - share)) as usize).copied()
    }

    fn of(training: Vec<&'a Trip>, later: Vec<&'a Trip>) -> Self {
        let recordings: HashSet<_> = training.iter().copied().filter_map(recording).collect();
        let mut untested = Untested::default();
        let mut test = Vec::new();
        for trip in later {
            if trip.edges.len() < 2 {
                untested.of_one_edge += 1;
            } else if recording(trip).is_some_and(|recording| recordings.contains(&recording)) {
                untested.copies_of_training_trips += 1;
            } else {
                test.push(trip);
            }
        }
        Self { training, test, untested }
    }

    /// At most so many test trips, evenly spread.
    pub(crate) fn sample(&self, most: usize) -> Vec<&'a Trip> {
        self.test.iter().copied().step_by(self.test.len().div_ceil(most).max(1)).collect()
    }
}
