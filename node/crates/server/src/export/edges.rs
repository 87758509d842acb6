//! Every edge as a row. Each node holds all edges' totals and times.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use ppm::{Model, Symbol, Timer, Times};
use protocol::Span;
use serde_json::json;

use super::pages::Selection;
use super::table::{Cell, Column, Kind, TableWriter, column};
use crate::clock::now;
use crate::node::Node;
use crate::query::{model_for, to_a_tenth};

pub const COLUMNS: [Column; 9] = [
    column("edge", Kind::Text),
    column("name", Kind::Text),
    column("class", Kind::Text),
    column("length", Kind::Number),
    column("count", Kind::Whole),
    column("timed_trips", Kind::Whole),
    column("seconds", Kind::Number),
    column("seconds_by_hour", Kind::Numbers),
    column("geometry", Kind::Line),
];

/// How often the selected trips drove each edge.
fn count_selected(node: &Arc<Node>, selection: &Selection, model: &Model) -> Result<HashMap<Symbol, u64>> {
    let mut counts = HashMap::default();
    selection.each_trip(node, |trip| {
        for id in &trip.given.edges {
            *counts.entry(model.symbols().find(id)).or_default() += 1;
        }
        Ok(())
    })?;
    Ok(counts)
}

pub fn write(node: &Arc<Node>, selection: &Selection, table: &mut dyn TableWriter) -> Result<()> {
    let served = model_for(node, "")?;
    let model = &served.model;
    let is_everything = selection.vehicle.is_none() && selection.times == Span::ALWAYS;
    let selected = if is_everything { None } else { Some(count_selected(node, selection, model)?) };
    for edge in model.symbols().edges() {
        let count = match &selected {
            Some(counts) => counts.get(&edge).copied().unwrap_or(0),
            None => model.times_driven(edge),
        };
        write_edge(model, edge, count, table)?;
    }
    Ok(())
}

/// Only times that were learned are given, and not those at the speed limit.
fn write_edge(model: &Model, edge: Symbol, count: u64, table: &mut dyn TableWriter) -> Result<()> {
    let road = model.symbols().on_roads(edge);
    let class = road.map(|(roads, index)| json!(roads.edge(index).class));
    let line = road.map(|(roads, index)| roads.line([index])).unwrap_or_default();
    let timed_trips = Times::new(model).timed_visits(edge);
    let mut seconds = None;
    let mut by_hour = Vec::new();
    if timed_trips > 0 {
        seconds = Times::new(model).seconds(edge).map(to_a_tenth);
        by_hour.extend(Timer::new(model, None).by_utc_hour(edge, now().0).into_iter().flatten().map(to_a_tenth));
    }
    table.row(&[
        Cell::Text(&model.symbols().name(edge)),
        Cell::maybe(road.and_then(|(roads, index)| roads.name(index)), Cell::Text),
        Cell::maybe(class.as_ref().and_then(|class| class.as_str()), Cell::Text),
        Cell::maybe(road.map(|(roads, index)| to_a_tenth(roads.edge(index).length.into())), Cell::Number),
        Cell::Whole(count as i64),
        Cell::Whole(timed_trips as i64),
        Cell::maybe(seconds, Cell::Number),
        Cell::list(&by_hour, Cell::Numbers),
        Cell::list(&line, Cell::Line),
    ])
}
