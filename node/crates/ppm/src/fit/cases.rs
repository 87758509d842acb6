//! What the model would have known at some moments of the sampled trips, had it never learned the trip in question.
//! Each case is made by the owner of the edge that the trip is on.

use protocol::mix;
use serde::{Deserialize, Serialize};

use crate::base::symbols::{BOUNDARY, Symbol};
use crate::model::Model;
use crate::model::query::Query;
use crate::next::evidence::{Evidence, Layer};
use crate::next::votes::Votes;
use crate::routing::cost::Preference;
use crate::routing::goal::{Goal, LAYERS, Strengths};
use crate::routing::path::Stop;
use crate::routing::steering::Pointer;
use crate::similar::outcomes::{Likeness, SimilarTrips};
use crate::similar::outsets::{Outset, Precedent};
use crate::similar::places::End;
use crate::time::timer::Timer;
use crate::trips::sample::SampleTrip;
use crate::weights::set::TurnWeights;
use crate::weights::spread::Timing;

/// How many of the sample's trips give cases of each kind. All of them give times.
const STEP_TRIPS: usize = 800;
const VOTE_TRIPS: usize = 200;
const BOUND_TRIPS: usize = 150;
const END_TRIPS: usize = 400;
const OUTSET_TRIPS: usize = 200;
/// How many steps of each trip are scored, evenly spread.
const STEPS: usize = 24;
/// A step costs as much as it has choices. Of steps with more, as after a zone or a stop, so few are scored that they
/// cost no more on average.
const MOST_CHOICES: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Cases {
    pub(super) steps: Vec<StepCase>,
    pub(super) ends: Vec<EndCase>,
    pub(super) outsets: Vec<OutsetCase>,
    pub(super) times: Vec<TimeCase>,
}

impl Cases {
    /// The cases at the edges that are `owned`. They do not depend on the model's weights.
    pub fn gather(model: &Model, sample: &[SampleTrip], owned: impl Fn(&str) -> bool) -> Self {
        let maker = CaseMaker { model };
        let mut cases = Self::default();
        for (number, named) in sample.iter().enumerate() {
            let trip = named.with_edges(|edge| model.symbols().find(edge));
            let is_owned = |at: &usize| owned(&named.edges[*at]);
            let mut guide = None;
            // Half of the times are of whole trips, and half from somewhere on the way.
            let timed_from = if number % 2 == 0 { trip.any_step().map(|_| 0) } else { trip.any_step() };
            if let Some(at) = timed_from.filter(is_owned) {
                cases.times.extend(maker.time_case(number, &trip, at));
            }
            if let Some(at) = trip.any_step().filter(|at| number < END_TRIPS && is_owned(at)) {
                cases.ends.push(maker.end_case(number, &trip, at));
            }
            if number < OUTSET_TRIPS && is_owned(&0) {
                cases.outsets.extend(maker.outset_case(number, &trip));
            }
            if number < STEP_TRIPS {
                let stride = trip.edges.len().div_ceil(STEPS);
                let steps = (trip.rank as usize % stride..trip.edges.len()).step_by(stride).filter(is_owned);
                cases.steps.extend(steps.filter_map(|at| maker.step_case(number, &trip, at, &mut guide)));
            }
        }
        cases
    }

