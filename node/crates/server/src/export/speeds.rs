//! Learned speeds, in the form of OSRM's segment speed file.

use std::io::Write;

use anyhow::Result;
use ppm::{Symbols, Timer, Times};
use protocol::Refusal;
use roads::EdgeIndex;

use crate::node::Node;
use crate::query::{conditions, model_for};

/// In km/h. OSRM would close a road of speed 0.
const LEAST_SPEED: f64 = 1.0;

/// A line for each two neighbouring nodes of each edge that a trip was timed on, and that OSRM has. `at` is in Unix milliseconds.
pub fn write_speeds(node: &Node, at: Option<i64>, out: &mut dyn Write) -> Result<()> {
    let roads = node.roads()?;
    let model = &model_for(node, "")?.model;
    if model.roads().is_none_or(|counted| counted.numbering() != roads.numbering()) {
        return Err(Refusal::RoadsNotFetched.into());
    }
    let conditions = conditions(node, model, at, None);
    let mut timer = Timer::new(model, at).under(&conditions);
    for (index, edge) in (0 as EdgeIndex..).zip(roads.edges()) {
        let symbol = Symbols::of_edge(index);
        if Times::new(model).timed_visits(symbol) == 0 || !roads.is_for_cars(index) || edge.length == 0.0 {
            continue;
        }
        let Some(seconds) = timer.total([symbol]) else { continue };
        let speed = (3.6 * f64::from(edge.length) / seconds).round().max(LEAST_SPEED);
        for ((from, ..), (to, ..)) in roads.vertices(index).zip(roads.vertices(index).skip(1)) {
            writeln!(out, "{from},{to},{speed}")?;
        }
    }
    Ok(())
}
