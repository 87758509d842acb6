//! How long edges take at one time of the week; docs/model.md has the formulas.

use foldhash::HashMap;

use super::times::Times;
use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::summaries::classes::{self, least_seconds};
use crate::summaries::week::{HOURS, HourTime, TimeSpent, hour_of_week};
use crate::trips::sample::SampleTrip;
use crate::weights::spread::TravelTime;

/// An edge's time at an hour is pulled toward what the pace of all roads implies, as by so many visits.
const PULL_VISITS: f64 = 10.0;
/// What a visit counts for when it is so many hours off in the time of day.
const NEARNESS: [f32; 3] = [1.0, 0.6, 0.2];
/// Two hours are alike while the logarithms of their paces are about so near. That tells Sunday from Monday in any
/// country, with no calendar.
const PACE_TOLERANCE: f32 = 0.08;

/// A stretch of one edge, as a share of its length.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub edge: Symbol,
    pub share: f64,
}

impl From<Symbol> for Stretch {
    fn from(edge: Symbol) -> Self {
        Self { edge, share: 1.0 }
    }
}

/// Times drives that begin at one moment. It remembers what it has worked out.
pub struct Timer<'a> {
    times: Times<'a>,
    /// Unix milliseconds; none for the mean over all hours.
    start: Option<i64>,
    nearness: HashMap<u8, [f32; HOURS]>,
    known: HashMap<(u8, Symbol), Option<f64>>,
    /// The hour and the tenths of a visit that is not to count.
    left_out: HashMap<Symbol, (Option<u8>, u32)>,
}

impl<'a> Timer<'a> {
    pub fn new(model: &'a Model, start: Option<i64>) -> Self {
        let times = Times::new(model);
        Self { times, start, nearness: HashMap::default(), known: HashMap::default(), left_out: HashMap::default() }
    }

    /// The time on an edge in each hour of the week, from Monday's first in UTC.
    pub fn by_hour(&mut self, edge: Symbol) -> Option<Vec<f64>> {
        (0..HOURS as u8).map(|hour| self.at_hour(edge, hour)).collect()
    }

    /// For a vehicle that keeps to a route.
    pub fn along(&mut self, edges: &[Symbol]) -> Option<TravelTime> {
        let seconds = self.total(edges.iter().copied())?;
        let TravelTime { low, high, .. } = self.times.shared.spreads.on_route.around(seconds);
        Some(TravelTime { seconds, low: low.min(seconds), high: high.max(seconds) })
    }

    /// For a vehicle that is bound for a place, to which this drive is the likeliest.
    pub fn until_end_of(&mut self, drive: impl IntoIterator<Item = impl Into<Stretch>>) -> Option<TravelTime> {
        Some(self.times.to_place(self.total(drive)?))
    }

    /// As if the model had never learned a trip.
    pub(crate) fn without(mut self, trip: &SampleTrip<Symbol>) -> Self {
        let mut time = trip.time_after(1);
        let timed = trip.edges.iter().zip(&trip.tenths).take(trip.edges.len() - 1).skip(1);
        for (&edge, &tenths) in timed {
            self.left_out.insert(edge, (time.map(hour_of_week), tenths));
            time = time.map(|time| time + 100 * i64::from(tenths));
        }
        self
    }

    /// The seconds on each stretch of a drive, in turn. None where nothing is known of times.
    pub fn each(&mut self, drive: impl IntoIterator<Item = impl Into<Stretch>>) -> impl Iterator<Item = Option<f64>> {
        let mut elapsed = 0.0;
        drive.into_iter().map(Into::into).map(move |Stretch { edge, share }| {
            let whole = match self.start {
                Some(start) => self.at_hour(edge, hour_of_week(start + (1000.0 * elapsed) as i64)),
                None if self.left_out.is_empty() => self.times.seconds(edge),
                None => self.times.seconds_of(edge, self.all_hours(edge)),
            };
            elapsed += share * whole?;
            Some(share * whole?)
        })
    }

    pub fn total(&mut self, drive: impl IntoIterator<Item = impl Into<Stretch>>) -> Option<f64> {
        self.each(drive).try_fold(0.0, |sum, seconds| Some(sum + seconds?))
    }

    fn all_hours(&self, edge: Symbol) -> TimeSpent {
        let mut spent = self.times.shared.summaries.of(edge).map(|summary| summary.time).unwrap_or_default();
        if let Some(&(_, tenths)) = self.left_out.get(&edge) {
            spent.add(tenths, -1);
        }
        spent
    }

    fn at_hour(&mut self, edge: Symbol, hour: u8) -> Option<f64> {
        if let Some(&known) = self.known.get(&(hour, edge)) {
            return known;
        }
        let usual = self.usual_seconds_near(edge, hour).or_else(|| self.times.guessed_seconds(edge));
        let pace = self.times.shared.paces[usize::from(hour)];
        let least = self.times.shared.symbols.road(edge).map_or(0.0, least_seconds);
        let seconds = usual.map(|usual| (usual * f64::from(pace)).max(least.into()));
        self.known.insert((hour, edge), seconds);
        seconds
    }

    /// The edge's time in hours like this one, with the pace of all roads taken out.
    fn usual_seconds_near(&mut self, edge: Symbol, hour: u8) -> Option<f64> {
        let all = self.all_hours(edge);
        if all.visits <= 0 {
            return None;
        }
        let summary = self.times.shared.summaries.of(edge)?;
        let paces = &*self.times.shared.paces;
        let nearness = self.nearness.entry(hour).or_insert_with(|| nearness(paces, hour.into()));
        let taken_out = self.left_out.get(&edge);
        let taken_out = taken_out
            .and_then(|&(hour, tenths)| Some(HourTime { hour: hour?, visits: -1, tenths: -i64::from(tenths) }));
        let mut paced_visits = all.visits as f64;
        let mut near_paced_visits = PULL_VISITS;
        let mut near_tenths = 0.0;
        for spent in summary.hours.iter().chain(&taken_out) {
            let paced = f64::from(spent.visits) * f64::from(paces[usize::from(spent.hour)]);
            let near = f64::from(nearness[usize::from(spent.hour)]);
            paced_visits += paced - f64::from(spent.visits);
            near_paced_visits += near * paced;
            near_tenths += near * spent.tenths as f64;
        }
        let mut tenths = all.tenths as f64;
        if let Some(road) = self.times.shared.symbols.road(edge) {
            tenths += classes::PULL_VISITS * 10.0 * f64::from(self.times.shared.summaries.classes.seconds(road));
            paced_visits += classes::PULL_VISITS;
        }
        let usual_tenths = tenths / paced_visits;
        Some(((near_tenths + PULL_VISITS * usual_tenths) / near_paced_visits / 10.0).max(0.0))
    }
}

/// What a visit in each hour of the week counts for in one of them.
fn nearness(paces: &[f32; HOURS], hour: usize) -> [f32; HOURS] {
    std::array::from_fn(|other| {
        let apart = hour.abs_diff(other) % 24;
        let Some(by_clock) = NEARNESS.get(apart.min(24 - apart)) else { return 0.0 };
        let by_pace = (paces[hour] / paces[other]).ln() / PACE_TOLERANCE;
        by_clock * (-0.5 * by_pace * by_pace).exp()
    })
}
