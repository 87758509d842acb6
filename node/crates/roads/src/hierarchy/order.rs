//! The order in which lanes are contracted.

use crate::{Lane, Roads};

/// By nested dissection of the roads. Both directions of a road are one node there, which makes it several times as quick.
pub(super) fn lanes(roads: &Roads) -> Vec<Lane> {
    let turns = roads.turn_graph();
    let mut road_of_edge = vec![0; roads.edges().len()];
    let mut latitudes = Vec::new();
    let mut longitudes = Vec::new();
    for (road, edge) in (0..).zip(roads.one_of_each_road()) {
        road_of_edge[edge as usize] = road;
        road_of_edge[roads.edge(edge).twin.unwrap_or(edge) as usize] = road;
        let [lon, lat] = roads.point_at(edge, roads.edge(edge).length / 2.0).lon_lat();
        latitudes.push(lat as f32);
        longitudes.push(lon as f32);
    }
    let road_of = |lane: Lane| road_of_edge[roads.lanes().edge(lane) as usize];
    let mut lanes: Vec<Lane> = (0..turns.lanes() as Lane).collect();
    let mut meetings = Vec::new();
    for &lane in &lanes {
        let others = turns.arcs_from(lane).map(|arc| road_of(turns.head(arc)));
        meetings.extend(others.map(|other| (other.min(road_of(lane)), other.max(road_of(lane)))));
    }
    meetings.sort_unstable();
    meetings.dedup();
    let (tails, heads): (Vec<u32>, Vec<u32>) = meetings.into_iter().unzip();
    let order = cch::inertial_order(latitudes.len() as u32, &tails, &heads, &latitudes, &longitudes);
    let ranks = ranks(&order);
    lanes.sort_by_key(|&lane| ranks[road_of(lane) as usize]);
    lanes
}

/// Each item's place in an order.
pub(super) fn ranks(order: &[u32]) -> Vec<u32> {
    let mut ranks = vec![0; order.len()];
    for (rank, &item) in (0..).zip(order) {
        ranks[item as usize] = rank;
    }
    ranks
}
