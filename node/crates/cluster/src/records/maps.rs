//! The road map and the zone sets that a node has loaded.

use std::collections::BTreeMap;
use std::sync::Arc;

use protocol::{Digest, FileRef, key_hash};
use roads::Roads;
use zones::{Index, ZoneSet};

use super::view::View;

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
    pub fn map_and_rules(&self) -> Digest {
        let map = Digest(key_hash(self.roads_version.as_deref().unwrap_or_default().as_bytes()));
        map.then(roads::VERSION.into()).then(traces::VERSION.into()).then(matching::VERSION.into())
    }
}
