//! Gathers where similar trips ended into places of walkable size, each with a calibrated chance.

use roads::{Plane, Point};
use serde::{Deserialize, Serialize};

use crate::base::symbols::{Symbol, Symbols};
use crate::weights::set::PlaceWeights;

/// The radius of a place, in metres: about four minutes on foot.
pub const PLACE_METRES: f32 = 300.0;
/// How far a place's surroundings reach, and what an end in them counts for against one in the place itself.
const SURROUNDING_METRES: f32 = 1250.0;
const SURROUNDING_WEIGHT: f32 = 2.0;
/// The centre of a place is sought among so many of the heaviest ends.
const CENTRES: usize = 100;
/// How many ends a [`Block`] holds.
const BLOCK: usize = 8;

/// Where a trip ended: its last edge, and on the roads that edge's end.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct End(pub Symbol, pub Option<Point>);

impl End {
    pub fn of(symbols: &Symbols, edge: Symbol) -> Self {
        Self(edge, symbols.position(edge))
    }

    /// Whether it lies in the place around another. Off the roads, each edge is a place.
    pub fn is_near(self, centre: Self) -> bool {
        match centre.1.zip(self.1) {
            Some((centre, at)) => Plane::at(centre).distance(at) <= PLACE_METRES,
            None => self.0 == centre.0,
        }
    }
}

/// Some of the ends.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub centre: End,
    pub members: Vec<usize>,
    pub weight: f64,
}

/// Ends with their weights, on a flat map.
struct Scatter<'a> {
    ends: &'a [End],
    weights: &'a [f64],
    /// Each edge off the roads is put far from all else.
    flat: Vec<[f32; 2]>,
}

impl<'a> Scatter<'a> {
    fn new(ends: &'a [End], weights: &'a [f64]) -> Self {
        const FAR_METRES: f32 = 1e8;
        let plane = Plane::at(ends.iter().find_map(|end| end.1).unwrap_or_default());
        let first_like = |edge: Symbol| ends.iter().position(|end| end.0 == edge).unwrap_or_default();
        let place =
            |end: &End| end.1.map_or_else(|| [FAR_METRES, 1e4 * first_like(end.0) as f32], |at| plane.place(at));
        Self { ends, weights, flat: ends.iter().map(place).collect() }
    }

    fn metres(&self, end: usize, to: [f32; 2]) -> f32 {
        let [x, y] = self.flat[end];
        ((x - to[0]).powi(2) + (y - to[1]).powi(2)).sqrt()
    }

    fn blocks(&self, among: &[usize]) -> Vec<Block> {
        let block = |ends: &[usize]| {
            let mut block = Block::default();
            for (place, &end) in ends.iter().enumerate() {
                [block.east[place], block.north[place]] = self.flat[end];
                block.weight[place] = self.weights[end] as f32;
            }
            block
        };
        among.chunks(BLOCK).map(block).collect()
    }

    fn group(&self, centre: usize, members: Vec<usize>) -> Group {
        Group { centre: self.ends[centre], weight: members.iter().map(|&end| self.weights[end]).sum(), members }
    }
}

/// A few ends, laid out so that the processor weighs them all in one step. A place that is not used has no weight.
#[derive(Default)]
struct Block {
    east: [f32; BLOCK],
    north: [f32; BLOCK],
    weight: [f32; BLOCK],
}

/// The weight around a point, where what is nearer counts for more.
fn density([x, y]: [f32; 2], radius: f32, blocks: &[Block]) -> f32 {
    let per_squared_radius = 1.0 / (radius * radius);
    let mut sums = [0.0; BLOCK];
    for block in blocks {
        for (place, sum) in sums.iter_mut().enumerate() {
            let squared = ((block.east[place] - x).powi(2) + (block.north[place] - y).powi(2)) * per_squared_radius;
            let nearness = (1.0 - squared * squared).max(0.0);
            *sum += block.weight[place] * nearness;
        }
    }
    sums.iter().sum()
}

/// Where ends are widely scattered, few fall in any one place. Its surroundings then count too.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scattered {
    Narrowly,
    Widely,
}

