//! Turns what a live vehicle has just driven into timed visits to edges, for today's traffic.

use std::sync::Arc;

use ppm::{Conditions, Driving, Model, OwnPace, PresentTraffic, Stretch, Symbols, TimedVisit, Timer, Today};
use roads::EdgeIndex;
use traces::Fix;

/// Between fixes that are further apart, the vehicle may have done anything.
const LONGEST_SECONDS: f32 = 300.0;
/// A leg counts as no longer than so many times the usual, and a red light. More is mostly one vehicle's own stop.
const MOST_SLOWING: f32 = 2.0;
const LIGHT_SECONDS: f32 = 20.0;
/// What a free cab's visit counts for, since it chooses its own pace.
const CRUISING_WEIGHT: f32 = 0.3;

/// From one fix to a later one, with no stop between.
pub struct LiveLeg {
    pub(crate) from: Fix,
    pub(crate) to: Fix,
    /// Each edge, with the metres on it.
    pub(crate) stretches: Vec<(EdgeIndex, f32)>,
}

impl LiveLeg {
    /// In Unix milliseconds.
    pub fn end(&self) -> i64 {
        self.to.time
    }
}

/// Compares legs with the usual. They are on the model's roads.
pub struct Stopwatch<'a> {
    pub model: &'a Model,
    pub traffic: Option<Arc<PresentTraffic>>,
}

impl Stopwatch<'_> {
    /// Adds to the `visits`, and to the vehicle's own pace.
    pub fn time(&self, leg: &LiveLeg, own_pace: &mut OwnPace, visits: &mut Vec<TimedVisit>) {
        let Some(roads) = self.model.roads() else { return };
        let took = leg.to.seconds_since(&leg.from);
        let metres: f32 = leg.stretches.iter().map(|(_, metres)| metres).sum();
        // At a pickup or a dropoff the vehicle has stopped.
        if took > LONGEST_SECONDS || leg.from.occupied != leg.to.occupied || metres == 0.0 {
            return;
        }
        let share = |edge: EdgeIndex, metres: f32| (metres / roads.edge(edge).length).min(1.0);
        let stretches = leg
            .stretches
            .iter()
            .map(|&(edge, metres)| Stretch { edge: Symbols::of_edge(edge), share: share(edge, metres).into() });
        let is_cruising = leg.to.occupied == Some(false);
        let mut timer = Timer::new(self.model, Some(leg.from.time)).cruising(is_cruising);
        let usual: Vec<f32> = timer.each(stretches.clone()).map(|seconds| seconds.unwrap_or_default() as f32).collect();
        let took = took.min(MOST_SLOWING * usual.iter().sum::<f32>() + LIGHT_SECONDS);
        let weight = if is_cruising { CRUISING_WEIGHT } else { 1.0 };
        for (&(edge, on_edge), usual_seconds) in leg.stretches.iter().zip(usual) {
            let driving = Driving { visits: share(edge, on_edge), seconds: took * on_edge / metres, usual_seconds };
            visits.push(TimedVisit(edge, leg.to.time, driving.times(weight)));
        }
        let today = self.traffic.clone().and_then(|traffic| Today::new(traffic, leg.from.time));
        let conditions = Conditions { today, closed: None };
        let expected = timer.under(&conditions).total(stretches).unwrap_or_default() as f32;
        own_pace.add(Driving { visits: 1.0, seconds: took, usual_seconds: expected }.times(weight), leg.to.time);
    }
}
