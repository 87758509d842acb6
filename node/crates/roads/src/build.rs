//! Cuts ways at junctions and barriers, and joins the edges by the turns that are legal.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;

use crate::extract::Details;
use crate::graph::EdgeKey;
use crate::grid::Grid;
use crate::marks::Marks;
use crate::speeds::HIGHEST_LIMIT;
use crate::{Bounds, Direction, Edge, EdgeIndex, Extract, Lanes, Plane, Restriction, Roads, Turn, Way, through};

/// Headings are taken over this many metres, so that a kink at a junction is no turn.
const HEADING_METRES: f32 = 12.0;

struct Draft {
    key: EdgeKey,
    way: i64,
    bars_cars: bool,
    edge: Edge,
}

impl Roads {
    pub fn new(extract: &Extract) -> Self {
        let marks = extract.marks.clone().unwrap_or_default();
        let mut roads = Self {
            keys: Vec::new(),
            edges: Vec::new(),
            turns: Vec::new(),
            nodes: Vec::new(),
            points: Vec::new(),
            offsets: Vec::new(),
            names: Vec::new(),
            bounds: Bounds::around(extract.nodes.iter().map(|(_, point)| *point)),
            grid: Grid::default(),
            lanes: Lanes::default(),
            has_marks: extract.marks.is_some(),
            barring_cars: Vec::new(),
            locked_gates: marks.locked_gates.clone(),
            numbering: 0,
            forks: OnceLock::new(),
            turn_graph: OnceLock::new(),
            parts: OnceLock::new(),
            tree: OnceLock::new(),
        };
        let details = extract.details.clone().unwrap_or_default();
        let drafts = with_distinct_keys(roads.cut(extract, &details, &marks));
        let ways: Vec<i64> = drafts.iter().map(|draft| draft.way).collect();
        roads.barring_cars = (0..).zip(&drafts).filter(|(_, draft)| draft.bars_cars).map(|(edge, _)| edge).collect();
        (roads.keys, roads.edges) = drafts.into_iter().map(|draft| (draft.key, draft.edge)).unzip();
        roads.numbering = BuildHasherDefault::<DefaultHasher>::new().hash_one(&roads.keys);
        roads.pair_twins();
        roads.link(&ways, &extract.restrictions, &details.barriers);
        roads.lanes = Lanes::new(ways.len(), &through::bans(&roads, &ways, &details.restrictions));
        roads.grid = Grid::new(&roads);
        roads
    }

    fn cut(&mut self, extract: &Extract, details: &Details, marks: &Marks) -> Vec<Draft> {
        let runs = present_runs(extract);
        let mut uses = vec![0u8; extract.nodes.len()];
        for &node in runs.iter().flat_map(|(_, run)| run.iter().chain([&run[0], &run[run.len() - 1]])) {
            uses[node as usize] = uses[node as usize].saturating_add(1);
        }
        for barrier in
            details.barriers.iter().filter_map(|id| extract.nodes.binary_search_by_key(id, |(id, _)| *id).ok())
        {
            uses[barrier] = u8::MAX;
        }
        let (mut drafts, mut names) = (Vec::new(), HashMap::default());
        for (way, run) in &runs {
            let name = *names.entry(&way.name).or_insert_with(|| {
                self.names.push(way.name.clone());
                self.names.len() as u32 - 1
            });
            let mut start = 0;
            for end in (1..run.len()).filter(|&at| uses[run[at] as usize] > 1) {
                let shape = self.add_shape(extract, &run[start..=end]);
                drafts.extend(self.directions(way, name, shape, details, marks));
                start = end;
            }
        }
        drafts
    }

    fn add_shape(&mut self, extract: &Extract, nodes: &[u32]) -> Range<u32> {
        let start = self.nodes.len() as u32;
        let (mut offset, mut previous) = (0.0, extract.nodes[nodes[0] as usize].1);
        for &(id, point) in nodes.iter().map(|&node| &extract.nodes[node as usize]) {
            offset += if point == previous { 0.0 } else { previous.haversine(point) as f32 };
            previous = point;
            self.nodes.push(id);
            self.points.push(point);
            self.offsets.push(offset);
        }
        start..self.nodes.len() as u32
    }

