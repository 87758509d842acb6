//! Fits the model's weights by leave-one-trip-out likelihood on a sample of the learned trips.
//!
//! Each stage builds on those before it, and is fitted alone, on the cases that bear on it.

mod cases;
mod ends;
mod optimise;
mod steps;

pub use self::cases::Cases;
use self::cases::{EndCase, StepCase};
use self::optimise::Free;
use crate::weights::Weights;
use crate::weights::set::WeightSet;
use crate::weights::spread::{Spread, Spreads};

pub fn fit(Cases { mut steps, mut ends, mut times }: Cases) -> Weights {
    steps.sort_by_key(|case| case.place);
    ends.sort_by_key(|case| case.trip);
    times.sort_by_key(|case| case.trip);
    let own_steps: Vec<StepCase> = steps.iter().filter(|case| case.evidence.knows_vehicle).cloned().collect();
    let own_ends: Vec<EndCase> = ends.iter().filter(|case| case.knows_vehicle).cloned().collect();
    steps.iter_mut().for_each(steps::forget_vehicle);
    ends.iter_mut().for_each(ends::forget_vehicle);
    let anonymous = ends::fit(&ends, steps::fit(&steps, WeightSet::default(), Free::NotPersonal), Free::NotPersonal);
    let mut personal = WeightSet::default();
    if !own_steps.is_empty() {
        // The two sets are much alike, so the second needs few steps from the first.
        personal = ends::fit(&own_ends, steps::fit(&own_steps, anonymous, Free::All), Free::All);
    }
    let on_route = Spread::fit(&Vec::from_iter(times.iter().map(|case| case.on_route)));
    let to_place = Spread::fit(&Vec::from_iter(times.iter().filter_map(|case| case.to_place)));
    Weights { personal, anonymous, spreads: Spreads { on_route, to_place } }
}
