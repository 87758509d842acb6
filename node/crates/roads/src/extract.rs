//! The drivable part of an OpenStreetMap file, in a form that does not depend on the file's format.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Serialize};

use crate::marks::{Marks, WayMarks};
use crate::tags::Tags;
use crate::{Class, Direction, Point, pbf, xml};

/// Each begins a stored form. The second adds [`Details`], and the third [`Marks`].
const MAGICS: [&[u8]; 3] = [b"wayahead roads 1\n", b"wayahead roads 2\n", b"wayahead roads 3\n"];
const MAX_UNPACKED_BYTES: u64 = 4 << 30;

#[derive(Debug, thiserror::Error)]
pub enum RoadsError {
    #[error("cannot read {path} as an OpenStreetMap extract (.osm.pbf, .osm or .osm.gz): {cause}")]
    Unreadable { path: String, cause: String },
    #[error("{0} has no roads that a car may use; it needs ways with a highway tag, and their nodes")]
    NoRoads(String),
    #[error("not a road map in a format that this version reads: {0}")]
    Stored(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Way {
    pub id: i64,
    pub nodes: Vec<i64>,
    pub name: String,
    pub class: Class,
    pub direction: Direction,
    /// In km/h.
    pub speed_limit: Option<u8>,
}

/// A banned turn, or the only allowed one, from one way to another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Restriction {
    pub from_way: i64,
    pub via_node: i64,
    pub to_way: i64,
    pub only: bool,
}

/// The same, through one way or more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WayRestriction {
    pub from_way: i64,
    pub via_ways: Vec<i64>,
    pub to_way: i64,
    pub only: bool,
}

/// What the first release did not read. All are sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// Of ways, and of nodes.
    pub tunnels: Vec<i64>,
    pub barriers: Vec<i64>,
    pub restrictions: Vec<WayRestriction>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extract {
    /// Sorted by id.
    pub nodes: Vec<(i64, Point)>,
    pub ways: Vec<Way>,
    pub restrictions: Vec<Restriction>,
    /// None for a map that was read by the first release's rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Details>,
    /// None for a map that was stored in one of the first two forms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marks: Option<Marks>,
}

/// A relation's member: its role, whether it is a node, and its id.
pub(crate) type Member<'a> = (&'a str, bool, i64);

impl Extract {
    /// Reads PBF, XML or gzipped XML, whatever the file is called.
    pub fn read(path: &Path) -> Result<Self, RoadsError> {
        let name = path.display().to_string();
        let parsed =
            Self::parse(path).map_err(|cause| RoadsError::Unreadable { path: name.clone(), cause: cause.to_string() });
        let mut extract = parsed?.tidied();
        extract.details.get_or_insert_default();
        extract.marks.get_or_insert_default();
        if extract.ways.is_empty() {
            return Err(RoadsError::NoRoads(name));
        }
        Ok(extract)
    }

    fn parse(path: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let mut file = BufReader::new(File::open(path)?);
        match file.fill_buf()? {
            [0x1f, 0x8b, ..] => xml::read(BufReader::new(MultiGzDecoder::new(file))),
            [0, 0, ..] => Ok(pbf::read(file)?),
            _ => xml::read(file),
        }
    }

    /// Sorts everything, and drops nodes that no road uses and roads that have none.
    pub fn tidied(mut self) -> Self {
        let mut used: Vec<i64> = self.ways.iter().flat_map(|way| &way.nodes).copied().collect();
        used.sort_unstable();
        self.nodes.sort_unstable();
        self.nodes.dedup_by_key(|(id, _)| *id);
        let mut used = used.into_iter().peekable();
        self.nodes.retain(|(id, _)| {
            while used.next_if(|other| other < id).is_some() {}
            used.peek() == Some(id)
        });
        self.nodes.shrink_to_fit();
        let known = |id: &i64| self.nodes.binary_search_by_key(id, |(id, _)| *id).is_ok();
        self.ways.retain(|way| way.nodes.windows(2).any(|pair| pair[0] != pair[1] && pair.iter().all(known)));
        self.ways.sort_by_key(|way| way.id);
        self.ways.dedup_by_key(|way| way.id);
        self.restrictions.sort();
        if let Some(Details { tunnels, barriers, restrictions }) = &mut self.details {
            barriers.retain(known);
            barriers.sort_unstable();
            tunnels.sort_unstable();
            restrictions.sort();
        }
        if let Some(Marks { ways, locked_gates }) = &mut self.marks {
            locked_gates.retain(known);
            locked_gates.sort_unstable();
            ways.sort_unstable();
        }
        self
    }

    pub(crate) fn add_way(&mut self, id: i64, tags: &Tags, nodes: impl Iterator<Item = i64>) {
        let Some(class) = tags.class() else { return };
        let Some(direction) = tags.direction() else { return };
        let name = tags.name().to_owned();
        let way = Way { id, nodes: nodes.collect(), name, class, direction, speed_limit: tags.speed_limit() };
        let marks = WayMarks::read(id, tags);
        if marks != WayMarks::plain(&way) {
            self.marks.get_or_insert_default().ways.push(marks);
        }
        self.ways.push(way);
        if tags.is_tunnel() {
            self.details.get_or_insert_default().tunnels.push(id);
        }
    }

    pub(crate) fn add_node_tags(&mut self, id: i64, tags: &Tags) {
        if tags.is_barrier() {
            self.details.get_or_insert_default().barriers.push(id);
        } else if tags.is_locked_gate() {
            self.marks.get_or_insert_default().locked_gates.push(id);
        }
    }

    pub(crate) fn add_relation(&mut self, tags: &Tags, members: &[Member]) {
        let with = |role, is_node| members.iter().filter(move |m| m.0 == role && m.1 == is_node).map(|m| m.2);
        let Some(only) = tags.restriction_is_only() else { return };
        let via_ways: Vec<i64> = with("via", false).collect();
        for from_way in with("from", false) {
            for to_way in with("to", false) {
                if let Some(via_node) = with("via", true).next() {
                    self.restrictions.push(Restriction { from_way, via_node, to_way, only });
                } else if !via_ways.is_empty() {
                    let restriction = WayRestriction { from_way, via_ways: via_ways.clone(), to_way, only };
                    self.details.get_or_insert_default().restrictions.push(restriction);
                }
            }
        }
    }

    /// The stored form. Its fields are positional, so any change to them needs another of the [`MAGICS`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let plain = rmp_serde::to_vec(self).expect("plain data always serialises into memory");
        let form = usize::from(self.details.is_some()) + usize::from(self.marks.is_some());
        let packed = zstd::bulk::compress(&plain, 3).expect("compressing into memory cannot fail");
        [MAGICS[form], &packed].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, RoadsError> {
        let stored = |cause: &dyn ToString| RoadsError::Stored(cause.to_string());
        let packed = MAGICS
            .iter()
            .find_map(|magic| bytes.strip_prefix(*magic))
            .ok_or_else(|| stored(&"its first line differs"))?;
        let plain = std::io::Read::take(zstd::Decoder::new(packed).map_err(|e| stored(&e))?, MAX_UNPACKED_BYTES);
        let extract: Self = rmp_serde::from_read(BufReader::new(plain)).map_err(|e| stored(&e))?;
        Ok(extract.tidied())
    }
}