    fn directions(
        &self,
        way: &Way,
        name: u32,
        shape: Range<u32>,
        details: &Details,
        marks: &Marks,
    ) -> impl Iterator<Item = Draft> {
        let is_tunnel = details.tunnels.binary_search(&way.id).is_ok();
        let has_locked_gate = shape.clone().any(|at| self.is_locked_gate(self.nodes[at as usize]));
        let marks = marks.of(way);
        let usual_speed = if marks.is_link { way.class.usual_link_speed() } else { way.class.usual_speed() };
        let allowed = [(false, Direction::Backward), (true, Direction::Forward)];
        allowed.into_iter().filter(|(_, barred_by)| way.direction != *barred_by).map(move |(backward, _)| {
            let (low, high) = (shape.start as usize, shape.end as usize - 1);
            let (first, second, last) = if backward { (high, high - 1, low) } else { (low, low + 1, high) };
            let stated = marks.speed_limits[usize::from(backward)];
            let edge = Edge {
                length: self.offsets[high],
                end: self.points[last],
                twin: None,
                class: way.class,
                speed_limit: stated.unwrap_or(usual_speed).clamp(1, HIGHEST_LIMIT),
                lenient_limit: stated.unwrap_or(way.class.usual_speed()).max(1),
                usage: marks.usage,
                is_toll: marks.is_toll,
                has_locked_gate,
                is_tunnel,
                backward,
                name,
                shape: shape.clone(),
                turns: 0..0,
            };
            let second = if second == last { 0 } else { self.nodes[second] };
            Draft {
                key: [self.nodes[first], second, self.nodes[last]],
                way: way.id,
                bars_cars: marks.bars_cars[usize::from(backward)],
                edge,
            }
        })
    }

    fn pair_twins(&mut self) {
        let mut first_on_shape = vec![None; self.nodes.len()];
        for index in 0..self.edges.len() {
            if let Some(twin) = first_on_shape[self.edges[index].shape.start as usize].replace(index as EdgeIndex) {
                self.edges[index].twin = Some(twin);
                self.edges[twin as usize].twin = Some(index as EdgeIndex);
            }
        }
    }

    fn link(&mut self, ways: &[i64], restrictions: &[Restriction], barriers: &[i64]) {
        let heading = |from, to| Plane::at(from).bearing(to).to_degrees();
        let all = 0..self.edges.len() as EdgeIndex;
        let leaving: Vec<f32> = all.clone().map(|e| heading(self.start(e), self.point_at(e, HEADING_METRES))).collect();
        for from in all {
            let (edge, via) = (self.edge(from).clone(), self.keys[from as usize][2]);
            let arriving = heading(self.point_at(from, edge.length - HEADING_METRES), edge.end);
            let first = self.keys.partition_point(|key| key[0] < via);
            let onward = first..first + self.keys[first..].iter().take_while(|key| key[0] == via).count();
            let place = (ways[from as usize], via);
            let rules = &restrictions[restrictions.partition_point(|r| (r.from_way, r.via_node) < place)..];
            let rules = rules.iter().take_while(|r| (r.from_way, r.via_node) == place);
            // A rule whose target is outside the extract would otherwise close the junction.
            let rules = rules.filter(|rule| ways[onward.clone()].contains(&rule.to_way));
            let is_barred = barriers.binary_search(&via).is_ok();
            let start = self.turns.len() as u32;
            for to in onward.clone() {
                let reverses = edge.twin == Some(to as EdgeIndex);
                let names_it = |r: &Restriction| r.to_way == ways[to] && (r.from_way != r.to_way || reverses != r.only);
                if (reverses || !is_barred) && rules.clone().all(|rule| rule.only == names_it(rule)) {
                    let angle = ((leaving[to] - arriving + 540.0) % 360.0 - 180.0) as i16;
                    self.turns.push(Turn { to: to as EdgeIndex, angle, reverses });
                }
            }
            self.edges[from as usize].turns = start..self.turns.len() as u32;
        }
    }
}

/// Each way's stretches of nodes that the extract has, as places in its node list.
fn present_runs(extract: &Extract) -> Vec<(&Way, Vec<u32>)> {
    let mut runs = Vec::new();
    for way in &extract.ways {
        let place = |id: &i64| extract.nodes.binary_search_by_key(id, |(id, _)| *id).ok().map(|at| at as u32);
        let mut places: Vec<_> = way.nodes.iter().map(place).collect();
        places.dedup();
        let stretches = places.split(Option::is_none).filter(|run| run.len() > 1);
        runs.extend(stretches.map(|run| (way, run.iter().flatten().copied().collect())));
    }
    runs
}

/// Where straight ways join the same two nodes, all but the first take their way id as their middle part.
fn with_distinct_keys(mut drafts: Vec<Draft>) -> Vec<Draft> {
    let order = |draft: &Draft| (draft.key, draft.way, draft.edge.shape.start);
    drafts.sort_unstable_by_key(order);
    for same in drafts.chunk_by_mut(|a, b| a.key == b.key) {
        let first_way = same[0].way;
        same.iter_mut().filter(|draft| draft.way != first_way).for_each(|draft| draft.key[1] = draft.way);
    }
    drafts.sort_unstable_by_key(order);
    drafts.dedup_by_key(|draft| draft.key);
    drafts
}
