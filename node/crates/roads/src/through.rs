//! Turns a restriction through ways into the runs of edges that it bans.

use foldhash::HashMap;

use crate::extract::WayRestriction;
use crate::{EdgeIndex, Roads};

/// A restriction through more edges is passed over.
const LONGEST: usize = 64;

/// `ways` has the way of each edge.
pub(crate) fn bans(roads: &Roads, ways: &[i64], restrictions: &[WayRestriction]) -> Vec<Vec<EdgeIndex>> {
    let mut edges_of: HashMap<i64, Vec<EdgeIndex>> =
        restrictions.iter().map(|rule| (rule.from_way, Vec::new())).collect();
    for (edge, way) in (0..).zip(ways) {
        edges_of.get_mut(way).into_iter().for_each(|edges| edges.push(edge));
    }
    let mut bans = Vec::new();
    for rule in restrictions {
        for &first in &edges_of[&rule.from_way] {
            let Some(path) = path(roads, ways, rule, first) else { continue };
            if !rule.only {
                bans.push(path);
                continue;
            }
            for end in 1..path.len() {
                let others = roads.turns(path[end - 1]).iter().filter(|turn| turn.to != path[end]);
                bans.extend(others.map(|turn| [&path[..end], &[turn.to]].concat()));
            }
        }
    }
    bans
}

/// From one edge of the first way, straight onto and along all the middle ways, and onto the last.
fn path(roads: &Roads, ways: &[i64], rule: &WayRestriction, first: EdgeIndex) -> Option<Vec<EdgeIndex>> {
    let way_of = |edge: EdgeIndex| ways[edge as usize];
    let mut open = vec![vec![first]];
    for _ in 0..LONGEST * LONGEST {
        let path = open.pop()?;
        let has_driven_all = rule.via_ways.iter().all(|&via| path[1..].iter().any(|&edge| way_of(edge) == via));
        for turn in roads.turns(path[path.len() - 1]).iter().filter(|turn| !turn.reverses && !path.contains(&turn.to)) {
            let longer = [&path[..], &[turn.to]].concat();
            if has_driven_all && way_of(turn.to) == rule.to_way {
                return Some(longer);
            }
            if rule.via_ways.contains(&way_of(turn.to)) && path.len() < LONGEST {
                open.push(longer);
            }
        }
    }
    None
}