    pub fn extend(&mut self, more: Self) {
        self.steps.extend(more.steps);
        self.ends.extend(more.ends);
        self.outsets.extend(more.outsets);
        self.times.extend(more.times);
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StepCase {
    /// The trip and the step.
    pub place: (usize, usize),
    pub evidence: Evidence,
    /// The row of what came next; none for an edge that is not among the choices.
    pub truth: Option<usize>,
    /// One for each choice, or empty.
    pub votes: Vec<Votes>,
    pub pointers: Vec<Pointer>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct EndCase {
    pub trip: usize,
    pub knows_vehicle: bool,
    pub truth: End,
    /// For each similar trip: how like it is, where it ended, and the F1 of its rest with the true one.
    pub outcomes: Vec<(Likeness, End, f32)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OutsetCase {
    pub trip: usize,
    pub knows_vehicle: bool,
    pub truth: End,
    pub precedents: Vec<Precedent>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TimeCase {
    pub trip: usize,
    pub is_cruising: bool,
    pub on_route: Timing,
    pub to_place: Option<Timing>,
}

/// Follows one trip to its end. It searches again only when the trip has left the likeliest route.
struct Guide<'a> {
    goal: Goal<'a>,
    route: Vec<Symbol>,
}

impl SampleTrip<Symbol> {
    /// Of the vehicle when it is on the edge at this place.
    fn query(&self, at: usize) -> Query<'_> {
        let history = &self.edges[..=at];
        Query {
            history,
            from_start: true,
            vehicle: self.vehicle.as_deref(),
            at: self.time_after(at + 1),
            ..Query::default()
        }
    }

    /// Some place before its last edge, more often near the middle, as when two dice are thrown.
    fn any_step(&self) -> Option<usize> {
        let die = |bits: u64| (bits as usize).checked_rem(self.edges.len() - 1);
        Some((die(self.rank)? + die(mix(self.rank))?) / 2)
    }
}

struct CaseMaker<'a> {
    model: &'a Model,
}

impl<'a> CaseMaker<'a> {
    fn goal_without(&self, trip: &SampleTrip<Symbol>) -> Goal<'a> {
        let stops = vec![Stop::end_of(trip.edges[trip.edges.len() - 1])];
        Goal::without_arrivals(self.model, stops, Strengths::new(&TurnWeights::default())).without(&trip.edges)
    }

    fn step_case(
        &self,
        number: usize,
        trip: &SampleTrip<Symbol>,
        at: usize,
        guide: &mut Option<Guide<'a>>,
    ) -> Option<StepCase> {
        let query = trip.query(at);
        let mut evidence = Evidence::default();
        evidence.gather(self.model, &query, true);
        if mix(trip.rank ^ at as u64) as usize % evidence.choices.len().max(1) >= MOST_CHOICES {
            return None;
        }
        leave_out(&trip.edges, at, &mut evidence);
        let truth = evidence.row(trip.edges.get(at + 1).copied().unwrap_or(BOUNDARY));
        let mut case = StepCase { place: (number, at), evidence, truth, votes: Vec::new(), pointers: Vec::new() };
        if case.is_turn() && number < VOTE_TRIPS {
            case.votes = Votes::gather(self.model, &query, &case.evidence, Some(trip.rank));
        }
        if case.is_turn() && number < BOUND_TRIPS && trip.edges.last() != Some(&trip.edges[at]) {
            let Guide { goal, route } = guide.get_or_insert_with(|| {
                let goal = self.goal_without(trip).with_arrivals(&trip.edges, query.vehicle, Some(trip.rank));
                Guide { goal, route: Vec::new() }
            });
            match route.iter().position(|&edge| edge == trip.edges[at]) {
                Some(driven) => drop(route.drain(..driven)),
                None => *route = goal.edges_from(trip.edges[at]),
            }
            case.pointers = goal.pointers(trip.edges[at], route, &case.evidence);
        }
        Some(case)
    }

    fn end_case(&self, number: usize, trip: &SampleTrip<Symbol>, at: usize) -> EndCase {
        let mut rest = trip.edges[at + 1..].to_vec();
        rest.sort_unstable();
        let mut room = Vec::new();
        let outcomes = SimilarTrips::new(self.model).outcomes(&trip.query(at), Some(trip.rank), &mut room);
        let outcomes = outcomes.iter().map(|outcome| {
            let shared = outcome.rest.iter().filter(|edge| rest.binary_search(edge).is_ok()).count().min(rest.len());
            (
                outcome.likeness,
                End::of(self.model.symbols(), outcome.end),
                2.0 * shared as f32 / (rest.len() + outcome.rest.len()) as f32,
            )
        });
        let truth = End::of(self.model.symbols(), trip.edges[trip.edges.len() - 1]);
        EndCase { trip: number, knows_vehicle: trip.vehicle.is_some(), truth, outcomes: outcomes.collect() }
    }

    /// None off the roads.
    fn outset_case(&self, number: usize, trip: &SampleTrip<Symbol>) -> Option<OutsetCase> {
        let symbols = self.model.symbols();
        let from = symbols.position(trip.edges[0])?;
        let outset = Outset { from, at: trip.time_after(0), vehicle: trip.vehicle.as_deref(), occupied: trip.occupied };
        let truth = End::of(symbols, trip.edges[trip.edges.len() - 1]);
        let precedents = outset.precedents(self.model, Some(trip.rank));
        truth.1.map(|_| OutsetCase { trip: number, knows_vehicle: trip.vehicle.is_some(), truth, precedents })
    }

    /// The way is sought without the trips that ended nearby, which cost time and hardly change how long it takes.
    fn time_case(&self, number: usize, trip: &SampleTrip<Symbol>, at: usize) -> Option<TimeCase> {
        let took = trip.tenths.get(at + 1..)?.iter().copied().map(f64::from).sum::<f64>() / 10.0;
        let is_cruising = trip.occupied == Some(false);
        let mut timer = Timer::new(self.model, trip.time_after(at + 1)).cruising(is_cruising).without(trip, self.model);
        let on_route = Timing::new(timer.drive(trip.edges[at + 1..].iter().copied())?, took);
        let path = self.goal_without(trip).path_from(&[Stop::end_of(trip.edges[at])], Preference::Likeliest);
        let learned = path.filter(|path| path.edges.len() > 1).and_then(|path| timer.drive(path.stretches()));
        Some(TimeCase {
            trip: number,
            is_cruising,
            on_route,
            to_place: learned.map(|learned| Timing::new(learned, took)),
        })
    }
}

impl EndCase {
    pub fn forget_vehicle(&mut self) {
        self.outcomes.iter_mut().for_each(|(likeness, ..)| *likeness = likeness.without_own());
    }
}

impl OutsetCase {
    pub fn forget_vehicle(&mut self) {
        self.precedents.iter_mut().for_each(|Precedent(signs, _)| *signs = signs.without_own());
    }
}

impl StepCase {
    pub fn forget_vehicle(&mut self) {
        self.evidence.drop_own_counts();
        self.votes.iter_mut().for_each(|votes| *votes = votes.without_own());
        self.pointers.iter_mut().for_each(|pointer| pointer.0.1[LAYERS - 1] = 0.0);
    }

    /// Whether the trip goes on, and had a choice.
    pub fn is_turn(&self) -> bool {
        self.truth != Some(0) && self.evidence.has_choice()
    }
}

/// Takes out of the evidence all that the trip itself put there, also on its other passes over the edge.
fn leave_out(edges: &[Symbol], at: usize, evidence: &mut Evidence) {
    let context = |at: usize| edges[..=at].iter().rev().chain([&BOUNDARY]);
    let rows = evidence.choices.len();
    for pass in (0..edges.len()).filter(|&pass| edges[pass] == edges[at]) {
        let Some(row) = evidence.row(edges.get(pass + 1).copied().unwrap_or(BOUNDARY)) else { continue };
        let shared = context(at).zip(context(pass)).take(evidence.order).take_while(|(a, b)| a == b).count();
        evidence.choices[row].total = (evidence.choices[row].total - 1.0).max(0.0);
        evidence.edge_total -= f64::from(row > 0);
        for layer in [Layer::Everyone, Layer::Own, Layer::Origin] {
            for column in evidence.columns(layer).take(shared) {
                evidence.counts[column * rows + row] = evidence.counts[column * rows + row].saturating_sub(1);
            }
        }
    }
}
