//! How long an edge usually takes in one hour of the week; docs/model.md has the formulas.

use std::sync::Arc;

use foldhash::HashMap;

use super::times::Times;
use crate::base::symbols::Symbol;
use crate::summaries::classes::{self, least_seconds};
use crate::summaries::spent::{EdgeTime, HOURS, TimeSpent, half_of, hour_of_week, visit_weight};
use crate::summaries::week::{Paces, Week};
use crate::trips::sample::SampleTrip;

/// An edge's time at an hour is pulled toward what the pace of all roads implies, as by so many visits.
const PULL_VISITS: f64 = 10.0;
/// Free cabs' pace on an edge is pulled toward theirs on all roads, likewise.
const CRUISING_PULL_VISITS: f64 = 5.0;
/// What a visit counts for when it is so many hours off in the time of day.
const NEARNESS: [f32; 3] = [1.0, 0.6, 0.2];
/// Two hours are alike while the logarithms of their paces are about so near. That tells Sunday from Monday in any
/// country, with no calendar.
const PACE_TOLERANCE: f32 = 0.08;

/// A visit that is not to count. Its time is negative.
#[derive(Clone, Copy)]
struct LeftOut {
    hour: Option<u8>,
    time: EdgeTime,
}

/// It remembers what it has worked out.
pub(super) struct UsualTimes<'a> {
    pub times: Times<'a>,
    paces: Arc<Paces>,
    nearness: HashMap<u8, [f32; HOURS]>,
    known: HashMap<(u8, Symbol), Option<f64>>,
    left_out: HashMap<Symbol, LeftOut>,
}

impl<'a> UsualTimes<'a> {
    pub fn new(times: Times<'a>) -> Self {
        let paces = times.shared.paces.clone();
        Self { times, paces, nearness: HashMap::default(), known: HashMap::default(), left_out: HashMap::default() }
    }

    /// As if the model, which has so many trips, had never learned this one.
    pub fn leave_out(&mut self, trip: &SampleTrip<Symbol>, trips: i64) {
        let shared = self.times.shared;
        let is_cruising = trip.occupied == Some(false);
        let mut week = Week::clone(&shared.summaries.week);
        let half = trip.time_after(0).map_or(0, |start| half_of(shared.shape.clocks.local(start)));
        let mut clock = trip.time_after(1).map(|time| shared.shape.clocks.local(time));
        let timed = trip.edges.iter().zip(&trip.tenths).take(trip.edges.len() - 1).skip(1);
        for (&edge, &tenths) in timed {
            let hour = clock.map(hour_of_week);
            let mut time = EdgeTime::default();
            time.weighted.add(tenths, -visit_weight(is_cruising));
            time.cruising.add(tenths, -i64::from(is_cruising));
            if let Some((hour, mean)) = hour.zip(self.time_on(edge).weighted.mean_tenths()) {
                week.take_out(hour, half, TimeSpent::default().minus(time.weighted), mean);
            }
            self.left_out.insert(edge, LeftOut { hour, time });
            clock = clock.map(|clock| clock + 100 * i64::from(tenths));
        }
        self.paces = week.paces(trips).into();
    }

    pub fn time_on(&self, edge: Symbol) -> EdgeTime {
        let time = self.times.shared.summaries.of(edge).map(|summary| summary.usual_time()).unwrap_or_default();
        self.left_out.get(&edge).map_or(time, |left_out| time.plus(left_out.time))
    }

    /// With no hour, the mean over all.
    #[inline]
    pub fn seconds(&mut self, edge: Symbol, hour: Option<u8>) -> Option<f64> {
        match hour {
            Some(hour) => self.at_hour(edge, hour),
            None if self.left_out.is_empty() => self.times.seconds(edge),
            None => self.times.seconds_of(edge, self.time_on(edge)),
        }
    }

    /// How many times as long a free cab takes.
    pub fn cruising_pace(&self, edge: Symbol) -> f64 {
        let on_all_roads = self.times.shared.summaries.week.cruising_pace();
        let EdgeTime { weighted, cruising } = self.time_on(edge);
        let Some(mean) = weighted.mean_tenths().filter(|&mean| mean > 0.0) else { return on_all_roads };
        (cruising.tenths as f64 / mean + CRUISING_PULL_VISITS * on_all_roads)
            / (cruising.visits as f64 + CRUISING_PULL_VISITS)
    }

    fn at_hour(&mut self, edge: Symbol, hour: u8) -> Option<f64> {
        if let Some(&known) = self.known.get(&(hour, edge)) {
            return known;
        }
        let unpaced = self.unpaced_seconds_near(edge, hour).or_else(|| self.times.guessed_seconds(edge));
        let pace = self.paces.usual[usize::from(hour)];
        let least = self.times.shared.symbols.road(edge).map_or(0.0, least_seconds);
        let seconds = unpaced.map(|unpaced| (unpaced * f64::from(pace)).max(least.into()));
        self.known.insert((hour, edge), seconds);
        seconds
    }

    /// The edge's time in hours like this one, with the pace of all roads taken out.
    fn unpaced_seconds_near(&mut self, edge: Symbol, hour: u8) -> Option<f64> {
        let time = self.time_on(edge);
        if time.weighted.visits <= 0 {
            return None;
        }
        let shared = self.times.shared;
        let summary = shared.summaries.of(edge)?;
        let Paces { learned, usual } = &*self.paces;
        let nearness = self.nearness.entry(hour).or_insert_with(|| nearness(usual, hour.into()));
        let mut paced_visits = time.weighted.visits as f64;
        let mut near_paced_visits = 0.0;
        let mut near_tenths = 0.0;
        let mut add = |hour: u8, TimeSpent { tenths, visits }| {
            let paced = visits as f64 * f64::from(learned[usize::from(hour)]);
            let near = f64::from(nearness[usize::from(hour)]);
            paced_visits += paced - visits as f64;
            near_paced_visits += near * paced;
            near_tenths += near * tenths as f64;
        };
        for spent in &summary.hours {
            add(spent.hour, spent.spent());
        }
        for jam in &summary.jams {
            add(jam.hour, TimeSpent { tenths: -jam.tenths, visits: 0 });
        }
        if let Some(&LeftOut { hour: Some(hour), time }) = self.left_out.get(&edge) {
            add(hour, time.weighted);
        }
        let unit = time.unit();
        let mut tenths = unit * time.weighted.tenths as f64;
        let mut visits = unit * paced_visits;
        if let Some(road) = shared.symbols.road(edge) {
            tenths += classes::PULL_VISITS * 10.0 * f64::from(shared.summaries.classes.seconds(road));
            visits += classes::PULL_VISITS;
        }
        let near = (unit * near_tenths + PULL_VISITS * tenths / visits) / (unit * near_paced_visits + PULL_VISITS);
        Some((near / 10.0).max(0.0))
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
