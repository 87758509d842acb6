//! Where one vehicle is, and the roads that led there.

use std::sync::Arc;

use roads::{EdgeIndex, Plane, Roads};
use serde::{Deserialize, Serialize};
use traces::{Fix, reachable};

use crate::situation::Situation;

/// The open trip is matched again each time the vehicle has moved this many metres, from this many fixes.
const SPACING: f32 = 35.0;
const TAIL: usize = 4;
const TRAIL_EDGES: usize = 16;
/// A fix is from the future if its time is so many milliseconds after its arrival.
const AHEAD: i64 = 120_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub vehicle: Arc<str>,
    /// Raised when the vehicle starts over from an earlier time: in a replay, or after a fix from the future.
    pub take: u32,
    pub fix: Fix,
    /// When the fix arrived, in Unix milliseconds.
    pub heard: i64,
    /// Whether the fix agrees with the one before it.
    is_confirmed: bool,
    /// A later fix that does not agree with a confirmed one. It is believed if the next agrees with it.
    doubted: Option<Fix>,
    tail: Vec<Fix>,
    /// The trip's latest matched edges, oldest first; empty off the roads.
    trail: Vec<EdgeIndex>,
    /// Of the map that they are edges of.
    numbering: u64,
}

impl Sighting {
    pub fn first(vehicle: Arc<str>, take: u32, fix: Fix, heard: i64) -> Self {
        Self {
            vehicle,
            take,
            fix,
            heard,
            is_confirmed: false,
            doubted: None,
            tail: vec![fix],
            trail: Vec::new(),
            numbering: 0,
        }
    }

    pub fn started_over(&self, fix: Fix, heard: i64) -> Self {
        Self::first(self.vehicle.clone(), self.take.saturating_add(1), fix, heard)
    }

    /// None off the roads, and after the map was replaced until the vehicle's next fix.
    pub fn edge(&self, roads: &Roads) -> Option<EdgeIndex> {
        self.trail
            .last()
            .copied()
            .filter(|&edge| self.numbering == roads.numbering() && (edge as usize) < roads.edges().len())
    }

    pub fn situation(&self) -> Situation {
        Situation::new(&self.tail, &self.fix)
    }

    pub fn supersedes(&self, other: &Self) -> bool {
        (self.take, self.fix, self.doubted) > (other.take, other.fix, other.doubted)
    }

    /// Takes a fix, unless it is older than the present one, or leaps in place or time and nothing bears it out.
    pub fn advance(&mut self, fix: Fix, heard: i64, roads: Option<&Roads>) {
        let is_ahead = |fix: &Fix| fix.time > heard + AHEAD;
        if is_ahead(&self.fix) && !is_ahead(&fix) {
            *self = self.started_over(fix, heard);
        }
        if fix <= self.fix {
            return;
        }
        let agrees_with =
            |earlier: &Fix| *earlier < fix && reachable(earlier, &fix) && is_ahead(earlier) == is_ahead(&fix);
        let goes_on = agrees_with(&self.fix);
        let bears_out = self.doubted.as_ref().is_some_and(agrees_with);
        if self.is_confirmed && !goes_on && !bears_out {
            self.doubted = Some(fix);
            self.heard = heard;
            return;
        }
        if !goes_on || fix.seconds_since(&self.fix) > traces::SILENCE {
            self.tail.clear();
            self.trail.clear();
        }
        let numbering = roads.map_or(0, Roads::numbering);
        if std::mem::replace(&mut self.numbering, numbering) != numbering {
            self.trail.clear();
        }
        self.is_confirmed = goes_on || bears_out;
        self.doubted = None;
        self.fix = fix;
        self.heard = heard;
        if self.trail.is_empty() || self.tail.last().is_none_or(|last| Plane::at(last.at).distance(fix.at) >= SPACING) {
            self.tail.drain(..self.tail.len().saturating_sub(TAIL - 1));
            self.tail.push(fix);
            let piece = roads.and_then(|roads| matching::pieces(roads, &self.tail).pop());
            let edges: Vec<_> =
                piece.iter().filter(|piece| piece.fixes.end == self.tail.len()).flat_map(|p| p.edges()).collect();
            let overlap = self.trail.iter().rposition(|edge| Some(edge) == edges.first());
            self.trail.truncate(overlap.unwrap_or(0));
            self.trail.extend(edges);
            self.trail.drain(..self.trail.len().saturating_sub(TRAIL_EDGES));
        }
    }
}

#[cfg(test)]
mod tests {
    use roads::Point;

    use super::*;

    const HERE: Point = Point { lat: 370_000_000, lon: 10_000_000 };
    /// 124 km to the north.
    const FAR: Point = Point { lat: 381_150_000, ..HERE };

    /// The fixes arrive ten seconds apart, each so many minutes ahead. Gives the number of the one shown after each.
    fn shown(fixes: &[(Point, i64)]) -> Vec<usize> {
        let fix = |(number, &(at, ahead)): (i64, _)| Fix { time: 10_000 * number + 60_000 * ahead, at, occupied: None };
        let fixes: Vec<Fix> = (0..).zip(fixes).map(fix).collect();
        let mut sighting = Sighting::first("cab".into(), 0, fixes[0], 0);
        let mut shown = Vec::new();
        for (number, fix) in (0..).zip(&fixes) {
            let before = sighting.clone();
            sighting.advance(*fix, 10_000 * number, None);
            assert!(sighting == before || sighting.supersedes(&before));
            shown.extend(fixes.iter().position(|fix| *fix == sighting.fix));
        }
        shown
    }

    #[test]
    fn the_next_good_fix_puts_a_leap_right() {
        for leap in [(FAR, 0), (HERE, 50)] {
            assert_eq!(shown(&[(HERE, 0), (HERE, 0), leap, (HERE, 0)]), [0, 1, 1, 3]);
            assert_eq!(shown(&[leap, (HERE, 0)]), [0, 1]);
            assert_eq!(shown(&[(HERE, 0), (HERE, 0), leap, leap, leap]), [0, 1, 1, 3, 4]);
        }
    }
}
