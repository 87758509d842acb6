//! Reads a path a piece at a time, into the caller's buffers. Every node reads every path, so it allocates nothing.

use roads::{EdgeIndex, Roads};

use super::numbers::pop;

/// More than any request can bring. A road with no forks takes no bytes, so a path's size is no limit.
const MOST_EDGES: usize = 1 << 26;

/// All of a piece but its edges and times.
pub(crate) struct PieceHead<'a> {
    pub delay: i64,
    pub milliseconds: i64,
    pub metres: u32,
    pub occupied: Option<bool>,
    /// Where the piece is one run on the roads.
    pub turns: Option<&'a [u8]>,
}

pub(crate) struct PathReader<'a> {
    bytes: &'a [u8],
    roads: Option<&'a Roads>,
    /// In a path of store format 2: the last edge on the roads.
    last_of_format_2: Option<i64>,
}

impl<'a> PathReader<'a> {
    pub fn new(bytes: &'a [u8], roads: Option<&'a Roads>) -> Self {
        match bytes {
            [super::MARK, rest @ ..] => Self { bytes: rest, roads, last_of_format_2: None },
            _ => Self { bytes, roads, last_of_format_2: Some(0) },
        }
    }

    pub fn is_at_end(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Replaces the `edges` and the `tenths` by the next piece's. None if it is malformed, or not on these roads.
    pub fn piece<T: Copy>(
        &mut self,
        edges: &mut Vec<T>,
        tenths: &mut Vec<u32>,
        on_roads: impl Fn(EdgeIndex) -> T,
        mut named: impl FnMut(&'a str) -> T,
    ) -> Option<PieceHead<'a>> {
        edges.clear();
        tenths.clear();
        let size: usize = self.number()?;
        let length = Some(size / 2).filter(|length| (1..=MOST_EDGES).contains(length))?;
        let has_times = size % 2 == 1;
        let state: i64 = self.number()?;
        let occupied = [Some(false), Some(true), None][state.rem_euclid(3) as usize];
        let mut head =
            PieceHead { delay: state / 3, milliseconds: self.number()?, metres: self.number()?, occupied, turns: None };
        while edges.len() < length {
            let code: i64 = self.number()?;
            if code % 2 != 0 {
                edges.push(named(self.id(code / 2)?));
            } else if let Some(last) = self.last_of_format_2 {
                let number = self.edge(last.checked_add(code / 2)?)?;
                self.last_of_format_2 = Some(number.into());
                edges.push(on_roads(number));
            } else {
                let is_first = edges.is_empty();
                let turns = self.run(self.edge(code / 2)?, length, edges, &on_roads)?;
                head.turns = (is_first && edges.len() == length).then_some(turns);
            }
            if has_times && self.last_of_format_2.is_some() {
                tenths.push(self.number()?);
            }
        }
        if has_times && self.last_of_format_2.is_none() {
            self.times(length, tenths)?;
        }
        Some(head)
    }

    #[inline]
    fn number<N: TryFrom<i64>>(&mut self) -> Option<N> {
        pop(&mut self.bytes)?.try_into().ok()
    }

    fn id(&mut self, length: i64) -> Option<&'a str> {
        let id = self.bytes.split_off(..usize::try_from(length).ok()?)?;
        std::str::from_utf8(id).ok().filter(|id| !id.is_empty())
    }

    fn edge(&self, number: i64) -> Option<EdgeIndex> {
        let road_edges = self.roads?.edges().len();
        EdgeIndex::try_from(number).ok().filter(|&number| (number as usize) < road_edges)
    }

    /// Appends its edges, up to a `length` in all, and gives its turns.
    fn run<T: Copy>(
        &mut self,
        first: EdgeIndex,
        length: usize,
        edges: &mut Vec<T>,
        on_roads: impl Fn(EdgeIndex) -> T,
    ) -> Option<&'a [u8]> {
        let start = edges.len() + 1;
        let steps = self.number().filter(|&steps: &usize| steps <= length - start)?;
        edges.resize(start + steps, on_roads(first));
        let read = self.roads?.forks().unpack(first, self.bytes, &mut edges[start..], on_roads)?;
        self.bytes.split_off(..read)
    }

    fn times(&mut self, length: usize, tenths: &mut Vec<u32>) -> Option<()> {
        let short = self.bytes.split_off(..length)?;
        tenths.extend(short.iter().copied().map(u32::from));
        for place in memchr::memchr_iter(super::LONG_TIME, short) {
            tenths[place] = self.number()?;
        }
        Some(())
    }
}
