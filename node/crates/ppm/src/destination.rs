//! Where trips through an edge end, given where this one came from and who drives it.

use foldhash::HashMap;
use roads::{Plane, Point};

use crate::model::Journey;
use crate::passages::{Passage, TICK};
use crate::predict::rounded;
use crate::{Model, Query, Symbol};

/// No place is smaller than this many metres in radius.
const SMALLEST_PLACE: f32 = 150.0;

/// The chance that the trip ends on one edge.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub edge: Symbol,
    pub probability: f64,
    pub seconds: Option<f64>,
}

/// The endings within `radius` metres of one of them.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub ending: Ending,
    pub radius: f32,
}

impl Model {
    fn journey(&self, passage: &Passage) -> Journey {
        self.journeys.get(passage.journey).copied().unwrap_or_default()
    }

    /// The last edges of the learned trips through an edge, each with its number of trips.
    pub fn ends_through(&self, edge: Symbol) -> impl Iterator<Item = (Symbol, f64)> {
        let passages = self.subtree(edge).into_iter().flat_map(|subtree| subtree.passages.iter());
        passages.map(|passage| (self.journey(&passage).destination, passage.weight.into()))
    }

    /// The distribution of the trip's last edge, most probable first. Empty where no trip drove the history's last.
    pub fn endings(&self, query: &Query) -> Vec<Ending> {
        let subtree = self.subtree(query.key().unwrap_or_default());
        let passages: Vec<_> = subtree.iter().flat_map(|subtree| subtree.passages.iter()).collect();
        let likeness = self.likeness(query, &passages);
        let vehicle = query.vehicle.and_then(|name| self.vehicles.get(name)).copied();
        // For each last edge: everyone's weight, the vehicle's own, and the weighted seconds with their weight.
        let mut sums: HashMap<Symbol, [f64; 4]> = HashMap::default();
        for (passage, likeness) in passages.iter().zip(likeness) {
            let (journey, weight) = (self.journey(passage), f64::from(passage.weight) * likeness);
            let sum = sums.entry(journey.destination).or_default();
            let (timed, seconds) = passage.ticks.map_or((0.0, 0), |ticks| (weight, u32::from(ticks) * TICK));
            let own = if vehicle.is_some() && journey.vehicle == vehicle { weight } else { 0.0 };
            *sum = [sum[0] + weight, sum[1] + own, sum[2] + timed * f64::from(seconds), sum[3] + timed];
        }
        // Only a place that the vehicle went back to shows a habit, so each of its own counts is discounted by one.
        let habit = |sum: &[f64; 4]| (sum[1] - 1.0).max(0.0);
        let [all, own, habits] =
            sums.values().fold([0.0; 3], |t, sum| [t[0] + sum[0], t[1] + sum[1], t[2] + habit(sum)]);
        let ending = |(&edge, sum): (&Symbol, &[f64; 4])| Ending {
            edge,
            probability: rounded((habit(sum) + (own + 1.0 - habits) * sum[0] / all) / (own + 1.0)),
            seconds: (sum[3] > 0.0).then(|| sum[2] / sum[3]),
        };
        let mut endings: Vec<_> = sums.iter().map(ending).collect();
        // Symbols on roads are in one order on every node; others are not.
        let name =
            |e: &Ending| self.symbols.on_roads(e.edge).map(|(_, edge)| edge).ok_or_else(|| self.symbols.name(e.edge));
        endings.sort_unstable_by(|a, b| b.probability.total_cmp(&a.probability).then_with(|| name(a).cmp(&name(b))));
        endings
    }

