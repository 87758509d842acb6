//! Where one vehicle is, and the roads that led there.

use std::sync::Arc;

use ppm::OwnPace;
use roads::{EdgeIndex, Plane, Roads};
use serde::{Deserialize, Serialize};
use traces::{Fix, reachable};

use crate::legs::LiveLeg;
use crate::situation::Situation;

/// The open trip is matched again each time the vehicle has moved this many metres, from this many fixes.
const SPACING: f32 = 35.0;
const TAIL: usize = 4;
/// A vehicle that stands for longer is waiting, and not in traffic.
const WAIT_SECONDS: f32 = 120.0;
/// A fix is from the future if its time is so many milliseconds after its arrival.
pub const AHEAD: i64 = 120_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub vehicle: Arc<str>,
    /// Raised when the vehicle starts over from an earlier time: in a replay, or after a fix from the future.
    pub take: u32,
    pub fix: Fix,
    /// When the fix arrived, in Unix milliseconds.
    pub heard: i64,
    /// Whether it came in a replay, which has a clock of its own.
    pub is_replayed: bool,
    pub pace: OwnPace,
    /// Whether the fix agrees with the one before it.
    is_confirmed: bool,
    /// A later fix that does not agree with a confirmed one. It is believed if the next agrees with it.
    doubted: Option<Fix>,
    tail: Vec<Fix>,
    /// None off the roads.
    edge: Option<EdgeIndex>,
    /// Of the map that it is an edge of.
    numbering: u64,
}

/// What has changed in the tail since it was last matched.
#[derive(Default)]
struct Unmatched {
    fixes: usize,
    /// The times of those that end a wait.
    after_waits: Vec<i64>,
}

impl Sighting {
    pub fn first(vehicle: Arc<str>, take: u32, fix: Fix, heard: i64) -> Self {
        Self {
            vehicle,
            take,
            fix,
            heard,
            is_replayed: false,
            pace: OwnPace::default(),
            is_confirmed: false,
            doubted: None,
            tail: vec![fix],
            edge: None,
            numbering: 0,
        }
    }

    pub fn started_over(&self, fix: Fix, heard: i64) -> Self {
        Self::first(self.vehicle.clone(), self.take.saturating_add(1), fix, heard)
    }

    /// None off the roads, and after the map was replaced until the vehicle's next fix.
    pub fn edge(&self, roads: &Roads) -> Option<EdgeIndex> {
        self.edge.filter(|&edge| self.numbering == roads.numbering() && (edge as usize) < roads.edges().len())
    }

    pub fn situation(&self) -> Situation {
        Situation::new(&self.tail, &self.fix)
    }

    pub fn supersedes(&self, other: &Self) -> bool {
        (self.take, self.fix, self.doubted, self.heard) > (other.take, other.fix, other.doubted, other.heard)
    }

    /// Whether the last fix that it sent, believed or not, was dated ahead of its arrival.
    pub fn was_ahead(&self) -> bool {
        self.doubted.unwrap_or(self.fix).time > self.heard + AHEAD
    }

    /// Takes fixes that are in order, and gives what was driven between them.
    pub fn advance(&mut self, fixes: &[Fix], heard: i64, roads: Option<&Roads>) -> Vec<LiveLeg> {
        let mut legs = Vec::new();
        let mut unmatched = Unmatched::default();
        for (number, &fix) in fixes.iter().enumerate() {
            let before = self.fix;
            let Some(goes_on) = self.believe(fix, heard) else { continue };
            let is_new_drive = !goes_on || fix.seconds_since(&before) > traces::SILENCE;
            if is_new_drive {
                self.match_tail(std::mem::take(&mut unmatched), roads, &mut legs);
                self.tail.clear();
                self.edge = None;
            }
            if is_new_drive || fix.occupied != before.occupied {
                self.pace.end_trip();
            }
            let is_lost = number + 1 == fixes.len()
                && unmatched.fixes == 0
                && roads.is_none_or(|roads| self.edge(roads).is_none());
            let last = self.tail.last();
            if is_lost || last.is_none_or(|last| Plane::at(last.at).distance(fix.at) >= SPACING) {
                if last.is_some_and(|last| before.seconds_since(last) > WAIT_SECONDS) {
                    unmatched.after_waits.push(fix.time);
                }
                if unmatched.fixes == 0 {
                    self.tail.drain(..self.tail.len().saturating_sub(TAIL - 1));
                }
                self.tail.push(fix);
                unmatched.fixes += 1;
            }
        }
        self.match_tail(unmatched, roads, &mut legs);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        if fixes.len() > TAIL {
            self.tail.shrink_to_fit();
        }
        legs
    }

    /// Takes a fix, unless it is older than the present one, or leaps in place or time and nothing bears it out.
    /// Says whether it goes on from the one before.
    fn believe(&mut self, fix: Fix, heard: i64) -> Option<bool> {
        let is_ahead = |fix: &Fix| fix.time > heard + AHEAD;
        if is_ahead(&self.fix) && !is_ahead(&fix) {
            *self = self.started_over(fix, heard);
            return Some(false);
        }
        if fix <= self.fix {
            return None;
        }
        let agrees_with =
            |earlier: &Fix| *earlier < fix && reachable(earlier, &fix) && is_ahead(earlier) == is_ahead(&fix);
        let goes_on = agrees_with(&self.fix);
        let bears_out = self.doubted.as_ref().is_some_and(agrees_with);
        self.heard = heard;
        if self.is_confirmed && !goes_on && !bears_out {
            self.doubted = Some(fix);
            return None;
        }
        self.is_confirmed = goes_on || bears_out;
        self.doubted = None;
        self.fix = fix;
        Some(goes_on)
    }

    fn match_tail(&mut self, unmatched: Unmatched, roads: Option<&Roads>, legs: &mut Vec<LiveLeg>) {
        let Some(roads) = roads.filter(|_| unmatched.fixes > 0) else { return };
        let pieces = matching::pieces(roads, &self.tail);
        let ending_now = pieces.last().filter(|piece| piece.fixes.end == self.tail.len());
        self.edge = ending_now.and_then(|piece| piece.edges().last());
        self.numbering = roads.numbering();
        for leg in pieces.iter().flat_map(|piece| piece.legs_from(self.tail.len() - unmatched.fixes)) {
            let [from, to] = [leg.from_fix, leg.to_fix].map(|fix| self.tail[fix]);
            let has_waited = unmatched.after_waits.iter().any(|time| (from.time + 1..=to.time).contains(time));
            if !has_waited && to.time <= self.heard + AHEAD {
                legs.push(LiveLeg { from, to, stretches: leg.stretches });
            }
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
            sighting.advance(&[*fix], 10_000 * number, None);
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
