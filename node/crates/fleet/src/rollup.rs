//! One vehicle's sums by quarter of an hour and by zone. Every time zone's hours and days are whole quarters.

use serde::{Deserialize, Serialize};
use traces::Fix;
use zones::{Index, Lookup};

use crate::driven::driven_runs;
use crate::step::steps;
use crate::{Limits, Period, Unreal};

pub(crate) const QUARTER: i64 = 900_000;
/// Stands for the places that no zone covers.
pub(crate) const NOWHERE: u32 = u32::MAX;

/// Whole numbers, so that a sum is the same in any order and on any number of nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals<N = u64> {
    pub fixes: N,
    pub pickups: N,
    pub dropoffs: N,
    pub millimetres: N,
    pub milliseconds: N,
    pub occupied_milliseconds: N,
    /// A fare belongs to the time and place of its pickup.
    pub fares: N,
    pub fare_milliseconds: N,
    pub driven_millimetres: N,
    /// Those that add nothing to `millimetres`.
    pub long_steps: N,
    pub fast_steps: N,
    /// They are among `fares`.
    pub unreal_fares: N,
}

impl Totals {
    pub fn add<N: Into<u64> + Copy>(&mut self, more: &Totals<N>) {
        self.fixes += more.fixes.into();
        self.pickups += more.pickups.into();
        self.dropoffs += more.dropoffs.into();
        self.millimetres += more.millimetres.into();
        self.milliseconds += more.milliseconds.into();
        self.occupied_milliseconds += more.occupied_milliseconds.into();
        self.fares += more.fares.into();
        self.fare_milliseconds += more.fare_milliseconds.into();
        self.driven_millimetres += more.driven_millimetres.into();
        self.long_steps += more.long_steps.into();
        self.fast_steps += more.fast_steps.into();
        self.unreal_fares += more.unreal_fares.into();
    }
}

impl Totals<u32> {
    fn add_fare(&mut self, pickup: &Fix, dropoff: &Fix) {
        let milliseconds = u32::try_from(dropoff.time - pickup.time).unwrap_or(u32::MAX);
        self.fares += 1;
        self.fare_milliseconds = self.fare_milliseconds.saturating_add(milliseconds);
        self.unreal_fares += u32::from(Unreal::of(pickup, dropoff).is_some());
    }
}

pub(crate) struct Cell {
    pub quarter: u32,
    pub zone: u32,
    pub totals: Totals<u32>,
}

/// In time order.
pub struct Rollup(pub(crate) Vec<Cell>);

impl Rollup {
    /// Sums the steps of sorted `fixes` that fall in `period`.
    pub fn new(fixes: &[Fix], period: &Period, limits: &Limits, zones: Option<&Index>) -> Self {
        let (mut cells, mut quarter_start) = (Vec::<Cell>::new(), 0);
        let mut here = Vec::new();
        let mut was_tied = false;
        let mut pickup = None;
        let mut pickup_cells = Vec::<usize>::new();
        let runs = driven_runs(fixes);
        let mut driven = runs.iter().flat_map(|run| run.array_windows()).peekable();
        for step in steps(fixes, limits) {
            let mut driven_millimetres: u32 = 0;
            // A drive spreads fixes that share one time, so its steps are taken up to the next fix.
            while let Some([from, to]) = driven.next_if(|[_, to]| to.time < step.next_time) {
                let is_this_step = from == step.from && to == step.to && step.millimetres > 0;
                let millimetres =
                    if is_this_step { step.millimetres } else { (from.at.haversine(to.at) * 1e3 + 0.5) as u32 };
                driven_millimetres = driven_millimetres.saturating_add(millimetres);
            }
            // Where fixes share a time, the plain steps say nothing of how far the vehicle went.
            if step.from.time != step.to.time && !was_tied {
                driven_millimetres = driven_millimetres.min(step.millimetres);
            }
            was_tied = step.from.time == step.to.time && step.from != step.to;
            if step.dropoff
                && let Some(pickup) = pickup.take()
            {
                for cell in pickup_cells.drain(..) {
                    cells[cell].totals.add_fare(pickup, step.to);
                }
            }
            if step.pickup {
                pickup = Some(step.to);
                pickup_cells.clear();
            }
            if !period.contains(&step.to.time) {
                continue;
            }
            let quarter = (step.to.time / QUARTER) as u32;
            if cells.last().is_some_and(|last| last.quarter != quarter) {
                quarter_start = cells.len();
            }
            zones.inspect(|zones| zones.find(step.to.at.lon_lat(), &mut here));
            for &zone in if here.is_empty() { &[NOWHERE] } else { &here[..] } {
                let found = cells[quarter_start..].iter().rposition(|cell| cell.zone == zone);
                let at = found.map_or(cells.len(), |at| quarter_start + at);
                cells.extend(found.is_none().then(|| Cell { quarter, zone, totals: Totals::default() }));
                let totals = &mut cells[at].totals;
                totals.fixes += 1;
                totals.pickups += u32::from(step.pickup);
                totals.dropoffs += u32::from(step.dropoff);
                totals.millimetres += step.millimetres;
                totals.driven_millimetres = totals.driven_millimetres.saturating_add(driven_millimetres);
                totals.long_steps += u32::from(step.is_too_long);
                totals.fast_steps += u32::from(step.is_too_fast);
                totals.milliseconds += step.milliseconds;
                totals.occupied_milliseconds += if step.was_occupied { step.milliseconds } else { 0 };
                pickup_cells.extend(step.pickup.then_some(at));
            }
        }
        cells.shrink_to_fit();
        Self(cells)
    }

    /// Whether a rollup of all time can answer for a period.
    pub fn serves(period: &Period) -> bool {
        period.start % QUARTER == 0 && (period.end % QUARTER == 0 || period.end == i64::MAX)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}
