//! An unbroken matched route, with its times and its fixes' places.

use std::ops::Range;

use roads::{EdgeIndex, Plane, Point, Roads};
use traces::Fix;

use crate::lattice::Step;
use crate::support::{Support, support};

/// A fix within this many metres of its piece counts as matched.
pub const MATCHED_METRES: f32 = 50.0;

/// The part of an edge that was driven.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    pub edge: EdgeIndex,
    /// Metres along the edge. Short of its ends only where the piece begins, ends or turns round.
    pub from: f32,
    pub to: f32,
    pub seconds: f32,
}

/// Where on a piece a fix lies.
#[derive(Clone, Copy, Debug)]
pub struct Projection {
    pub visit: usize,
    /// Metres along the visit's edge.
    pub offset: f32,
    /// Metres from the fix.
    pub distance: f32,
}

/// What was driven from one placed fix to the next.
pub struct Leg {
    pub from_fix: usize,
    pub to_fix: usize,
    /// Each edge, with the metres on it.
    pub stretches: Vec<(EdgeIndex, f32)>,
}

/// A fix that the lattice placed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Anchor {
    pub fix: usize,
    pub place: Projection,
    pub outliers_before: u8,
}

#[derive(Clone, Debug)]
pub struct Piece {
    /// The fixes from the first placed to the last.
    pub fixes: Range<usize>,
    /// Never empty.
    pub visits: Vec<Visit>,
    anchors: Vec<Anchor>,
    pub(crate) support: Support,
    timed: bool,
}

impl Piece {
    /// None where fewer than two fixes were placed, since one shows no direction.
    pub(crate) fn new(roads: &Roads, fixes: &[Fix], path: Vec<Step>) -> Option<Self> {
        let [first, .., last] = &path[..] else { return None };
        let start = Visit { edge: first.snap.edge, from: first.snap.offset, to: first.snap.offset, seconds: 0.0 };
        let mut piece = Self {
            fixes: first.fix..last.fix + 1,
            visits: vec![start],
            anchors: Vec::with_capacity(path.len()),
            support: Support::default(),
            timed: fixes[first.fix].is_timed(),
        };
        let mut previous = first.fix;
        for step in &path {
            piece.extend(roads, step, fixes[step.fix].seconds_since(&fixes[previous]));
            previous = step.fix;
        }
        piece.trim();
        piece.support = support(roads, fixes, &piece.visits, &piece.anchors);
        Some(piece)
    }

    /// Drives on to a step's place, and shares its time among the edges by distance.
    fn extend(&mut self, roads: &Roads, step: &Step, seconds: f32) {
        let first = self.visits.len() - 1;
        let already = self.visits[first].to - self.visits[first].from;
        for (index, &edge) in step.entered.iter().enumerate() {
            let left = &mut self.visits[first + index];
            let (length, mut from) = (roads.edge(left.edge).length, 0.0);
            if index == 0 && step.turned {
                if step.entered.len() == 1 {
                    left.to = left.to.max(length - step.snap.offset);
                }
                from = length - left.to;
            } else {
                left.to = length;
            }
            self.visits.push(Visit { edge, from, to: from, seconds: 0.0 });
        }
        let last = self.visits.len() - 1;
        self.visits[last].to = self.visits[last].to.max(step.snap.offset);
        // The extra centimetre gives a standing vehicle's time to the edge that it stands on.
        let driven = |at: usize, visit: &Visit| visit.to - visit.from - if at == 0 { already } else { 0.0 } + 0.01;
        let metres: f32 = self.visits[first..].iter().enumerate().map(|(at, visit)| driven(at, visit)).sum();
        for (at, visit) in self.visits[first..].iter_mut().enumerate() {
            visit.seconds += seconds * driven(at, visit) / metres;
        }
        let place = Projection { visit: last, offset: step.snap.offset, distance: step.snap.distance };
        self.anchors.push(Anchor { fix: step.fix, place, outliers_before: step.outliers_before });
    }

    /// Drops an end edge of which only a few metres were driven: noise at a junction explains it as well.
    fn trim(&mut self) {
        let slight = |visit: &Visit| visit.to - visit.from < 3.0;
        if self.visits.len() > 1 && self.visits.pop_if(|visit| slight(visit)).is_some() {
            let (visit, offset) = (self.visits.len() - 1, self.visits[self.visits.len() - 1].to);
            let beyond = self.anchors.iter_mut().filter(|Anchor { place, .. }| place.visit > visit);
            beyond.for_each(|Anchor { place, .. }| *place = Projection { visit, offset, ..*place });
        }
        if self.visits.len() > 1 && slight(&self.visits[0]) {
            self.visits.remove(0);
            for Anchor { place, .. } in &mut self.anchors {
                place.offset = if place.visit == 0 { self.visits[0].from } else { place.offset };
                place.visit = place.visit.saturating_sub(1);
            }
        }
    }

    pub fn edges(&self) -> impl Iterator<Item = EdgeIndex> + Clone {
        self.visits.iter().map(|visit| visit.edge)
    }

