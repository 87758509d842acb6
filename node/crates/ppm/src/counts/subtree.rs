//! All that is counted under one edge.

use roads::{Plane, Point};
use serde::{Deserialize, Serialize};

use super::passages::Passages;
use super::trie::Forest;
use crate::base::column;
use crate::base::symbols::{Symbol, Tag};

/// The longest contexts of a vehicle's own counts, and of the counts by origin.
pub(crate) const OWN_ORDER: usize = 3;
pub(crate) const ORIGIN_ORDER: usize = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Subtree {
    /// The trie of all vehicles.
    #[serde(with = "column")]
    pub everyone: Vec<u32>,
    pub by_vehicle: Forest,
    pub by_origin: Forest,
    pub passages: Passages,
}

impl Subtree {
    /// Every trip through the edge has a passage.
    pub fn is_empty(&self) -> bool {
        self.passages.count() == 0
    }

    /// The number of counts. The few very large ones count twice.
    pub fn entries(&self) -> usize {
        let (own_words, _) = self.by_vehicle.words();
        let (origin_words, _) = self.by_origin.words();
        (self.everyone.len() + own_words + origin_words) / 2
    }

    pub fn bytes(&self) -> usize {
        let (own_words, own_tags) = self.by_vehicle.words();
        let (origin_words, origin_tags) = self.by_origin.words();
        let words = self.everyone.len() + own_words + own_tags + origin_words + origin_tags;
        size_of::<Self>() + size_of::<u32>() * words + self.passages.bytes()
    }
}

/// For a trip that is now at `here`. On roads, one of twelve directions at one of three distances; otherwise the origin itself.
pub(crate) fn origin_tag(origin: Symbol, position: Option<Point>, here: Option<&Plane>) -> Tag {
    const TAN_30: f32 = 0.577_350_3;
    let Some([x, y]) = here.zip(position).map(|(here, origin)| here.place(origin)) else {
        return origin.saturating_add(64);
    };
    let count = |tests: [bool; 2]| Tag::from(tests[0]) + Tag::from(tests[1]);
    let band = count([600.0f32, 2000.0].map(|metres| x * x + y * y > metres * metres));
    let slope = count([y.abs() > TAN_30 * x.abs(), TAN_30 * y.abs() > x.abs()]);
    band << 4 | slope << 2 | Tag::from(x < 0.0) << 1 | Tag::from(y < 0.0)
}
