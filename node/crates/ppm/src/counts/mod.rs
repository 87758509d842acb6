//! The trie: the counts whose context ends in an edge that this node owns.

pub(crate) mod passages;
pub(crate) mod subtree;
pub(crate) mod trie;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::subtree::Subtree;
use crate::base::pages::Pages;
use crate::base::symbols::Symbol;

/// A subtree for each edge of this node's partitions. The boundary's, of how trips start, is on every node.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Owned {
    subtrees: Pages<Option<Arc<Subtree>>>,
}

impl Owned {
    pub fn subtree(&self, edge: Symbol) -> Option<&Subtree> {
        self.subtrees.get(edge)?.as_deref()
    }

    pub fn set(&mut self, edge: Symbol, subtree: Subtree) {
        *self.subtrees.get_mut(edge) = (!subtree.is_empty()).then(|| Arc::new(subtree));
    }

    /// Those that have counts.
    pub fn edges(&self) -> impl Iterator<Item = Symbol> {
        self.subtrees.iter().skip(1).filter(|(_, subtree)| subtree.is_some()).map(|(edge, _)| edge)
    }

    /// The number of counts (the few very large ones count twice), and their bytes.
    pub fn size(&self) -> (usize, usize) {
        let mut entries = 0;
        let mut bytes = self.subtrees.bytes();
        for subtree in self.subtrees.iter().filter_map(|(_, subtree)| subtree.as_ref()) {
            let (own_words, own_tags) = subtree.by_vehicle.words();
            let (origin_words, origin_tags) = subtree.by_origin.words();
            let words = subtree.everyone.len() + own_words + origin_words;
            entries += words / 2;
            bytes += size_of::<Subtree>() + 4 * (words + own_tags + origin_tags) + subtree.passages.bytes();
        }
        (entries, bytes)
    }
}
