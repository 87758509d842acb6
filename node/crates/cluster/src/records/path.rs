//! The edges of a trip's pieces, with their times, in a few bytes each. This layout is stored.
//!
//! All numbers are varints. A piece begins with twice its number of edges, plus one if it has times. Then comes
//! three times its delay, plus 0 for free, 1 for occupied or 2 for unknown; then its milliseconds and its metres. An edge
//! on the roads is twice its number less that of the road edge before it. Any other is twice the length of its id plus
//! one, and then the id. Each is followed by its tenths of a second, if the piece has times.

use integer_encoding::VarInt;
use roads::{EdgeIndex, Roads};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edge<'a> {
    OnRoads(EdgeIndex),
    Named(&'a str),
}

impl<'a> Edge<'a> {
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

fn push(bytes: &mut Vec<u8>, number: i64) {
    let mut buffer = [0; 10];
    let length = number.encode_var(&mut buffer);
    bytes.extend_from_slice(&buffer[..length]);
}

/// Every node reads every path, and nearly all of its numbers take up to three bytes.
#[inline(always)]
fn pop(bytes: &mut &[u8]) -> Option<i64> {
    if let Some(&four) = bytes.first_chunk() {
        let word = u32::from_le_bytes(four);
        let length = (!word & 0x8080_8080).trailing_zeros() / 8 + 1;
        if length <= 3 {
            let word = word & ((1 << (8 * length)) - 1);
            let zigzag = i64::from(word & 0x7f | (word >> 1) & 0x3f80 | (word >> 2) & 0x1f_c000);
            *bytes = &bytes[length as usize..];
            return Some((zigzag >> 1) ^ -(zigzag & 1));
        }
    }
    let (number, length) = i64::decode_var(bytes)?;
    *bytes = &bytes[length..];
    Some(number)
}

pub(crate) fn encode(pieces: &[PiecePath]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut last_on_roads = 0;
    for piece in pieces {
        push(&mut bytes, 2 * piece.edges.len() as i64 + i64::from(!piece.tenths.is_empty()));
        push(&mut bytes, 3 * piece.delay + piece.occupied.map_or(2, i64::from));
        push(&mut bytes, piece.milliseconds);
        push(&mut bytes, piece.metres.into());
        for (at, edge) in piece.edges.iter().enumerate() {
            match *edge {
                Edge::OnRoads(number) => {
                    push(&mut bytes, 2 * (i64::from(number) - last_on_roads));
                    last_on_roads = number.into();
                }
                Edge::Named(id) => {
                    push(&mut bytes, 2 * id.len() as i64 + 1);
                    bytes.extend_from_slice(id.as_bytes());
                }
            }
            if let Some(&tenths) = piece.tenths.get(at) {
                push(&mut bytes, tenths.into());
            }
        }
    }
    bytes
}

/// None unless the bytes are a path on roads that have `road_edges` edges.
pub(crate) fn decode(mut bytes: &[u8], road_edges: usize) -> Option<Vec<PiecePath<'_>>> {
    let mut pieces = Vec::new();
    let mut last_on_roads: i64 = 0;
    while !bytes.is_empty() {
        let head = usize::try_from(pop(&mut bytes)?).ok()?;
        let length = head / 2;
        let has_times = head % 2 == 1;
        if length == 0 || length > bytes.len() {
            return None;
        }
        let state = pop(&mut bytes)?;
        let mut piece = PiecePath {
            edges: Vec::with_capacity(length),
            tenths: Vec::with_capacity(length),
            delay: state / 3,
            milliseconds: pop(&mut bytes)?,
            metres: u32::try_from(pop(&mut bytes)?).ok()?,
            occupied: [Some(false), Some(true), None][state.rem_euclid(3) as usize],
        };
        for _ in 0..length {
            let code = pop(&mut bytes)?;
            if code % 2 == 0 {
                last_on_roads = last_on_roads.checked_add(code / 2)?;
                let number = usize::try_from(last_on_roads).ok().filter(|&number| number < road_edges)?;
                piece.edges.push(Edge::OnRoads(number as EdgeIndex));
            } else {
                let (id, rest) = bytes.split_at_checked(usize::try_from(code / 2).ok()?)?;
                bytes = rest;
                piece.edges.push(Edge::Named(std::str::from_utf8(id).ok().filter(|id| !id.is_empty())?));
            }
            if has_times {
                piece.tenths.push(u32::try_from(pop(&mut bytes)?).ok()?);
            }
        }
        pieces.push(piece);
    }
    Some(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back() {
        let numbers: Vec<i64> = (0..62).flat_map(|bits| [1 << bits, (1 << bits) - 1, -1 << bits]).collect();
        let mut bytes = Vec::new();
        numbers.iter().for_each(|&number| push(&mut bytes, number));
        let mut rest = &bytes[..];
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| pop(&mut rest))), numbers);
    }

    #[test]
    fn a_path_comes_back_and_one_off_the_map_does_not() {
        let pieces = [
            PiecePath {
                edges: vec![Edge::OnRoads(900), Edge::Named("é"), Edge::OnRoads(3)],
                tenths: vec![0, 7, u32::MAX],
                ..PiecePath::default()
            },
            PiecePath {
                edges: vec![Edge::OnRoads(3)],
                tenths: Vec::new(),
                delay: 90_500,
                milliseconds: 61_000,
                metres: 540,
                occupied: Some(true),
            },
        ];
        let bytes = encode(&pieces);
        assert_eq!(decode(&bytes, 901).unwrap(), pieces);
        assert_eq!(decode(&bytes, 900), None);
        assert_eq!(decode(&bytes[..bytes.len() - 1], 901), None);
    }
}
