//! The past trips that are most like one that has not begun: those that began near its place, and the vehicle's own.

use std::collections::BinaryHeap;

use roads::{Bounds, Plane, Point};
use serde::{Deserialize, Serialize};

use super::places::End;
use crate::base::symbols::{Symbol, Symbols};
use crate::model::Model;
use crate::trips::past::{Head, TripNumber};
use crate::weights::group::WeightGroup;
use crate::weights::set::OutsetWeights;

/// So many trips are read, of the vehicle's own and of others.
const MOST_OWN: usize = 150;
const MOST_OTHERS: usize = 300;
/// Others' trips began within so many metres.
const RADIUS: f32 = 600.0;
const NEAR_METRES: f32 = 200.0;
/// A trip that ended so near to the place went nowhere from it.
const RETURN_METRES: f32 = 500.0;
const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;

/// A trip that has not begun.
#[derive(Clone, Copy)]
pub struct Outset<'a> {
    pub from: Point,
    /// Unix milliseconds.
    pub at: Option<i64>,
    pub vehicle: Option<&'a str>,
    pub occupied: Option<bool>,
}

/// How a past trip is like it. There is one sign for each of the [`OutsetWeights`], in their order.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Signs(pub [f32; OutsetWeights::FIELDS.len()]);

impl Signs {
    pub fn without_own(mut self) -> Self {
        for (sign, field) in self.0.iter_mut().zip(OutsetWeights::FIELDS) {
            if field.is_personal {
                *sign = 0.0;
            }
        }
        self
    }
}

/// How one past trip ended.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Precedent(pub Signs, pub End);

/// They add up to 1.
pub(crate) fn shares(precedents: &[Precedent], weights: &OutsetWeights) -> Vec<f64> {
    let weights = weights.values();
    let weight = |Precedent(signs, _): &Precedent| {
        let score: f64 = signs.0.iter().zip(&weights).map(|(&sign, weight)| f64::from(sign) * weight).sum();
        score.clamp(-60.0, 60.0).exp()
    };
    let mut shares: Vec<f64> = precedents.iter().map(weight).collect();
    let sum: f64 = shares.iter().sum();
    shares.iter_mut().for_each(|share| *share /= sum);
    shares
}

/// Between two local times. All are zero where either is unknown.
#[derive(Default)]
struct Apart {
    /// In the time of day, from 0 to 12.
    hours: f32,
    days: f32,
    is_same_weekday: bool,
    /// One is on a Saturday or a Sunday, and the other is not.
    is_other_kind_of_day: bool,
}

impl Apart {
    fn new(ours: i64, theirs: i64) -> Self {
        // 1970 began on a Thursday.
        let weekday = |time: i64| (time.div_euclid(DAY) + 3).rem_euclid(7);
        let in_day = (ours - theirs).rem_euclid(DAY);
        Self {
            hours: in_day.min(DAY - in_day) as f32 / HOUR as f32,
            days: ours.abs_diff(theirs) as f32 / DAY as f32,
            is_same_weekday: weekday(ours) == weekday(theirs),
            is_other_kind_of_day: (weekday(ours) >= 5) != (weekday(theirs) >= 5),
        }
    }
}

/// At most so many of the trips that began nearest in place and time. Their ranks break ties.
struct Nearest {
    most: usize,
    /// The furthest is on top. The bits of a distance, which is not negative, sort as it does.
    kept: BinaryHeap<(u32, u64, TripNumber)>,
}

impl Nearest {
    fn new(most: usize) -> Self {
        Self { most, kept: BinaryHeap::new() }
    }

    fn may_take(&self, distance: f32) -> bool {
        self.kept.len() < self.most || self.kept.peek().is_some_and(|(furthest, ..)| distance.to_bits() <= *furthest)
    }

    fn take(&mut self, distance: f32, rank: u64, number: TripNumber) {
        self.kept.push((distance.to_bits(), rank, number));
        if self.kept.len() > self.most {
            self.kept.pop();
        }
    }

    fn in_order(self) -> impl Iterator<Item = TripNumber> {
        self.kept.into_sorted_vec().into_iter().map(|(.., number)| number)
    }
}

/// Measures past trips against an outset.
struct Gauge<'a> {
    model: &'a Model,
    plane: Plane,
    local_time: Option<i64>,
    occupied: Option<bool>,
    /// The rank of a trip that does not count.
    left_out: Option<u64>,
}

