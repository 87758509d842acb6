//! Plays the test period in order, as a live feed. Each time is predicted from the fixes that had come by then.

use std::sync::Arc;

use fleet::{Sighting, Stopwatch};
use foldhash::HashMap;
use ppm::{Cases, Conditions, Model, ModelBuilder, PresentTraffic, Shape, Symbols, Timer, Today, Traffic};
use roads::Roads;
use serde::Serialize;
use traces::Fix;

use crate::mean::Mean;
use crate::split::Split;
use crate::trip::Trip;

/// The feed begins so many milliseconds before the first test trip.
const WARM_UP: i64 = 3_600_000;
/// Paces are worked out again after so many.
const REFRESH: i64 = 10_000;
/// A trip meets a jam if it is expected to take so many times the usual.
const JAM: f64 = 1.2;

/// Mean absolute errors over the true route, in seconds. Each method adds to the one before.
#[derive(Clone, Default, Serialize)]
pub struct TimeScores {
    pub trips: usize,
    pub usual_from_all_trips_seconds: Mean,
    pub usual_seconds: Mean,
    pub with_traffic_seconds: Mean,
    pub with_own_pace_seconds: Mean,
    pub within_interval: Mean,
}

#[derive(Default, Serialize)]
pub struct LiveScores {
    pub training_trips: usize,
    /// Only fares are scored, where there are any.
    pub only_fares: bool,
    pub whole_trips: TimeScores,
    /// Those that it expects to take a fifth longer than usual.
    pub in_jams: TimeScores,
    pub second_halves: TimeScores,
}

/// The time from the end of one of a trip's edges to the start of its last.
struct Question<'a> {
    time: i64,
    trip: &'a Trip,
    after: usize,
}

struct Feed<'a> {
    model: &'a Model,
    roads: &'a Roads,
    traffic: Traffic,
    present: Option<Arc<PresentTraffic>>,
    refreshed: i64,
    sightings: HashMap<&'a str, Sighting>,
}

impl<'a> Feed<'a> {
    fn present(&mut self, time: i64) -> Option<Arc<PresentTraffic>> {
        if time >= self.refreshed + REFRESH {
            self.present = PresentTraffic::new(&self.traffic, time).map(Arc::new);
            self.refreshed = time;
        }
        self.present.clone()
    }

    fn take(&mut self, vehicle: &'a str, fix: Fix) {
        let stopwatch = Stopwatch { model: self.model, traffic: self.present(fix.time) };
        let seen = self.sightings.entry(vehicle).or_insert_with(|| Sighting::first(vehicle.into(), 0, fix, fix.time));
        let mut visits = Vec::new();
        for leg in seen.advance(&[fix], fix.time, Some(self.roads)) {
            stopwatch.time(&leg, &mut seen.pace, &mut visits);
        }
        visits.into_iter().for_each(|visit| self.traffic.add(visit));
    }

    fn answer(
        &mut self,
        &Question { time, trip, after }: &Question,
        of_all_trips: &Model,
        scores: &mut LiveScores,
    ) -> Option<()> {
        let route = after + 1..trip.edges.len() - 1;
        let took = trip.seconds(route.clone())?;
        let edges = &trip.edges[route];
        let mut conditions =
            Conditions { closed: None, today: self.present(time).and_then(|traffic| Today::new(traffic, time)) };
        let timer = |model| Timer::new(model, Some(time));
        let is_cruising = trip.occupied == Some(false);
        let with_traffic = timer(self.model).cruising(is_cruising).under(&conditions).along(edges)?;
        let seen = trip.vehicle.as_deref().and_then(|vehicle| self.sightings.get(vehicle));
        if let Some((today, seen)) = conditions.today.as_mut().zip(seen) {
            today.own_pace = seen.pace.at(time);
        }
        let mut timer = Timer::new(self.model, Some(time)).cruising(is_cruising).under(&conditions);
        let served = timer.along(edges)?;
        // An interval is stated for the time until a trip ends, somewhere on its last edge.
        let to_the_end = timer.along(&trip.edges[after + 1..])?;
        let is_within = (to_the_end.low..=to_the_end.high).contains(&trip.seconds_left(after)?);
        let from_all_trips = Timer::new(of_all_trips, Some(time)).along(edges)?;
        let add_to = |scores: &mut TimeScores| {
            scores.trips += 1;
            scores.usual_from_all_trips_seconds.note(Some((from_all_trips.seconds - took).abs()));
            scores.usual_seconds.note(Some((served.usual_seconds - took).abs()));
            scores.with_traffic_seconds.note(Some((with_traffic.seconds - took).abs()));
            scores.with_own_pace_seconds.note(Some((served.seconds - took).abs()));
            scores.within_interval.note(Some(is_within));
        };
        add_to(if after == 0 { &mut scores.whole_trips } else { &mut scores.second_halves });
        if after == 0 && served.seconds >= JAM * served.usual_seconds {
            add_to(&mut scores.in_jams);
        }
        Some(())
    }
}

fn questions<'a>(trips: impl Iterator<Item = &'a Trip>) -> Vec<Question<'a>> {
    let mut questions = Vec::new();
    for trip in trips.filter(|trip| trip.edges.len() > 2) {
        let has_halves = trip.halfway() > 0 && trip.halfway() + 2 < trip.edges.len();
        for after in [0].into_iter().chain(has_halves.then_some(trip.halfway())) {
            questions.extend(trip.query(after).at.map(|time| Question { time, trip, after }));
        }
    }
    questions.sort_by_key(|question| question.time);
    questions
}

impl LiveScores {
    /// `fixes` are each vehicle's. None without roads, or with no test trip that has times.
    pub fn score(split: &Split, fixes: &[(String, Vec<Fix>)], symbols: &Symbols, shape: Shape) -> Option<Self> {
        let roads = symbols.roads()?;
        let only_fares = split.test.iter().any(|trip| trip.occupied == Some(true));
        let questions = questions(split.test.iter().copied().filter(|trip| !only_fares || trip.occupied == Some(true)));
        let period = questions.first()?.time - WARM_UP..questions.last()?.time;

        let counted = || split.training.iter().map(|trip| trip.counted());
        let mut model = ModelBuilder::learn(shape, symbols.clone(), counted());
        model.set_weights(&ppm::fit(Cases::gather(&model, &model.sample(), |_| true)));
        let all_alike = counted().map(|trip| ppm::Trip { occupied: None, ..trip });
        let of_all_trips = ModelBuilder::learn(Shape { order: 1, ..shape }, symbols.clone(), all_alike);

        let mut arriving: Vec<(Fix, &str)> = Vec::new();
        for (vehicle, own) in fixes {
            arriving.extend(own.iter().filter(|fix| period.contains(&fix.time)).map(|&fix| (fix, vehicle.as_str())));
        }
        arriving.sort_unstable();
        let mut arriving = arriving.into_iter().peekable();
        let traffic = Traffic::new(roads.clone());
        let mut feed =
            Feed { model: &model, roads, traffic, present: None, refreshed: i64::MIN, sightings: HashMap::default() };
        let mut scores = Self { training_trips: split.training.len(), only_fares, ..Self::default() };
        for question in &questions {
            while let Some((fix, vehicle)) = arriving.next_if(|(fix, _)| fix.time <= question.time) {
                feed.take(vehicle, fix);
            }
            feed.answer(question, &of_all_trips, &mut scores);
        }
        Some(scores)
    }
}
