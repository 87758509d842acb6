//! Road maps and zone sets: named in the table, stored in pieces, and fetched from any peer that has them.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use protocol::{Digest, FileRef, NodeId, Refusal, Request, content_id, decode, encode, key_hash};
use roads::{Extract, Roads};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use zones::{Index, ZoneSet};

use crate::census::reachable;
use crate::disk::{Change, Space, damaged};
use crate::replica::Replica;
use crate::serve::call;
use crate::view::View;
use crate::world::Fallible;

const PIECE_BYTES: usize = 4 << 20;
const MOST_UNPACKED_BYTES: u64 = 2 << 30;

pub struct NamedZones {
    pub version: String,
    pub set: ZoneSet,
    pub index: Index,
}

/// The files that this node has loaded.
#[derive(Clone, Default)]
pub struct Maps {
    pub roads_version: Option<String>,
    pub roads: Option<Arc<Roads>>,
    pub zones: BTreeMap<String, Arc<NamedZones>>,
}

impl Maps {
    pub(crate) fn has_roads_of(&self, view: &View) -> bool {
        self.roads_version.as_ref() == view.roads.as_ref().map(|file| &file.id)
    }

    /// How many of a view's files are not loaded.
    pub(crate) fn lacking(&self, view: &View) -> usize {
        let is_loaded = |name: &str, file: &FileRef| self.zones.get(name).is_some_and(|zones| zones.version == file.id);
        let zones = view.zones.iter().filter(|(name, file)| !is_loaded(name, file)).count();
        zones + usize::from(!self.has_roads_of(view))
    }

    /// Stands for all that a batch depends on besides its input: the map, its numbering, and the rules.
    pub fn context(&self) -> Digest {
        let map = Digest(key_hash(self.roads_version.as_deref().unwrap_or_default().as_bytes()));
        map.then(roads::VERSION.into()).then(traces::VERSION.into()).then(matching::VERSION.into())
    }
}

pub(crate) fn pack(value: &impl Serialize) -> Vec<u8> {
    zstd::bulk::compress(&encode(value), 1).expect("compressing into memory cannot fail")
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Fallible<T> {
    let mut plain = Vec::new();
    let unpacked = zstd::Decoder::with_buffer(bytes).map_err(damaged)?;
    unpacked.take(MOST_UNPACKED_BYTES).read_to_end(&mut plain).map_err(damaged)?;
    Ok(decode(&plain)?)
}

pub(crate) fn piece_key(id: &str, piece: u32) -> Vec<u8> {
    [id.as_bytes(), &piece.to_be_bytes()].concat()
}

/// A file's name, and the changes that store it.
pub(crate) fn in_pieces(bytes: &[u8]) -> (FileRef, Vec<Change>) {
    let id = content_id(bytes);
    let pieces = bytes.chunks(PIECE_BYTES).zip(0..);
    let changes: Vec<_> =
        pieces.map(|(piece, at)| Change::set(Space::Files, piece_key(&id, at), piece.into())).collect();
    (FileRef { id, pieces: changes.len() as u32 }, changes)
}

/// Brings the loaded files into line with the table. Only the Repairer calls it.
pub(crate) fn load(replica: &Replica) -> Fallible<()> {
    let view = replica.view();
    let mut maps = Maps::clone(&replica.maps());
    if maps.lacking(&view) == 0 && maps.zones.len() == view.zones.len() {
        return Ok(());
    }
    let publish = |maps: &Maps| {
        replica.maps.store(maps.clone().into());
        replica.world.wake();
    };
    if !maps.has_roads_of(&view) {
        let bytes = view.roads.as_ref().map(|file| read(replica, file)).transpose()?;
        let extract = bytes.map(|bytes| Extract::from_bytes(&bytes)).transpose().map_err(damaged)?;
        maps.roads = extract.map(|extract| Roads::new(&extract).into());
        maps.roads_version = view.roads.as_ref().map(|file| file.id.clone());
        publish(&maps);
    }
    maps.zones.retain(|name, zones| view.zones.get(name).is_some_and(|file| file.id == zones.version));
    for (name, file) in &view.zones {
        if !maps.zones.contains_key(name) {
            let set = unpack(&read(replica, file)?)?;
            let zones = NamedZones { version: file.id.clone(), index: Index::new(&set), set };
            maps.zones.insert(name.clone(), zones.into());
        }
    }
    publish(&maps);
    delete_unused(replica, view)
}

/// From this node's disk, or else from a peer's to this one's.
fn read(replica: &Replica, file: &FileRef) -> Fallible<Vec<u8>> {
    let read_from = |node: &NodeId| {
        let mut bytes = Vec::new();
        for piece in 0..file.pieces {
            bytes.extend(call::<ByteBuf>(replica, node, Request::File { id: file.id.clone(), piece }).ok()?);
        }
        (content_id(&bytes) == file.id).then_some(bytes)
    };
    for node in reachable(replica) {
        if let Some(bytes) = read_from(&node) {
            if node != *replica.id() {
                replica.commit(in_pieces(&bytes).1, true)?;
            }
            return Ok(bytes);
        }
    }
    Err(Refusal::FileMissing { id: file.id.clone() })
}

fn delete_unused(replica: &Replica, view: Arc<View>) -> Fallible<()> {
    let mut unused = Vec::new();
    replica.disk.scan(Space::Files, &[], &mut |key, _| {
        if !view.roads.iter().chain(view.zones.values()).any(|file| key.starts_with(file.id.as_bytes())) {
            unused.push(Change::delete(Space::Files, key));
        }
        Ok(())
    })?;
    // A later table may name one of them.
    replica.amend(unused, move |latest, _| {
        let is_same = latest.roads == view.roads && latest.zones == view.zones;
        if is_same { Ok(()) } else { Err(Refusal::RoadsNotFetched) }
    })
}
