//! Fits the model's weights by leave-one-trip-out likelihood on a sample of the learned trips.
//!
//! Each stage builds on those before it, and is fitted alone, on the cases that bear on it.

mod blend;
mod bound;
mod cases;
mod ending;
mod optimise;
mod outset;
mod similar;
mod turn;
mod votes;

use self::blend::BlendStage;
use self::bound::{BoundStage, TurnStage};
pub use self::cases::Cases;
use self::cases::{EndCase, OutsetCase, StepCase, TimeCase};
use self::ending::EndStage;
use self::optimise::Free;
use self::optimise::maximise;
use self::outset::OutsetStage;
use self::similar::{LikenessStage, PlaceStage};
use self::turn::Turn;
use self::votes::VoteStage;
use crate::next::votes::Ballot;
use crate::weights::Weights;
use crate::weights::set::{BlendWeights, WeightSet};
use crate::weights::spread::{Spread, Spreads};

const MANY_TURNS: usize = 4000;

pub fn fit(Cases { mut steps, mut ends, mut outsets, mut times }: Cases) -> Weights {
    steps.sort_by_key(|case| case.place);
    ends.sort_by_key(|case| case.trip);
    outsets.sort_by_key(|case| case.trip);
    times.sort_by_key(|case| case.trip);
    let own_steps: Vec<StepCase> = steps.iter().filter(|case| case.evidence.knows_vehicle).cloned().collect();
    let own_ends: Vec<EndCase> = ends.iter().filter(|case| case.knows_vehicle).cloned().collect();
    let own_outsets: Vec<OutsetCase> = outsets.iter().filter(|case| case.knows_vehicle).cloned().collect();
    outsets.iter_mut().for_each(OutsetCase::forget_vehicle);
    steps.iter_mut().for_each(StepCase::forget_vehicle);
    ends.iter_mut().for_each(EndCase::forget_vehicle);
    let anonymous = fit_set(&steps, &ends, &outsets, WeightSet::default(), Free::NotPersonal);
    let mut personal = WeightSet::default();
    if !own_steps.is_empty() {
        // The two sets are much alike, so the second needs few steps from the first.
        personal = fit_set(&own_steps, &own_ends, &own_outsets, anonymous, Free::All);
    }
    Weights { personal, anonymous, spreads: fit_spreads(&times) }
}

fn fit_spreads(times: &[TimeCase]) -> Spreads {
    let (cruising, mut bound): (Vec<&TimeCase>, Vec<&TimeCase>) = times.iter().partition(|case| case.is_cruising);
    // Some fleets say that they are always free.
    if bound.len() * 10 < cruising.len() {
        bound = times.iter().collect();
    }
    let on_route = |cases: &[&TimeCase]| Spread::fit(&Vec::from_iter(cases.iter().map(|case| case.on_route)));
    Spreads {
        on_route: on_route(&bound),
        to_place: Spread::fit(&Vec::from_iter(bound.iter().filter_map(|case| case.to_place))),
        cruising: on_route(if cruising.is_empty() { &bound } else { &cruising }),
    }
}