    /// Those that end at this fix or a later one.
    pub fn legs_from(&self, fix: usize) -> impl Iterator<Item = Leg> {
        self.anchors.array_windows().filter(move |[_, to]| to.fix >= fix).map(|[from, to]| {
            let stretch = |at: usize| {
                let visit = self.visits[at];
                let start = if at == from.place.visit { from.place.offset } else { visit.from };
                let end = if at == to.place.visit { to.place.offset } else { visit.to };
                (visit.edge, end - start)
            };
            let stretches = (from.place.visit..=to.place.visit).map(stretch).filter(|(_, metres)| *metres > 0.0);
            Leg { from_fix: from.fix, to_fix: to.fix, stretches: stretches.collect() }
        })
    }

    /// Tenths of a second on each edge; empty for a track that had no times.
    pub fn tenths(&self) -> Vec<u32> {
        self.visits.iter().filter(|_| self.timed).map(|visit| (visit.seconds * 10.0 + 0.5) as u32).collect()
    }

    pub fn occupied(&self, fixes: &[Fix]) -> Option<bool> {
        fixes[self.fixes.clone()].iter().find_map(|fix| fix.occupied)
    }

    pub fn metres(&self) -> f32 {
        self.visits.iter().map(|visit| visit.to - visit.from).sum()
    }

    /// For each of the piece's fixes, its nearest place between the placed fixes around it.
    pub fn projections<'a>(&'a self, roads: &'a Roads, fixes: &'a [Fix]) -> impl Iterator<Item = Projection> {
        let later = self.anchors.windows(2).flat_map(move |pair| {
            let between = (pair[0].fix + 1..pair[1].fix)
                .map(move |fix| self.nearest(roads, fixes[fix].at, &pair[0].place, &pair[1].place));
            between.chain([pair[1].place])
        });
        [self.anchors[0].place].into_iter().chain(later)
    }

    fn nearest(&self, roads: &Roads, point: Point, after: &Projection, before: &Projection) -> Projection {
        let (plane, mut best) = (Plane::at(point), Projection { distance: f32::INFINITY, ..*after });
        for visit in after.visit..=before.visit {
            let vertices = roads.vertices(self.visits[visit].edge);
            for (a, b) in vertices.clone().zip(vertices.skip(1)) {
                let (squared, share) = plane.project(a.1, b.1);
                if squared.sqrt() < best.distance {
                    best = Projection { visit, offset: a.2 + share * (b.2 - a.2), distance: squared.sqrt() };
                }
            }
        }
        best
    }

    /// How many of the piece's fixes are within [`MATCHED_METRES`] of it.
    pub fn matched(&self, roads: &Roads, fixes: &[Fix]) -> usize {
        let mut matched = self.anchors.iter().filter(|Anchor { place, .. }| place.distance <= MATCHED_METRES).count();
        for pair in self.anchors.windows(2).filter(|pair| pair[1].fix > pair[0].fix + 1) {
            let (plane, margin) = (Plane::at(fixes[pair[0].fix].at), MATCHED_METRES - pair[0].place.distance);
            let near = |fix: &&Fix| {
                plane.distance(fix.at) <= margin
                    || self.nearest(roads, fix.at, &pair[0].place, &pair[1].place).distance <= MATCHED_METRES
            };
            matched += fixes[pair[0].fix + 1..pair[1].fix].iter().filter(near).count();
        }
        matched
    }

    /// From 0 to 1: how much of the route the fixes bear out. A ranking, not a probability.
    pub fn confidence(&self) -> f32 {
        self.support.confidence
    }
}

impl Visit {
    /// The vertices of the segments that were touched: at least two.
    pub fn vertices<'a>(&self, roads: &'a Roads) -> impl Iterator<Item = (i64, Point, f32)> + Clone + use<'a> {
        let all = roads.vertices(self.edge);
        let (mut behind, mut count) = (0, usize::MAX);
        if self.from > 0.0 {
            behind =
                all.clone().skip(1).take_while(|vertex| vertex.2 <= self.from).count().min(all.clone().count() - 2);
        }
        if self.to < roads.edge(self.edge).length {
            count = 2 + all.clone().skip(behind + 1).take_while(|vertex| vertex.2 < self.to).count();
        }
        all.skip(behind).take(count)
    }

    /// The OSM nodes of the segments that some visits touch, in order.
    pub fn nodes(visits: &[Self], roads: &Roads) -> Vec<i64> {
        let mut nodes: Vec<i64> =
            visits.iter().flat_map(|visit| visit.vertices(roads)).map(|vertex| vertex.0).collect();
        nodes.dedup();
        nodes
    }

    /// The `[lon, lat]` line that some visits drive.
    pub fn line(visits: &[Self], roads: &Roads) -> Vec<[f64; 2]> {
        let mut line = Vec::new();
        for &Visit { edge, from, to, .. } in visits {
            let inner = roads.vertices(edge).filter(|vertex| from < vertex.2 && vertex.2 < to).map(|vertex| vertex.1);
            line.extend(
                [roads.point_at(edge, from)]
                    .into_iter()
                    .chain(inner)
                    .chain([roads.point_at(edge, to)])
                    .map(Point::lon_lat),
            );
        }
        line.dedup();
        if line.len() == 1 {
            line.push(line[0]);
        }
        line
    }
}
