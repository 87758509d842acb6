//! Road maps and zone sets: named in the table, stored in pieces, and fetched from any peer that has them.

use std::collections::BTreeMap;
use std::sync::Arc;

use protocol::{FileRef, Refusal, Reply, Request, Stage, content_id};
use roads::{Extract, Roads};
use zones::{Index, ZoneSet};

use crate::batch::{pack, unpack};
use crate::store::Edit;
use crate::view::key;
use crate::world::damaged;
use crate::{Fallible, Replica, Space, View};

const PIECE_BYTES: usize = 4 << 20;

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
    pub(crate) fn has_roads_of(&self, view: &View) -> Fallible<()> {
        let same = self.roads_version.as_ref() == view.roads.as_ref().map(|file| &file.id);
        same.then_some(()).ok_or_else(|| Refusal::Unavailable("the road map is still being fetched".into()))
    }

    pub(crate) fn lacking(&self, view: &View) -> usize {
        let loaded = |name: &String, file: &FileRef| self.zones.get(name).is_some_and(|zones| zones.version == file.id);
        usize::from(self.has_roads_of(view).is_err())
            + view.zones.iter().filter(|(name, file)| !loaded(name, file)).count()
    }
}

pub(crate) fn piece_key(id: &str, piece: u32) -> Vec<u8> {
    [id.as_bytes(), &piece.to_be_bytes()].concat()
}

fn stored(bytes: &[u8]) -> (FileRef, Edit) {
    let (id, mut edit) = (content_id(bytes), Edit::default());
    edit.changes.extend(
        bytes.chunks(PIECE_BYTES).zip(0..).map(|(piece, at)| (Space::Files, piece_key(&id, at), Some(piece.to_vec()))),
    );
    (FileRef { id, pieces: edit.changes.len() as u32 }, edit)
}

impl Replica {
    /// Returns the map's version once every node that is up has it.
    pub fn load_roads(&self, extract: &Extract, replace: bool) -> Fallible<String> {
        self.may_administer()?;
        let (file, edit) = stored(&extract.to_bytes());
        if let Some(loaded) = self.view().roads.as_ref().filter(|loaded| **loaded != file && !replace) {
            let cure = "pass --replace to match all stored fixes again on the new one";
            return Err(Refusal::OtherSettings(format!("another road map ({}) is loaded; {cure}", loaded.id)));
        }
        self.amend(edit, |_, table| table.set(key::ROADS, &file, self.world.now()))?;
        self.settle().map(|()| file.id)
    }

    /// With no set, deletes the name.
    pub fn load_zones(&self, name: &str, set: Option<&ZoneSet>) -> Fallible<()> {
        self.may_administer()?;
        let (file, edit) = set.map(|set| stored(&pack(set))).unzip();
        self.amend(edit.unwrap_or_default(), |_, table| {
            table.set(&format!("{}{name}", key::ZONES), &file, self.world.now())
        })?;
        self.barrier(&[Stage::Repair])
    }

    /// Brings the loaded files into line with the table.
    pub(crate) fn load_files(&self) -> Fallible<()> {
        let (view, mut maps) = (self.view(), Maps::clone(&self.maps()));
        if maps.lacking(&view) == 0 && maps.zones.len() == view.zones.len() {
            return Ok(());
        }
        if let Some(file) = view.roads.as_ref().filter(|_| maps.has_roads_of(&view).is_err()) {
            let extract = Extract::from_bytes(&self.file(file)?).map_err(damaged)?;
            (maps.roads_version, maps.roads) = (Some(file.id.clone()), Some(Roads::new(&extract).into()));
            *self.maps.write() = maps.clone().into();
            [Stage::Count, Stage::Learn].into_iter().for_each(|stage| self.world.wake(stage));
        }
        maps.zones.retain(|name, zones| view.zones.get(name).is_some_and(|file| file.id == zones.version));
        for (name, file) in &view.zones {
            if !maps.zones.contains_key(name) {
                let set = unpack(&self.file(file)?)?;
                maps.zones
                    .insert(name.clone(), NamedZones { version: file.id.clone(), index: Index::new(&set), set }.into());
            }
        }
        *self.maps.write() = maps.into();
        self.delete_unused_files()
    }

    fn file(&self, file: &FileRef) -> Fallible<Vec<u8>> {
        let from = |node| {
            let piece = |piece| match self.call(node, Request::File { id: file.id.clone(), piece }) {
                Ok(Reply::Bytes(bytes)) => Some(bytes.into_vec()),
                _ => None,
            };
            let bytes = (0..file.pieces).map(piece).collect::<Option<Vec<_>>>()?.concat();
            (content_id(&bytes) == file.id).then_some((node, bytes))
        };
        let nodes = self.reachable();
        let missing = || Refusal::Unavailable(format!("no node that is up has the file {}; load it again", file.id));
        let (node, bytes) = nodes.iter().find_map(from).ok_or_else(missing)?;
        if node != self.id() {
            self.store.apply(stored(&bytes).1)?;
        }
        Ok(bytes)
    }

    fn delete_unused_files(&self) -> Fallible<()> {
        let _writing = self.writing.lock();
        let (view, mut edit) = (self.view(), Edit::default());
        self.store.disk.scan(Space::Files, &[], &mut |key, _| {
            let used = view.roads.iter().chain(view.zones.values()).any(|file| key.starts_with(file.id.as_bytes()));
            edit.changes.extend((!used).then(|| (Space::Files, key.to_vec(), None)));
            Ok(())
        })?;
        self.store.apply(edit)
    }
}
