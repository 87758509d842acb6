//! Fits the model's weights by leave-one-trip-out likelihood on a sample of the learned trips.
//!
//! Each stage builds on those before it, and is fitted alone, on the cases that bear on it.

mod cases;
mod ends;
mod optimise;
mod steps;

pub use self::cases::Cases;
use self::cases::{EndCase, StepCase};
use crate::Weights;
use crate::spread::{Spread, Spreads};
use crate::weights::WeightSet;

pub fn fit(Cases { mut steps, mut ends, mut times }: Cases) -> Weights {
    steps.sort_by_key(|case| case.place);
    ends.sort_by_key(|case| case.trip);
    times.sort_by_key(|case| case.trip);
    let own_steps: Vec<StepCase> = steps.iter().filter(|case| case.evidence.knows_vehicle).cloned().collect();
    let own_ends: Vec<EndCase> = ends.iter().filter(|case| case.knows_vehicle).cloned().collect();
    steps.iter_mut().for_each(steps::forget_vehicle);
    ends.iter_mut().for_each(ends::forget_vehicle);
    let is_shared = |name: &str| !name.contains("own");
    let anonymous = ends::fit(&ends, steps::fit(&steps, WeightSet::default(), &is_shared), &is_shared);
    let mut personal = WeightSet::default();
    if !own_steps.is_empty() {
        // The two sets are much alike, so the second needs few steps from the first.
        personal = ends::fit(&own_ends, steps::fit(&own_steps, anonymous, &|_| true), &|_| true);
    }
    let on_route = Spread::fit(&Vec::from_iter(times.iter().map(|case| case.on_route)));
    let to_place = Spread::fit(&Vec::from_iter(times.iter().filter_map(|case| case.to_place)));
    Weights { personal, anonymous, spreads: Spreads { on_route, to_place } }
}
