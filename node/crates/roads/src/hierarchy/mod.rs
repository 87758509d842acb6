//! A customizable contraction hierarchy over the graph of turns (Dibbelt, Strasser and Wagner, 2016).
//!
//! Its shape follows from the map alone and is slow to make. Costs are put on it afterwards, and much faster.
//!
//! The `cch` crate orders the lanes. The rest is here, since that crate's takes four times the memory, and its search
//! knows no place that is on several edges.

mod costs;
mod order;
mod search;
mod shape;

pub use self::costs::Shortcuts;
pub use self::shape::Hierarchy;

/// A lane's place in the order of contraction.
type Rank = u32;

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::extract::{Details, WayRestriction};
    use crate::{Class, Direction, Extract, IMPOSSIBLE, Lane, Point, Roads, Seed, Way};

    /// A grid with gaps, one-way streets and restrictions through ways.
    fn random_roads(rng: &mut fastrand::Rng) -> Roads {
        const SIDE: i64 = 7;
        let mut extract = Extract::default();
        for node in 0..SIDE * SIDE {
            extract
                .nodes
                .push((node + 1, Point { lat: (node / SIDE) as i32 * 9000, lon: (node % SIDE) as i32 * 9000 }));
            for next in [node + 1, node + SIDE].into_iter().filter(|_| rng.f32() < 0.8).collect::<Vec<_>>() {
                let direction = [Direction::Both, Direction::Forward, Direction::Backward][rng.usize(..5) % 3];
                let id = extract.ways.len() as i64;
                let nodes = vec![node + 1, next + 1];
                let class = Class::Residential;
                extract.ways.push(Way { id, nodes, name: String::new(), class, direction, speed_limit: None });
            }
        }
        let rule =
            |from_way| WayRestriction { from_way, via_ways: vec![from_way + 2], to_way: from_way + 4, only: false };
        extract.details = Some(Details { restrictions: (0..60).map(rule).collect(), ..Details::default() });
        Roads::new(&extract.tidied())
    }

    #[test]
    fn it_finds_ways_as_cheap_as_the_plain_search() {
        for seed in 0..30 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let roads = random_roads(&mut rng);
            let turns = roads.turn_graph();
            let cost = |_| if rng.f32() < 0.05 { IMPOSSIBLE } else { rng.u32(1..50) };
            let costs: Vec<u32> = (0..turns.arcs()).map(cost).collect();
            let mut seeds = |count: usize| -> Vec<Vec<Seed>> {
                let mut one = |_| Seed { lane: rng.u32(..turns.lanes() as u32), cost: rng.u32(..40) };
                (0..count).map(|place| (0..place % 4).map(&mut one).collect()).collect()
            };
            let starts = seeds(6 + seed as usize % 3);
            let ends = seeds(7);
            let check = |start: usize, end: usize, way: Option<(u32, &[Lane])>| {
                let (whole, lanes) = way?;
                let at =
                    |seeds: &[Seed], lane| seeds.iter().filter(|seed| seed.lane == lane).map(|seed| seed.cost).min();
                let step =
                    |[from, to]: &[Lane; 2]| costs[turns.arcs_from(*from).find(|&arc| turns.head(arc) == *to).unwrap()];
                let at_ends = at(&starts[start], lanes[0]).unwrap() + at(&ends[end], lanes[lanes.len() - 1]).unwrap();
                assert_eq!(whole, at_ends + lanes.array_windows().map(step).sum::<u32>(), "seed {seed}");
                Some(whole)
            };
            let mut plain = Vec::new();
            turns.each_way(
                &starts,
                &ends,
                |_, arc| costs[arc],
                |start, end, way| {
                    plain.push((start, end, check(start, end, way)));
                    true
                },
            );
            let hierarchy = Arc::new(Hierarchy::new(&roads, || usize::MAX).unwrap());
            let mut quick = Vec::new();
            Shortcuts::new(hierarchy.clone(), turns, &costs).each_way(&starts, &ends, |start, end, way| {
                quick.push((start, end, check(start, end, way)));
                true
            });
            plain.sort();
            quick.sort();
            assert_eq!(plain, quick, "seed {seed}");
            assert!(plain.iter().any(|way| way.2.is_some()));
            assert!(Hierarchy::new(&roads, || hierarchy.bytes() / 2).is_err());
        }
    }
}
