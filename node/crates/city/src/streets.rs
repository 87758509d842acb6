//! A bent grid of streets, with avenues, one-way streets and a river that only the avenues cross.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use roads::{Class, Direction, EdgeIndex, Extract, Point, Roads, Way};
use zones::{Zone, ZoneSet};

const NAMES: [&str; 16] = [
    "Alder", "Birch", "Cedar", "Dogwood", "Elm", "Fir", "Ginkgo", "Hazel", "Ivy", "Juniper", "Katsura", "Larch",
    "Maple", "Nutmeg", "Oak", "Pine",
];
const PLACES: usize = 48;

/// Rows and columns are about 150 m apart, on open sea so that nobody takes the city for a real one.
fn position(row: f64, column: f64) -> [f64; 2] {
    let (north, east) = (row + 0.9 * (column / 6.0).sin(), column + 0.7 * (row / 5.0).sin());
    [-30.0 + east * 0.0018, 40.0 + north * 0.00135]
}

/// A map of `side` by `side` junctions.
pub fn streets(side: usize) -> Extract {
    let node = |row: usize, column: usize| (row * side + column + 1) as i64;
    let mut extract = Extract::default();
    for (row, column) in (0..side).flat_map(|row| (0..side).map(move |column| (row, column))) {
        let [lon, lat] = position(row as f64, column as f64);
        extract.nodes.extend(Point::from_degrees(lat, lon).map(|point| (node(row, column), point)));
    }
    for line in 0..side {
        let (class, direction, kind) = match line % 6 {
            _ if line % 6 == 0 || line == side - 1 => (Class::Primary, Direction::Both, "Avenue"),
            2 => (Class::Residential, Direction::Forward, "Lane"),
            4 => (Class::Residential, Direction::Backward, "Lane"),
            3 => (Class::Tertiary, Direction::Both, "Road"),
            _ => (Class::Residential, Direction::Both, "Street"),
        };
        let mut add = |name: String, nodes: Vec<i64>| {
            extract.ways.push(Way {
                id: extract.ways.len() as i64 + 1,
                nodes,
                name,
                class,
                direction,
                speed_limit: None,
            });
        };
        add(format!("{kind} {}", line + 1), (0..side).map(|column| node(line, column)).collect());
        let river = if class == Class::Primary { side } else { side / 12 * 6 + 1 };
        for bank in [0..river, river..side] {
            add(format!("{} {kind}", NAMES[line % NAMES.len()]), bank.map(|row| node(row, line)).collect());
        }
    }
    extract.tidied()
}

/// Nine zones that tile the map of [`streets`].
pub fn districts(side: usize) -> ZoneSet {
    let names = ["Southwest", "South", "Southeast", "West", "Centre", "East", "Northwest", "North", "Northeast"];
    let district = |(at, name): (usize, &str)| {
        let sides = (0..8)
            .map(|i| (0, i))
            .chain((0..8).map(|i| (i, 8)))
            .chain((0..8).map(|i| (8, 8 - i)))
            .chain((0..8).map(|i| (8 - i, 0)));
        let place = |third: usize, eighth: usize| (third * 8 + eighth) as f64 * side as f64 / 24.0 - 0.5;
        let ring = sides.map(|(row, column)| position(place(at / 3, row), place(at % 3, column))).collect();
        Zone {
            id: name.into(),
            ..Zone::new([("name".into(), serde_json::json!(name))].into_iter().collect(), vec![vec![ring]])
        }
    };
    ZoneSet { zones: names.into_iter().enumerate().map(district).collect() }
}

/// Roads, and the places on them that people go to.
pub struct City {
    pub roads: Roads,
    pub(crate) seed: u64,
    /// Each place's edge, and the tenths of a second to it from the start of every edge.
    pub(crate) places: Vec<(EdgeIndex, Vec<u32>)>,
}

impl City {
    pub fn new(extract: &Extract, seed: u64) -> Self {
        let (roads, mut rng) = (Roads::new(extract), fastrand::Rng::with_seed(seed));
        let mut leading_to = vec![Vec::new(); roads.edges().len()];
        for edge in 0..leading_to.len() as EdgeIndex {
            roads
                .turns(edge)
                .iter()
                .filter(|turn| !turn.reverses)
                .for_each(|turn| leading_to[turn.to as usize].push(edge));
        }
        let place = |_| {
            let goal = rng.u32(..leading_to.len() as u32);
            let (mut tenths, mut queue) = (vec![u32::MAX; leading_to.len()], BinaryHeap::from([Reverse((0, goal))]));
            while let Some(Reverse((time, edge))) = queue.pop() {
                if time < tenths[edge as usize] {
                    tenths[edge as usize] = time;
                    let earlier = |&from: &EdgeIndex| {
                        Reverse((time + 1 + (roads.edge(from).seconds_at_limit() * 10.0) as u32, from))
                    };
                    queue.extend(leading_to[edge as usize].iter().map(earlier));
                }
            }
            (goal, tenths)
        };
        let onward =
            |(goal, _): &(EdgeIndex, Vec<u32>)| roads.turns(*goal).iter().filter(|turn| !turn.reverses).count() > 1;
        let places = (0..4 * PLACES).map(place).filter(onward).take(PLACES).collect();
        Self { places, roads, seed }
    }
}