impl Gauge<'_> {
    /// 0 at the place itself. None off the roads.
    fn origin(&self, edge: Symbol) -> Option<f32> {
        let metres = self.plane.distance(self.model.symbols().position(edge)?);
        Some((metres / NEAR_METRES).powi(2).ln_1p())
    }

    fn apart(&self, head: Head) -> Apart {
        let theirs = head.start.map(|start| self.model.shape().clocks.local(1000 * i64::from(start.get())));
        self.local_time.zip(theirs).map(|(ours, theirs)| Apart::new(ours, theirs)).unwrap_or_default()
    }

    /// Whether a trip is of the outset's kind, and is not left out.
    fn counts(&self, number: TripNumber) -> bool {
        let past = &self.model.trips.past;
        let is_other_kind = self.occupied.zip(past.occupied(number)).is_some_and(|(ours, theirs)| ours != theirs);
        !is_other_kind && self.left_out != Some(past.rank(number))
    }

    /// `origin` is that of the trip's first edge. The cheap tests come first, since few of the trips are kept.
    fn offer(&self, nearest: &mut Nearest, number: TripNumber, head: Head, origin: f32) {
        if !nearest.may_take(origin) {
            return;
        }
        let apart = self.apart(head);
        let distance = origin + 0.3 * apart.hours + 0.5 * f32::from(apart.is_other_kind_of_day);
        if nearest.may_take(distance) && self.counts(number) {
            nearest.take(distance, self.model.trips.past.rank(number), number);
        }
    }

    fn precedent(&self, head: Head, is_own: bool, last_edge: Symbol) -> Option<Precedent> {
        let end = End::of(self.model.symbols(), last_edge);
        let apart = self.apart(head);
        let own = f64::from(is_own);
        let origin = f64::from(self.origin(head.origin)?);
        let clock = f64::from(apart.hours.sqrt());
        let other_kind_of_day = f64::from(apart.is_other_kind_of_day);
        let signs = OutsetWeights {
            origin,
            clock,
            other_kind_of_day,
            returns: f64::from(self.plane.distance(end.1?) < RETURN_METRES),
            own,
            own_origin: own * origin,
            own_clock: own * clock,
            own_hour: own * f64::from(1.0 / (1.0 + apart.hours * apart.hours)),
            own_other_kind_of_day: own * other_kind_of_day,
            own_weekday: own * f64::from(apart.is_same_weekday),
            own_age: own * f64::from(apart.days.ln_1p()),
        };
        let signs = signs.values();
        Some(Precedent(Signs(std::array::from_fn(|at| signs[at] as f32)), end))
    }
}

impl Outset<'_> {
    /// For each symbol whose edge is near, how far that is by [`Gauge::origin`].
    fn near_origins(&self, gauge: &Gauge) -> Vec<Option<f32>> {
        let mut origins = vec![None; gauge.model.symbols().count()];
        let Some(roads) = gauge.model.roads() else { return origins };
        for road in roads.within(Bounds::near(self.from, RADIUS)) {
            for edge in [road].into_iter().chain(roads.edge(road).twin) {
                let symbol = Symbols::of_edge(edge);
                origins[symbol as usize] = gauge.origin(symbol);
            }
        }
        origins
    }

    /// The trip of rank `left_out` is not among them. Any node can find them.
    pub(crate) fn precedents(&self, model: &Model, left_out: Option<u64>) -> Vec<Precedent> {
        let past = &model.trips.past;
        let vehicle = model.trips.vehicle(self.vehicle);
        let local_time = self.at.map(|at| model.shape().clocks.local(at));
        let gauge = Gauge { model, plane: Plane::at(self.from), local_time, occupied: self.occupied, left_out };
        let near_origins = self.near_origins(&gauge);
        let mut own = Nearest::new(MOST_OWN);
        let mut others = Nearest::new(MOST_OTHERS);
        past.each_head(|number, head| {
            if head.is_by(vehicle) {
                if let Some(origin) = gauge.origin(head.origin) {
                    gauge.offer(&mut own, number, head, origin);
                }
            } else if let Some(origin) = near_origins[head.origin as usize] {
                gauge.offer(&mut others, number, head, origin);
            }
        });
        let numbers: Vec<TripNumber> = own.in_order().chain(others.in_order()).collect();
        let mut room = Vec::new();
        let paths = past.unpack_all(&numbers, model.symbols(), &mut room);
        let precedent = |(&number, edges): (&TripNumber, &[Symbol])| {
            let head = past.head(number);
            gauge.precedent(head, head.is_by(vehicle), edges[edges.len() - 1])
        };
        numbers.iter().zip(paths).filter_map(precedent).collect()
    }
}
