//! How long drives take that begin at one moment.

use super::times::Times;
use super::usual::UsualTimes;
use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::model::query::Query;
use crate::summaries::spent::{HOURS, hour_of_week};
use crate::today::conditions::Conditions;
use crate::trips::sample::SampleTrip;
use crate::weights::spread::{Drive, TravelTime};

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

/// It remembers what it has worked out.
pub struct Timer<'a> {
    usual: UsualTimes<'a>,
    /// In local milliseconds; none for the mean over all hours.
    start: Option<i64>,
    conditions: &'a Conditions,
    is_cruising: bool,
}

impl<'a> Timer<'a> {
    /// For a vehicle that is bound somewhere, on a usual day. `start` is in Unix milliseconds.
    pub fn new(model: &'a Model, start: Option<i64>) -> Self {
        let start = start.map(|start| model.shape().clocks.local(start));
        Self { usual: UsualTimes::new(Times::new(model)), start, conditions: Default::default(), is_cruising: false }
    }

    /// For the vehicle of a query, whose destination is not known.
    pub fn of(model: &'a Model, query: &Query<'a>) -> Self {
        Self::new(model, query.at).under(query.conditions).cruising(query.occupied == Some(false))
    }

    pub fn under(self, conditions: &'a Conditions) -> Self {
        Self { conditions, ..self }
    }

    /// Whether it is a free cab that is bound nowhere.
    pub fn cruising(self, is_cruising: bool) -> Self {
        Self { is_cruising, ..self }
    }

    /// As if the model had never learned a trip.
    pub(crate) fn without(mut self, trip: &SampleTrip<Symbol>, model: &Model) -> Self {
        self.usual.leave_out(trip, model.trips.count);
        self
    }

    /// The usual time on an edge in each hour of the week, from Monday's first by the model's clocks.
    pub fn by_local_hour(&mut self, edge: Symbol) -> Option<Vec<f64>> {
        (0..HOURS as u8).map(|hour| self.usual.seconds(edge, Some(hour))).collect()
    }

    /// The same from Monday's first in UTC, as the clocks are set at a time.
    pub fn by_utc_hour(&mut self, edge: Symbol, time: i64) -> Option<Vec<f64>> {
        let milliseconds_ahead = self.usual.times.shared.shape.clocks.local(time) - time;
        let hours_ahead = (milliseconds_ahead as f64 / 3_600_000.0).round() as i64;
        let mut by_hour = self.by_local_hour(edge)?;
        by_hour.rotate_left(hours_ahead.rem_euclid(HOURS as i64) as usize);
        Some(by_hour)
    }

    /// For a vehicle that keeps to a route.
    pub fn along(&mut self, edges: &[Symbol]) -> Option<TravelTime> {
        let drive = self.drive(edges.iter().copied())?;
        let spreads = self.usual.times.shared.spreads;
        let time = if self.is_cruising { spreads.cruising } else { spreads.on_route }.around(drive);
        let Drive { seconds, usual_seconds, .. } = drive;
        Some(TravelTime { seconds, usual_seconds, low: time.low.min(seconds), high: time.high.max(seconds), ..time })
    }

    /// For a vehicle that is bound for a place, to which this drive is the likeliest.
    pub fn until_end_of(&mut self, drive: impl IntoIterator<Item = impl Into<Stretch>>) -> Option<TravelTime> {
        let drive = self.drive(drive)?;
        let spreads = self.usual.times.shared.spreads;
        Some(if self.is_cruising { spreads.cruising } else { spreads.to_place }.around(drive))
    }

    /// On a stretch that is reached so many seconds into the drive.
    #[inline]
    fn usual_seconds(&mut self, Stretch { edge, share }: Stretch, elapsed: f64) -> Option<f64> {
        let hour = self.start.map(|start| hour_of_week(start + (1000.0 * elapsed) as i64));
        let pace = if self.is_cruising { self.usual.cruising_pace(edge) } else { 1.0 };
        Some(share * pace * self.usual.seconds(edge, hour)?)
    }

    /// The seconds on each stretch of a drive, in turn. None where nothing is known of times.
    pub fn each(&mut self, drive: impl IntoIterator<Item = impl Into<Stretch>>) -> impl Iterator<Item = Option<f64>> {
        let mut elapsed = 0.0;
        drive.into_iter().map(Into::into).map(move |stretch| {
            let mut seconds = self.usual_seconds(stretch, elapsed)?;
            if self.conditions.today.is_some()
                && let Some((_, edge)) = self.usual.times.shared.symbols.on_roads(stretch.edge)
            {
                seconds *= self.conditions.pace_after(edge, elapsed);
            }
            elapsed += seconds;
            Some(seconds)
        })
    }

    pub fn total(&mut self, drive: impl IntoIterator<Item = impl Into<Stretch>>) -> Option<f64> {
        self.each(drive).try_fold(0.0, |sum, seconds| Some(sum + seconds?))
    }

    pub(crate) fn drive(&mut self, drive: impl IntoIterator<Item = impl Into<Stretch>>) -> Option<Drive> {
        let stretches: Vec<Stretch> = drive.into_iter().map(Into::into).collect();
        let mut usual_seconds = 0.0;
        let mut doubted_seconds = 0.0;
        let mut untimed_seconds = 0.0;
        for &stretch in &stretches {
            let seconds = self.usual_seconds(stretch, usual_seconds)?;
            let visits = self.usual.time_on(stretch.edge).worth();
            usual_seconds += seconds;
            doubted_seconds += seconds / (1.0 + visits);
            if visits == 0.0 && self.usual.times.shared.symbols.on_roads(stretch.edge).is_some() {
                untimed_seconds += seconds;
            }
        }
        let seconds = if self.conditions.today.is_some() { self.total(stretches)? } else { usual_seconds };
        let has_no_trips = self.usual.times.shared.summaries.week.all.visits == 0;
        Some(Drive {
            seconds,
            usual_seconds,
            doubt: doubted_seconds / usual_seconds.max(f64::MIN_POSITIVE),
            is_from_limits: has_no_trips || 2.0 * untimed_seconds > usual_seconds,
            has_no_trips,
        })
    }
}