    /// From 0 to 1 for each passage: how like this trip's origin its own was. The kernel
    /// is as wide as it takes to hold the square root of the number of passages.
    fn likeness(&self, query: &Query, passages: &[Passage]) -> Vec<f64> {
        let Some(&origin) = query.history.first().filter(|_| query.from_start && !passages.is_empty()) else {
            return vec![1.0; passages.len()];
        };
        let Some(plane) = self.symbols.position(origin).map(Plane::at) else {
            let elsewhere = 1.0 / (passages.len() + 1) as f64;
            return passages.iter().map(|p| if self.journey(p).origin == origin { 1.0 } else { elsewhere }).collect();
        };
        let distance = |p: &Passage| self.symbols.position(self.journey(p).origin).map_or(1e6, |at| plane.distance(at));
        let distances: Vec<f32> = passages.iter().map(distance).collect();
        let nth = passages.len().isqrt().min(passages.len() - 1);
        let width = distances.clone().select_nth_unstable_by(nth, f32::total_cmp).1.max(SMALLEST_PLACE);
        distances.iter().map(|metres| f64::from(1.0 + (metres / width).powi(2)).powi(-2)).collect()
    }

    /// Groups endings into at most `top` places. Each is centred on the geometric median
    /// of the endings that are left, and is just wide enough to hold half of them.
    pub fn places(&self, endings: &[Ending], top: usize) -> Vec<Place> {
        let located = |ending: &Ending| Some((self.symbols.position(ending.edge)?, *ending));
        let mut left: Vec<(Point, Ending)> = endings.iter().filter_map(located).collect();
        let off_roads = endings.iter().filter(|ending| located(ending).is_none()).take(top);
        let mut places: Vec<_> = off_roads.map(|&ending| Place { ending, radius: 0.0 }).collect();
        for _ in 0..top {
            let Some(centre) = medoid(&left) else { break };
            let plane = Plane::at(centre.0);
            left.sort_by_cached_key(|(at, _)| plane.distance(*at).to_bits());
            let mut wanted = left.iter().map(|(_, ending)| ending.probability).sum::<f64>() / 2.0;
            let last = left.iter().find(|(_, ending)| {
                wanted -= ending.probability;
                wanted < 0.0
            });
            let radius = last.map_or(0.0, |(at, _)| plane.distance(*at)).max(SMALLEST_PLACE);
            let inside = left.partition_point(|(at, _)| plane.distance(*at) <= radius);
            places
                .push(Place { ending: Ending::together(centre.1.edge, left.drain(..inside).map(|(_, e)| e)), radius });
        }
        places.sort_by(|a, b| b.ending.probability.total_cmp(&a.ending.probability));
        places.truncate(top);
        places
    }
}

impl Ending {
    /// The sum of some endings, with their mean time.
    pub fn together(edge: Symbol, endings: impl Iterator<Item = Self>) -> Self {
        let [all, seconds, timed] =
            endings.fold([0.0; 3], |[all, seconds, timed], Self { probability: p, seconds: s, .. }| {
                [all + p, seconds + p * s.unwrap_or(0.0), timed + s.map_or(0.0, |_| p)]
            });
        Self { edge, probability: rounded(all).min(1.0), seconds: (timed > 0.0).then(|| seconds / timed) }
    }
}

/// The ending nearest to the weighted geometric median, which Weiszfeld's iteration finds.
fn medoid(endings: &[(Point, Ending)]) -> Option<(Point, Ending)> {
    let plane = Plane::at(endings.first()?.0);
    let flat: Vec<([f32; 2], f32)> = endings.iter().map(|(at, e)| (plane.place(*at), e.probability as f32)).collect();
    let apart = |a: [f32; 2], b: [f32; 2]| ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt();
    let mut centre = None;
    for _ in 0..24 {
        let [x, y, sum] = flat.iter().fold([0.0; 3], |[x, y, sum], &(at, weight)| {
            let pull = weight / centre.map_or(1.0, |centre| apart(at, centre).max(10.0));
            [x + pull * at[0], y + pull * at[1], sum + pull]
        });
        centre = Some([x / sum, y / sum]);
    }
    let nearest = (0..flat.len()).min_by_key(|&at| centre.map(|centre| apart(flat[at].0, centre).to_bits()));
    Some(endings[nearest?])
}
