//! Every edge's turns and times, summed by brute force, beside those of a model.

use std::collections::BTreeMap;

use ppm::{Counts, Model};
use roads::{Plane, Roads};
use traces::GivenTrip;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    /// Onto an edge, of the trips that were bound for a heading; with 0, of all.
    Turns(String, u8),
    /// In an hour of the week, or in all.
    Visits(Option<u8>),
    Tenths(Option<u8>),
}

/// By edge. None is zero.
pub type Sums = BTreeMap<(String, Figure), i64>;

pub fn of_model(model: &Model) -> Sums {
    let name = |edge| model.symbols().name(edge).into_owned();
    let mut sums = Sums::new();
    for edge in model.symbols().edges() {
        let mut note = |figure, amount| sums.insert((name(edge), figure), amount);
        Counts::of(model)
            .turns(edge, |next, heading, count| _ = note(Figure::Turns(name(next), heading), count.into()));
        Counts::of(model).times(edge, |hour, visits, tenths| {
            note(Figure::Visits(hour), visits);
            note(Figure::Tenths(hour), tenths);
        });
    }
    sums.retain(|_, amount| *amount != 0);
    sums
}

pub fn of_trips(trips: &[GivenTrip], roads: &Roads) -> Sums {
    const HOUR: i64 = 3_600_000;
    let mut sums = Sums::new();
    for trip in trips {
        let destination = roads.find(&trip.edges[trip.edges.len() - 1]).map(|last| Plane::at(roads.edge(last).end));
        for (at, [edge, next]) in trip.edges.array_windows().enumerate() {
            let mut add = |figure, amount| *sums.entry((edge.clone(), figure)).or_default() += amount;
            add(Figure::Turns(next.clone(), 0), 1);
            if let Some((fork, destination)) =
                roads.find(edge).filter(|&edge| roads.turns(edge).len() > 1).zip(destination)
            {
                add(Figure::Turns(next.clone(), ppm::heading(&destination, roads.edge(fork).end)), 1);
            }
            if at == 0 || trip.tenths.is_empty() {
                continue;
            }
            let elapsed: i64 = trip.tenths[..at].iter().map(|&tenths| 100 * i64::from(tenths)).sum();
            let start = trip.start.filter(|&start| start >= 1000);
            // 1970 began on a Thursday.
            let hour = start.map(|start| (((start / 1000 * 1000 + elapsed) / HOUR + 72) % 168) as u8);
            let weight = if trip.occupied == Some(false) { 1 } else { 32 };
            for hour in [None].into_iter().chain(hour.map(Some)) {
                add(Figure::Visits(hour), weight);
                add(Figure::Tenths(hour), weight * i64::from(trip.tenths[at]));
            }
        }
    }
    sums.retain(|_, amount| *amount != 0);
    sums
}
