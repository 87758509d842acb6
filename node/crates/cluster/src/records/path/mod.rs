//! The edges of a trip's pieces, with their times, in a little over a byte each. This layout is stored.
//!
//! A path begins with a zero byte. Numbers are signed varints. A piece begins with twice its number of edges, plus one
//! if it has times. Then comes three times its delay, plus 0 for free, 1 for occupied or 2 for unknown; then its
//! milliseconds and its metres. Its edges follow in runs:
//!
//! - On the roads: twice the number of the first edge, the number of turns, and those as `Forks` packs them.
//! - A bare id: twice its length plus one, and the id.
//!
//! Last come its times, in tenths of a second: a byte for each edge, and then a number for each byte that is 255.
//!
//! Store format 2 wrote no zero byte, and such paths are still read. There each edge stands alone, followed by its
//! tenths as a number, and one on the roads is twice its number less that of the road edge before it.

mod numbers;
pub(crate) mod reader;

use roads::{EdgeIndex, Roads};

use self::numbers::push;
use self::reader::{PathReader, PieceHead};

const MARK: u8 = 0;
const LONG_TIME: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edge<'a> {
    OnRoads(EdgeIndex),
    Named(&'a str),
}

impl<'a> Edge<'a> {
    fn on_roads(&self) -> Option<EdgeIndex> {
        if let Self::OnRoads(number) = self { Some(*number) } else { None }
    }

    pub fn of_id(id: &'a str, roads: Option<&Roads>) -> Self {
        roads.and_then(|roads| roads.find(id)).map_or(Self::Named(id), Self::OnRoads)
    }
}

/// At least one edge. `tenths` is empty, or has one for each edge.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct PiecePath<'a> {
    pub edges: Vec<Edge<'a>>,
    pub tenths: Vec<u32>,
    /// Milliseconds from the start of the trip to that of the piece.
    pub delay: i64,
    /// From its first fix to its last. Both are zero for a trip that was given as edges.
    pub milliseconds: i64,
    pub metres: u32,
    pub occupied: Option<bool>,
}

pub(crate) fn encode(pieces: &[PiecePath], roads: Option<&Roads>) -> Vec<u8> {
    let mut bytes = vec![MARK];
    for piece in pieces {
        push(&mut bytes, 2 * piece.edges.len() as i64 + i64::from(!piece.tenths.is_empty()));
        push(&mut bytes, 3 * piece.delay + piece.occupied.map_or(2, i64::from));
        push(&mut bytes, piece.milliseconds);
        push(&mut bytes, piece.metres.into());
        push_runs(&mut bytes, &piece.edges, roads);
        bytes.extend(piece.tenths.iter().map(|&tenths| tenths.min(LONG_TIME.into()) as u8));
        for &long in piece.tenths.iter().filter(|&&tenths| tenths >= LONG_TIME.into()) {
            push(&mut bytes, long.into());
        }
    }
    bytes
}

fn push_runs(bytes: &mut Vec<u8>, mut edges: &[Edge], roads: Option<&Roads>) {
    while let Some(first) = edges.split_off_first() {
        match *first {
            Edge::OnRoads(number) => {
                let mut turns = Vec::new();
                let rest = edges.iter().map_while(Edge::on_roads);
                let steps = roads.map_or(0, |roads| roads.forks().pack(number, rest, &mut turns));
                push(bytes, 2 * i64::from(number));
                push(bytes, steps as i64);
                bytes.extend(turns);
                edges = &edges[steps..];
            }
            Edge::Named(id) => {
                push(bytes, 2 * id.len() as i64 + 1);
                bytes.extend_from_slice(id.as_bytes());
            }
        }
    }
}

/// None unless the bytes are a path on these roads.
pub(crate) fn decode<'a>(bytes: &'a [u8], roads: Option<&'a Roads>) -> Option<Vec<PiecePath<'a>>> {
    let mut reader = PathReader::new(bytes, roads);
    let mut pieces = Vec::new();
    while !reader.is_at_end() {
        let mut edges = Vec::new();
        let mut tenths = Vec::new();
        let PieceHead { delay, milliseconds, metres, occupied, .. } =
            reader.piece(&mut edges, &mut tenths, Edge::OnRoads, Edge::Named)?;
        pieces.push(PiecePath { edges, tenths, delay, milliseconds, metres, occupied });
    }
    Some(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Mostly by legal turns, with leaps and bare ids among them.
    fn wander(roads: &Roads, rng: &mut fastrand::Rng) -> PiecePath<'static> {
        let mut at = 0;
        let mut edges = Vec::new();
        for _ in 0..rng.usize(1..200) {
            let onward = rng.choice(roads.turns(at)).map(|turn| turn.to);
            at = onward.filter(|_| rng.u8(..60) > 0).unwrap_or(rng.u32(..roads.edges().len() as u32));
            edges.push(if rng.u8(..80) == 0 { Edge::Named("é") } else { Edge::OnRoads(at) });
        }
        let timed = if rng.bool() { edges.len() } else { 0 };
        let tenths = (0..timed).map(|_| [0, 7, 254, 255, 256, u32::MAX][rng.usize(..6)]).collect();
        PiecePath { edges, tenths, delay: 90_500, milliseconds: 61_000, metres: 540, occupied: Some(rng.bool()) }
    }

    #[test]
    fn a_path_comes_back_and_one_that_is_cut_or_off_the_map_does_not() {
        let roads = Roads::new(&city::streets(8));
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let pieces = [(); 2].map(|()| wander(&roads, &mut rng));
            let bytes = encode(&pieces, Some(&roads));
            assert_eq!(decode(&bytes, Some(&roads)).unwrap(), pieces);
            assert_eq!(decode(&bytes, None), None);
            assert_eq!(decode(&bytes[..bytes.len() - 1], Some(&roads)), None);
        }
    }

    #[test]
    fn a_path_of_store_format_2_is_read() {
        let roads = Roads::new(&city::streets(8));
        let bytes = [14, 8, 10, 12, 36, 2, 6, b'x', 4, 11, 200, 1];
        let edges = vec![Edge::OnRoads(9), Edge::Named("x"), Edge::OnRoads(6)];
        let piece =
            PiecePath { edges, tenths: vec![1, 2, 100], delay: 1, milliseconds: 5, metres: 6, occupied: Some(true) };
        assert_eq!(decode(&bytes, Some(&roads)).unwrap(), [piece]);
    }
}
