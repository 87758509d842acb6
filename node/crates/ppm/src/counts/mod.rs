//! The trie: the counts whose context ends in an edge that this node owns.

pub(crate) mod passages;
pub(crate) mod subtree;
pub(crate) mod trie;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::subtree::Subtree;
use crate::base::pages::Pages;
use crate::base::symbols::Symbol;

type Subtrees = Pages<Option<Arc<Subtree>>>;

/// A subtree for each edge of this node's partitions. The boundary's, of how trips start, is on every node.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Subtrees", into = "Subtrees")]
pub(crate) struct Owned {
    subtrees: Subtrees,
    /// The sums over the subtrees, so that a node's status need not walk them.
    entries: usize,
    subtree_bytes: usize,
}

impl From<Subtrees> for Owned {
    fn from(subtrees: Subtrees) -> Self {
        let all = || subtrees.iter().filter_map(|(_, subtree)| subtree.as_deref());
        let entries = all().map(Subtree::entries).sum();
        let subtree_bytes = all().map(Subtree::bytes).sum();
        Self { subtrees, entries, subtree_bytes }
    }
}

impl From<Owned> for Subtrees {
    fn from(owned: Owned) -> Self {
        owned.subtrees
    }
}

impl Owned {
    pub fn subtree(&self, edge: Symbol) -> Option<&Subtree> {
        self.subtrees.get(edge)?.as_deref()
    }

    pub fn set(&mut self, edge: Symbol, subtree: Subtree) {
        let slot = self.subtrees.get_mut(edge);
        if let Some(old) = slot.take() {
            self.entries -= old.entries();
            self.subtree_bytes -= old.bytes();
        }
        if !subtree.is_empty() {
            self.entries += subtree.entries();
            self.subtree_bytes += subtree.bytes();
            *slot = Some(Arc::new(subtree));
        }
    }

    /// Those that have counts.
    pub fn edges(&self) -> impl Iterator<Item = Symbol> {
        self.subtrees.iter().skip(1).filter(|(_, subtree)| subtree.is_some()).map(|(edge, _)| edge)
    }

    /// The number of counts (the few very large ones count twice), and their bytes.
    pub fn size(&self) -> (usize, usize) {
        (self.entries, self.subtrees.bytes() + self.subtree_bytes)
    }
}
