//! The paces of the roads at one moment: of the city, of a square, and of an edge, each pulled toward the one before.

use foldhash::HashMap;
use roads::{EdgeIndex, Roads};

use super::recent::Driving;
use super::traffic::{Grid, Lately, Square, Traffic};
use crate::base::pages::Pages;

/// The city is pulled toward the usual as by so many squares, so that one route does not slow it.
const CITY_PULL_SQUARES: f32 = 40.0;
const SQUARE_PULL_SECONDS: f32 = 600.0;
const EDGE_PULL_VISITS: f32 = 2.0;
/// A square slows the city, or an edge that nobody has driven, by no larger factor. An edge with so many visits gets half of
/// the rest.
const MOST_SPREAD: f32 = 1.4;
const CONFIRMING_VISITS: f32 = 2.0;
/// However many have seen it, traffic fades by a factor of e in so many seconds ahead.
const LASTING_SECONDS: f32 = 7200.0;
const FASTEST_PACE: f32 = 0.6;

/// What is left of today's traffic some time ahead.
#[derive(Clone, Copy)]
pub(crate) struct Fading {
    evidence: f32,
    pub effect: f32,
}

impl Fading {
    pub fn after(seconds: f32) -> Self {
        Self { evidence: Lately::fading(seconds), effect: (-seconds / LASTING_SECONDS).exp() }
    }
}

/// It never changes.
pub struct PresentTraffic {
    /// Unix milliseconds.
    pub time: i64,
    grid: Grid,
    edges: Pages<Lately>,
    squares: HashMap<Square, Driving>,
    city: f32,
}

fn spreading(pace: f32) -> f32 {
    pace.clamp(1.0 / MOST_SPREAD, MOST_SPREAD)
}

impl PresentTraffic {
    /// None where nobody has driven lately.
    pub fn new(traffic: &Traffic, time: i64) -> Option<Self> {
        let mut squares = HashMap::default();
        let mut slowing = 0.0;
        let mut weights = CITY_PULL_SQUARES;
        for (&square, sum) in &traffic.squares {
            let driving = sum.at(time);
            if driving.usual_seconds > 0.0 {
                let weight = driving.usual_seconds / (driving.usual_seconds + SQUARE_PULL_SECONDS);
                slowing += weight * (spreading(driving.pace(1.0, 0.0)) - 1.0);
                weights += weight;
                squares.insert(square, driving);
            }
        }
        let city = 1.0 + slowing / weights;
        (!squares.is_empty()).then(|| Self {
            time,
            grid: traffic.grid.clone(),
            edges: traffic.edges.clone(),
            squares,
            city,
        })
    }

    pub fn is_of(&self, roads: &Roads) -> bool {
        self.grid.roads.numbering() == roads.numbering()
    }

    fn on(&self, edge: EdgeIndex) -> Driving {
        self.edges.get(edge).map(|sum| sum.at(self.time)).unwrap_or_default()
    }

    /// Older ones count for less.
    pub fn visits(&self, edge: EdgeIndex) -> f32 {
        self.on(edge).visits
    }

    /// How many times as long as usual an edge takes.
    pub(crate) fn pace(&self, edge: EdgeIndex, fading: Fading) -> f32 {
        let around = self.squares.get(&self.grid.square_of(edge)).copied().unwrap_or_default();
        let square = around.times(fading.evidence).pace(self.city, SQUARE_PULL_SECONDS);
        let own = self.on(edge).times(fading.evidence);
        let mut pace = spreading(square);
        if own.usual_seconds > 0.0 {
            pace += (square - pace) * own.visits / (own.visits + CONFIRMING_VISITS);
            // A lone visit may be one cab's errand, so it counts for half.
            let visits = own.visits * own.visits / (own.visits + 1.0);
            pace += (own.pace(1.0, 0.0) - pace) * visits / (visits + EDGE_PULL_VISITS);
        }
        1.0 + fading.effect * (pace.max(FASTEST_PACE) - 1.0)
    }
}
