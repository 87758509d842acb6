//! Gathers the writes that share one commit, row by row.

use std::collections::BTreeMap;

use protocol::{Origin, RowKey};
use traces::Fix;

use crate::records::coverage::whole_minutes;
use crate::records::rows::Content;
use crate::store::catalog::Catalog;
use crate::store::edit::times_of;

/// All that the waiting writes bring for one row.
pub(super) struct Arrival {
    pub content: Content,
    pub origin: Origin,
    /// Whether it came in one piece, so that a live write has covered all times from its first to its last.
    is_one_write: bool,
}

pub(super) type Arrivals = BTreeMap<RowKey, Arrival>;

pub(super) fn add_arrival(arrivals: &mut Arrivals, key: RowKey, content: Content, origin: &Origin) {
    let Some(arrival) = arrivals.get_mut(&key) else {
        arrivals.insert(key, Arrival { content, origin: origin.clone(), is_one_write: true });
        return;
    };
    arrival.content.merge(content);
    arrival.is_one_write = false;
    if arrival.origin != *origin && arrival.origin != Origin::File {
        arrival.origin = if *origin == Origin::File { Origin::File } else { Origin::Copy };
    }
}

impl Arrival {
    /// Whether every fix from its first time to its last is covered, and none is doubted.
    pub fn is_plain(&self) -> bool {
        /// Then there is no minute between the first and the last.
        const TWO_MINUTES: i64 = 120_000;
        let (times, has_doubts) = match &self.content {
            Content::Fixes(fixes) => (times_of(fixes).map(whole_minutes), false),
            Content::Coverage(coverage) => (None, coverage.has_doubts()),
            _ => return false,
        };
        let is_brief = times.is_some_and(|times| times.last.0 - times.first.0 < TWO_MINUTES);
        self.origin == Origin::Live && !has_doubts && (self.is_one_write || is_brief)
    }

    /// Its fixes, if they are few and come after all that the row has.
    pub fn appended(&self, key: &RowKey, catalog: &Catalog) -> Option<Vec<Fix>> {
        const FEW: usize = 64;
        let Content::Fixes(fixes) = &self.content else { return None };
        let times = times_of(fixes).filter(|_| fixes.len() <= FEW)?;
        catalog.get(key).is_none_or(|row| row.times.last < times.first).then(|| fixes.clone())
    }
}