fn fit_set(
    steps: &[StepCase],
    ends: &[EndCase],
    outsets: &[OutsetCase],
    mut weights: WeightSet,
    free: Free,
) -> WeightSet {
    weights.end = maximise(&EndStage(steps), weights.end, free);

    let blend = BlendStage(steps.iter().filter(|case| case.is_turn()).collect());
    // From the defaults, most of the way is gone on every fourth case, which is quicker.
    if blend.0.len() > MANY_TURNS && weights.blend == BlendWeights::default() {
        weights.blend = maximise(&BlendStage(blend.0.iter().copied().step_by(4).collect()), weights.blend, free);
    }
    weights.blend = maximise(&blend, weights.blend, free);

    let mut turns: Vec<Turn> = blend.turns(&weights.blend).filter(|turn| !turn.case.votes.is_empty()).collect();
    weights.vote = VoteStage(&turns).fit(free);

    turns.retain(|turn| !turn.case.pointers.is_empty());
    let ballot = Ballot::new(&weights.vote);
    turns.iter_mut().for_each(|turn| ballot.apply(&turn.case.votes, &mut turn.shares));
    weights.turn = maximise(&TurnStage(&turns), weights.turn, free);
    weights.bound = maximise(&BoundStage { turns: &turns, turn_weights: weights.turn }, weights.bound, free);

    weights.likeness = maximise(&LikenessStage(ends), weights.likeness, free);
    weights.place = maximise(&PlaceStage::new(ends, &weights.likeness), weights.place, free);

    weights.outset = maximise(&OutsetStage::new(outsets), weights.outset, free);
    weights.outset_place = maximise(&PlaceStage::of_outsets(outsets, &weights.outset), weights.outset_place, free);
    weights
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use roads::Roads;

    use super::*;
    use crate::base::symbols::Symbols;
    use crate::build::builder::ModelBuilder;
    use crate::fit::optimise::Stage;
    use crate::model::shared::Shape;
    use crate::trips::trip::Trip;
    use crate::weights::group::WeightGroup;
    use crate::weights::set::{LikenessWeights, OutsetWeights, TurnWeights};

    /// Of vehicles that wander from a few places. Off the roads, the same edges are bare ids.
    fn cases(is_on_roads: bool) -> Cases {
        let roads = Arc::new(Roads::new(&city::streets(8)));
        let mut symbols = Symbols::new(is_on_roads.then(|| roads.clone()));
        let mut rng = fastrand::Rng::with_seed(1);
        let mut wander = |_| {
            let start = rng.u32(40..46);
            let length = rng.usize(3..14);
            let edges = std::iter::successors(Some(start), |&edge| Some(rng.choice(roads.turns(edge))?.to));
            Vec::from_iter(edges.take(length).map(|edge| symbols.intern(&roads.id(edge))))
        };
        let paths: Vec<Vec<u32>> = (0..150).map(&mut wander).collect();
        let trips = paths.iter().zip(1..).map(|(edges, number)| Trip {
            vehicle: Some(["a", "b", "c"][number as usize % 3]),
            edges,
            start: Some(number * 20_000_000),
            ..Trip::default()
        });
        let model = ModelBuilder::learn(Shape::of_order(5), symbols, trips);
        Cases::gather(&model, &model.sample(), |_| true)
    }

    /// Gives how many weights have a slope in some case.
    fn check<S: Stage>(stage: &S) -> usize {
        const NUDGE: f64 = 1e-3;
        let mut weights = S::Group::default();
        let mut rng = fastrand::Rng::with_seed(2);
        weights.values_mut().into_iter().for_each(|value| *value += 0.1 + 0.3 * rng.f64());
        let slopes = stage.slopes(&weights);
        let mut sloping = 0;
        for (at, field) in S::Group::FIELDS.iter().enumerate() {
            let [below, above] = [-NUDGE, NUDGE].map(|nudge| {
                let mut nudged = weights;
                *nudged.values_mut()[at] += nudge;
                stage.scores(&nudged)
            });
            for ((below, above), slopes) in below.iter().zip(&above).zip(&slopes) {
                let (numeric, exact) = ((above - below) / (2.0 * NUDGE), slopes.values()[at]);
                assert!((numeric - exact).abs() < 1e-3, "{}: {exact}, not {numeric}", field.key);
            }
            sloping += usize::from(slopes.iter().any(|slopes| slopes.values()[at].abs() > 0.01));
        }
        sloping
    }

    #[test]
    fn every_slope_equals_the_numeric_one() {
        let sloping = [true, false].map(|is_on_roads| {
            let Cases { steps, ends, outsets, .. } = cases(is_on_roads);
            let blend = BlendStage(steps.iter().filter(|case| case.is_turn()).collect());
            let turns: Vec<Turn> =
                blend.turns(&BlendWeights::default()).filter(|turn| !turn.case.pointers.is_empty()).collect();
            check(&EndStage(&steps))
                + check(&blend)
                + check(&VoteStage(&turns))
                + check(&TurnStage(&turns))
                + check(&BoundStage { turns: &turns, turn_weights: TurnWeights::default() })
                + check(&LikenessStage(&ends))
                + check(&PlaceStage::new(&ends, &LikenessWeights::default()))
                + check(&OutsetStage::new(&outsets))
                + check(&PlaceStage::of_outsets(&outsets, &OutsetWeights::default()))
        });
        assert_eq!(sloping[0], WeightSet::default().keyed().len());
        assert!(sloping[1] > 30);
    }
}