/// The densest place, then the densest of the ends that are left, and so on. The `weights` add up to 1.
pub(crate) fn densest(ends: &[End], weights: &[f64], top: usize, scattered: Scattered) -> Vec<Group> {
    let is_wide = scattered == Scattered::Widely;
    let scatter = Scatter::new(ends, weights);
    let mut left: Vec<usize> = (0..ends.len()).collect();
    left.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    let mut groups = Vec::new();
    while groups.len() < top {
        let blocks = scatter.blocks(&left);
        let around = |end: usize| {
            let surroundings = if is_wide { density(scatter.flat[end], SURROUNDING_METRES, &blocks) } else { 0.0 };
            density(scatter.flat[end], PLACE_METRES, &blocks) + SURROUNDING_WEIGHT * surroundings
        };
        let densities = left.iter().take(CENTRES).map(|&end| (end, around(end)));
        let Some((centre, _)) = densities.rev().max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        let members = left.extract_if(.., |&mut end| scatter.metres(end, scatter.flat[centre]) <= PLACE_METRES);
        groups.push(scatter.group(centre, members.collect()));
    }
    groups
}

/// The end with the least expected distance from the true one, by Weiszfeld's iteration, and the nearer half of all.
/// Also gives the radius of that half. None off the roads.
pub(crate) fn middle(ends: &[End], weights: &[f64]) -> Option<(Group, f32)> {
    const ROUNDS: usize = 24;
    const NEAREST_METRES: f32 = 10.0;
    let scatter = Scatter::new(ends, weights);
    let mut located: Vec<usize> = (0..ends.len()).filter(|&end| ends[end].1.is_some()).collect();
    let mut median = None;
    for _ in 0..ROUNDS {
        let mut sum = [0.0; 2];
        let mut pulls = f32::MIN_POSITIVE;
        for &end in &located {
            let pull = weights[end] as f32 / median.map_or(1.0, |at| scatter.metres(end, at).max(NEAREST_METRES));
            sum = [0, 1].map(|axis| sum[axis] + pull * scatter.flat[end][axis]);
            pulls += pull;
        }
        median = Some(sum.map(|along| along / pulls));
    }
    let centre = located.iter().copied().min_by_key(|&end| median.map(|at| scatter.metres(end, at).to_bits()))?;
    let from_centre = |end: usize| scatter.metres(end, scatter.flat[centre]);
    located.sort_by_key(|&end| from_centre(end).to_bits());
    let mut wanted = located.iter().map(|&end| weights[end]).sum::<f64>() / 2.0;
    let mut radius = PLACE_METRES;
    for &end in &located {
        if wanted >= 0.0 {
            radius = radius.max(from_centre(end));
        }
        wanted -= weights[end];
    }
    located.retain(|&end| from_centre(end) <= radius);
    Some((scatter.group(centre, located), radius))
}

/// What a place's chance is told from.
#[derive(Clone, Copy)]
pub(crate) struct Signs {
    weight: f64,
    /// How many trips of equal weight all the ends, and the place's, are worth.
    trips: f64,
    support: f64,
    is_first: bool,
}

impl Signs {
    pub fn of(groups: &[Group], weights: &[f64]) -> Vec<Self> {
        let trips = 1.0 / weights.iter().map(|weight| weight * weight).sum::<f64>();
        let signs = |(at, group): (usize, &Group)| {
            let squares: f64 = group.members.iter().map(|&end| weights[end] * weights[end]).sum();
            let support = group.weight * group.weight / squares.max(f64::MIN_POSITIVE);
            Self { weight: group.weight, trips, support: support.max(1.0), is_first: at == 0 }
        };
        groups.iter().enumerate().map(signs).collect()
    }
}

/// A place is chosen for being dense, so its share of the ends overstates its chance. This puts that right.
pub(crate) struct Calibration {
    offset: f64,
    slope: f64,
    first: f64,
    support: f64,
    strength: f64,
}

impl Calibration {
    pub fn new(weights: &PlaceWeights) -> Self {
        Self {
            offset: weights.offset,
            slope: weights.slope,
            first: weights.first,
            support: weights.support,
            strength: weights.strength.exp(),
        }
    }

    fn share(&self, signs: Signs) -> f64 {
        (signs.weight * signs.trips / (signs.trips + self.strength)).clamp(1e-9, 1.0 - 1e-9)
    }

    pub fn chance(&self, signs: Signs) -> f64 {
        let share = self.share(signs);
        let first = if signs.is_first { self.first } else { 0.0 };
        let log_odds = self.offset + first + self.slope * (share / (1.0 - share)).ln() + self.support / signs.support;
        1.0 / (1.0 + (-log_odds).exp())
    }

    /// The slopes of the chance's log odds, times a `factor`.
    pub fn slopes(&self, signs: Signs, factor: f64) -> PlaceWeights {
        let share = self.share(signs);
        PlaceWeights {
            offset: factor,
            slope: factor * (share / (1.0 - share)).ln(),
            first: factor * f64::from(signs.is_first),
            support: factor / signs.support,
            strength: -factor * self.slope * self.strength / (signs.trips + self.strength) / (1.0 - share),
        }
    }
}
