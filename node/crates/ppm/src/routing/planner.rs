//! Chooses how a way is sought.
//!
//! The likeliest way within a city is sought by A*, with costs that depend on the destination. So is the fastest
//! in today's traffic, which a hierarchy has only after a while. All else has steady
//! costs, on the hierarchy once that is ready, and until then by the plain search.

use std::sync::Arc;

use roads::{Bounds, Lane, Point, Roads, Seed, Shortcuts};

use super::cost::Preference;
use super::goal::Goal;
use super::path::{Path, Stop};
use super::rules::{Avoided, Rules};
use super::steady::{SteadyCosts, coarse};
use crate::base::symbols::{Symbol, Symbols};
use crate::model::Model;
use crate::today::conditions::Conditions;

/// Places whose box is no more metres across are in one city.
const CITY_METRES: f64 = 25_000.0;
/// In a table of up to so many ways, each is sought by itself.
const FEW_WAYS: usize = 100;
/// One plain search of a city takes about as long as so many climbs of the hierarchy.
const CLIMBS_A_SEARCH: usize = 100;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub model: &'a Model,
    pub preference: Preference,
    pub avoided: Avoided,
    pub conditions: &'a Conditions,
    /// Gives the hierarchy with the preference's costs, if it is ready. It is called only where that would be used.
    pub shortcuts: &'a dyn Fn() -> Option<Arc<Shortcuts>>,
}

impl<'a> Planner<'a> {
    /// None off the roads.
    fn is_in_one_city<'s>(&self, stops: impl Iterator<Item = &'s Stop>) -> Option<bool> {
        let points: Vec<Point> = stops.map(|stop| self.model.symbols().position(stop.edge)).collect::<Option<_>>()?;
        let Bounds { west, south, east, north } = Bounds::around(points);
        Some(Point::from_degrees(south, west)?.haversine(Point::from_degrees(north, east)?) <= CITY_METRES)
    }

    /// The roads, if ways between these stops have steady costs.
    fn steady_on<'s>(&self, stops: impl Iterator<Item = &'s Stop>) -> Option<&'a Roads> {
        let is_searched = self.preference == Preference::Likeliest || self.conditions.today.is_some();
        let is_steady = !self.is_in_one_city(stops)? || !is_searched;
        if is_steady { self.model.roads().map(|roads| &**roads) } else { None }
    }

    /// Whether a search would read a whole part of the map in vain.
    fn are_apart(&self, starts: &[Stop], stops: &[Stop]) -> bool {
        let symbols = self.model.symbols();
        let are_apart = |start: &Stop, stop: &Stop| {
            let ends = symbols.on_roads(start.edge).zip(symbols.on_roads(stop.edge));
            ends.is_some_and(|((roads, from), (_, to))| !roads.are_on_one_land(from, to))
        };
        starts.iter().all(|start| stops.iter().all(|stop| are_apart(start, stop)))
    }

    fn steady_path(&self, roads: &Roads, history: &[Symbol], starts: &[Stop], stops: &[Stop]) -> Option<Path> {
        let mut only = None;
        self.each_steady_path(roads, history, &[starts.to_vec()], &[stops.to_vec()], |_, _, path| {
            only = path;
            true
        });
        only
    }

    /// For the vehicle that the goal was made for, under its conditions, and with no road avoided.
    pub fn path_to(&self, goal: &Goal, starts: &[Stop]) -> Option<Path> {
        match self.steady_on(starts.iter().chain(&goal.stops)) {
            Some(roads) => self.steady_path(roads, &goal.history, starts, &goal.stops),
            None => goal.path_from(starts, self.preference),
        }
    }

    /// For no vehicle in particular, which has driven `history`. Each side is one edge, or the sides of one place.
    pub fn path(&self, history: &[Symbol], starts: &[Stop], stops: &[Stop]) -> Option<Path> {
        if self.are_apart(starts, stops) {
            return None;
        }
        if let Some(roads) = self.steady_on(starts.iter().chain(stops)) {
            return self.steady_path(roads, history, starts, stops);
        }
        let mut goal = Goal::new(self.model, &[starts.first()?.edge], stops.to_vec(), None).under(self.conditions);
        goal.history = history.to_vec();
        goal.avoided = self.avoided;
        goal.path_from(starts, self.preference)
    }

    /// Gives `found` the numbers of each start and each stop, and the way between them if there is one. It says whether to
    /// go on. All are on the model's `roads`.
    pub fn each_path(
        &self,
        roads: &Roads,
        starts: &[Vec<Stop>],
        stops: &[Vec<Stop>],
        mut found: impl FnMut(usize, usize, Option<Path>) -> bool,
    ) {
        if starts.len() * stops.len() > FEW_WAYS || self.steady_on(starts.iter().chain(stops).flatten()).is_some() {
            return self.each_steady_path(roads, &[], starts, stops, found);
        }
        for (start, from) in starts.iter().enumerate() {
            for (stop, to) in stops.iter().enumerate() {
                if !found(start, stop, self.path(&[], from, to)) {
                    return;
                }
            }
        }
    }

    fn each_steady_path(
        &self,
        roads: &Roads,
        history: &[Symbol],
        starts: &[Vec<Stop>],
        stops: &[Vec<Stop>],
        mut found: impl FnMut(usize, usize, Option<Path>) -> bool,
    ) {
        let rules = Rules { model: self.model, avoided: self.avoided, conditions: self.conditions };
        let mut costs = SteadyCosts::new(self.model, roads, self.preference, self.avoided, self.conditions);
        let sources: Vec<Vec<Seed>> = starts.iter().map(|starts| costs.seeds_from(history, starts)).collect();
        let (targets, last_edges): (Vec<_>, Vec<_>) = stops.iter().map(|stops| costs.seeds_to(stops)).unzip();
        let path = |start: usize, stop: usize, way: Option<(u32, &[Lane])>| {
            let direct = Path::along_one_edge(rules, self.preference, &starts[start], &stops[stop]);
            let limit = direct.as_ref().map_or(u32::MAX, |(cost, _)| coarse(*cost));
            match way {
                Some((cost, lanes)) if cost < limit => {
                    let seed = targets[stop].iter().position(|seed| Some(&seed.lane) == lanes.last())?;
                    let edges = lanes.iter().map(|&lane| Symbols::of_edge(roads.lanes().edge(lane)));
                    Path::new(edges.chain([last_edges[stop][seed]]).collect(), &starts[start], &stops[stop])
                }
                _ => direct.map(|(_, path)| path),
            }
        };
        let tell = |start, stop, way: Option<(u32, &[Lane])>| found(start, stop, path(start, stop, way));
        let is_lopsided = starts.len().max(stops.len()) > CLIMBS_A_SEARCH * starts.len().min(stops.len());
        let is_quick_without = is_lopsided && self.is_in_one_city(starts.iter().chain(stops).flatten()) == Some(true);
        let wants_hierarchy = self.avoided == Avoided::default() && !is_quick_without;
        match wants_hierarchy.then(self.shortcuts).flatten() {
            Some(shortcuts) => shortcuts.each_way(&sources, &targets, tell),
            None => roads.turn_graph().each_way(&sources, &targets, |tail, arc| costs.of_arc(tail, arc), tell),
        }
    }
}
