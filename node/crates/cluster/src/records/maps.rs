//! The road map and the zone sets that a node has loaded.

use std::collections::BTreeMap;
use std::sync::Arc;

use protocol::{Digest, FileRef, key_hash};
use roads::Roads;
use zones::{Index, ZoneSet};

use super::batch::Batch;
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
        self.with_rules(traces::VERSION, matching::VERSION)
    }

    pub(crate) fn with_rules(&self, trip_rules: u32, matching_rules: u32) -> Digest {
        let map = Digest(key_hash(self.roads_version.as_deref().unwrap_or_default().as_bytes()));
        map.then(roads::VERSION.into()).then(trip_rules.into()).then(matching_rules.into())
    }

    pub(crate) fn countable(&self) -> Countable {
        let with_any_matching =
            |trip_rules| (1..=matching::VERSION).map(move |rules| self.with_rules(trip_rules, rules));
        Countable((1..=traces::VERSION).flat_map(with_any_matching).collect())
    }
}

/// The batches that a model counts: those of its map, by the present rules or earlier ones. So after an upgrade the old
/// trips answer until each is learned again.
#[derive(Clone)]
pub(crate) struct Countable(Arc<[Digest]>);

impl Countable {
    pub fn has(&self, batch: &Batch) -> bool {
        self.0.contains(&batch.map_and_rules())
    }
}
