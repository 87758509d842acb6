//! One vehicle's fares, the idle time between them, and its shifts.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use traces::Fix;

use crate::Limits;
use crate::report::local;
use crate::step::steps;

/// From a pickup to the next dropoff.
#[derive(Clone, Copy, Debug)]
pub struct Fare {
    pub pickup: Fix,
    pub dropoff: Fix,
    pub millimetres: u64,
    /// Milliseconds since the dropoff before, where there was one.
    pub idle_before: Option<i64>,
}

/// Why a fare cannot be one that was driven.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreal {
    /// The meter was left on.
    TooLong,
    /// Its ends lie further apart than any road vehicle gets in its time.
    TooFast,
}

impl Unreal {
    const LONGEST_SECONDS: f32 = 6.0 * 3600.0;

    pub fn of(pickup: &Fix, dropoff: &Fix) -> Option<Self> {
        if dropoff.seconds_since(pickup) > Self::LONGEST_SECONDS {
            Some(Self::TooLong)
        } else if !traces::reachable(pickup, dropoff) {
            Some(Self::TooFast)
        } else {
            None
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::TooLong => "too_long",
            Self::TooFast => "too_fast",
        }
    }
}

/// From its first pickup to its last dropoff.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    pub start: i64,
    pub end: i64,
    pub fares: usize,
    pub fare_millimetres: u64,
    pub idle_milliseconds: i64,
}

/// The idle times that ended on one local day.
#[derive(Clone, Copy, Debug)]
pub struct IdleDay {
    pub day: Date,
    pub idles: usize,
    pub milliseconds: i64,
    /// The pickup that ended the longest, and its milliseconds.
    pub longest: (i64, i64),
}

pub fn fares(fixes: &[Fix], limits: &Limits) -> Vec<Fare> {
    let (mut fares, mut open, mut dropped_off) = (Vec::new(), None::<Fare>, None);
    for step in steps(fixes, limits) {
        open.iter_mut().for_each(|fare| fare.millimetres += u64::from(step.millimetres));
        if step.pickup {
            let idle_before = dropped_off.take().map(|time| step.to.time - time);
            open = Some(Fare { pickup: *step.to, dropoff: *step.to, millimetres: 0, idle_before });
        } else if step.dropoff {
            fares.extend(open.take().map(|fare| Fare { dropoff: *step.to, ..fare }));
            dropped_off = Some(step.to.time);
        }
    }
    fares
}

pub fn shifts(fares: &[Fare], limits: &Limits) -> Vec<Shift> {
    let idle = |before: &Fare, after: &Fare| after.pickup.time - before.dropoff.time;
    let shift = |fares: &[Fare]| Shift {
        start: fares[0].pickup.time,
        end: fares[fares.len() - 1].dropoff.time,
        fares: fares.len(),
        fare_millimetres: fares.iter().map(|fare| fare.millimetres).sum(),
        idle_milliseconds: fares.array_windows().map(|[before, after]| idle(before, after)).sum(),
    };
    fares.chunk_by(|before, after| idle(before, after) as f64 <= limits.max_idle * 1000.0).map(shift).collect()
}

pub fn idle_days(fares: &[Fare], timezone: &TimeZone) -> Vec<IdleDay> {
    let idle = |fare: &Fare| Some((local(timezone, fare.pickup.time).date(), fare.pickup.time, fare.idle_before?));
    let idles: Vec<_> = fares.iter().filter_map(idle).collect();
    let day = |idles: &[(Date, i64, i64)]| IdleDay {
        day: idles[0].0,
        idles: idles.len(),
        milliseconds: idles.iter().map(|idle| idle.2).sum(),
        longest: idles.iter().map(|idle| (idle.1, idle.2)).max_by_key(|idle| idle.1).unwrap_or_default(),
    };
    idles.chunk_by(|a, b| a.0 == b.0).map(day).collect()
}
