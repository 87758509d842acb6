//! Puts costs on the hierarchy: each arc gets that of the cheapest way between its ends over lower ranks.

use std::sync::Arc;

use super::Rank;
use super::shape::{Below, Hierarchy};
use crate::{IMPOSSIBLE, Lane, TurnGraph};

/// A hierarchy with one set of costs.
pub struct Shortcuts {
    pub(super) hierarchy: Arc<Hierarchy>,
    /// For each arc: from its lower end to its higher, and back.
    pub(super) upward: Vec<u32>,
    pub(super) downward: Vec<u32>,
}

/// Lowers the `best` of each of the `heads` to `first` and then its own cost.
fn offer(best: &mut [u32], first: u32, heads: &[Rank], costs: &[u32]) {
    if first == IMPOSSIBLE {
        return;
    }
    for (&head, &cost) in heads.iter().zip(costs) {
        let best = &mut best[head as usize];
        *best = (first + cost).min(*best);
    }
}

impl Shortcuts {
    /// `costs` has one above zero for each arc of `turns`, which the hierarchy was made from.
    pub fn new(hierarchy: Arc<Hierarchy>, turns: &TurnGraph, costs: &[u32]) -> Self {
        let unreached = vec![IMPOSSIBLE; hierarchy.heads.len()];
        let mut shortcuts = Self { hierarchy, upward: unreached.clone(), downward: unreached };
        shortcuts.take_turns(turns, costs);
        shortcuts.go_through_lower_ranks();
        shortcuts
    }

    fn take_turns(&mut self, turns: &TurnGraph, costs: &[u32]) {
        let Self { hierarchy, upward, downward } = self;
        for lane in 0..turns.lanes() as Lane {
            for turn in turns.arcs_from(lane).filter(|&turn| turns.head(turn) != lane) {
                let [from, to] = [lane, turns.head(turn)].map(|lane| hierarchy.ranks[lane as usize]);
                let in_direction = if from < to { &mut *upward } else { &mut *downward };
                in_direction[hierarchy.arc_between(from, to)] = costs[turn];
            }
        }
    }

    /// From the lowest rank on, so that the arcs below each are final.
    fn go_through_lower_ranks(&mut self) {
        let Self { hierarchy, upward, downward } = self;
        // The costs of one rank's arcs, by their heads.
        let mut to_head = vec![IMPOSSIBLE; hierarchy.lanes.len()];
        let mut from_head = to_head.clone();
        for rank in 0..hierarchy.lanes.len() as Rank {
            for arc in hierarchy.arcs_up(rank) {
                to_head[hierarchy.heads[arc] as usize] = upward[arc];
                from_head[hierarchy.heads[arc] as usize] = downward[arc];
            }
            for &Below { tail, arc } in hierarchy.below(rank) {
                let higher = arc as usize + 1..hierarchy.arcs_up(tail).end;
                let heads = &hierarchy.heads[higher.clone()];
                offer(&mut to_head, downward[arc as usize], heads, &upward[higher.clone()]);
                offer(&mut from_head, upward[arc as usize], heads, &downward[higher]);
            }
            for arc in hierarchy.arcs_up(rank) {
                upward[arc] = to_head[hierarchy.heads[arc] as usize];
                downward[arc] = from_head[hierarchy.heads[arc] as usize];
            }
        }
    }

    /// The lower rank by way of which an arc has its cost; none for a turn.
    pub(super) fn middle(&self, [from, to]: [Rank; 2]) -> Option<Rank> {
        let arc = self.hierarchy.arc_between(from, to);
        let whole = if from < to { self.upward[arc] } else { self.downward[arc] };
        // A long way's middle is high, so the search begins there.
        let mut below_to = self.hierarchy.below(to).iter().rev().peekable();
        for down in self.hierarchy.below(from).iter().rev() {
            while below_to.next_if(|up| up.tail > down.tail).is_some() {}
            let up = below_to.peek()?;
            if up.tail == down.tail && self.downward[down.arc as usize] + self.upward[up.arc as usize] == whole {
                return Some(down.tail);
            }
        }
        None
    }

    /// Beside the hierarchy's.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.upward[..]) + size_of_val(&self.downward[..])
    }
}
