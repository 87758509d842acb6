//! Turns staged trips into new subtrees and summaries, an edge at a time.

use protocol::PartitionSet;
use rayon::prelude::*;

use super::count::SubtreeCounter;
use super::staged::{Bucket, Spot, Staged};
use super::summariser::Summariser;
use super::visits::Visits;
use crate::base::symbols::{BOUNDARY, Symbol, Symbols};
use crate::model::Model;

/// Fewer spots are done on the caller's thread, since waking others would cost more.
const SPOTS_TO_SHARE: usize = 4096;
/// So many edges are replaced at once, so that the next can use the memory that they give up.
const EDGES_AT_ONCE: usize = 1024;

/// What a flush does, and for which edges.
#[derive(Clone, Copy)]
pub(super) struct Duties {
    pub counted: PartitionSet,
    pub summed: PartitionSet,
    pub counts_starts: bool,
}

impl Duties {
    /// How many partitions it looks at.
    pub fn width(&self) -> usize {
        self.counted.or(&self.summed).len()
    }

    /// Whether an edge is counted, and whether it is summed.
    fn of(&self, edge: Symbol, symbols: &Symbols) -> (bool, bool) {
        if edge == BOUNDARY {
            return (self.counts_starts, false);
        }
        if self.counted == PartitionSet::ALL && self.summed == PartitionSet::ALL {
            return (true, true);
        }
        let partition = symbols.partition(edge);
        (self.counted.contains(partition), self.summed.contains(partition))
    }
}

#[derive(Default)]
struct Workspace {
    visits: Visits,
    counter: SubtreeCounter,
    summariser: Summariser,
}

/// Empties `staged` into the model. `room` is only memory to use.
pub(super) fn flush(model: &mut Model, staged: &mut Staged, duties: Duties, room: &mut Vec<Spot>) {
    flush_while(model, staged, duties, room, || true);
}

/// It says false, and leaves the model in part changed, if it stopped because it might not go on.
pub(super) fn flush_while(
    model: &mut Model,
    staged: &mut Staged,
    duties: Duties,
    room: &mut Vec<Spot>,
    may_go_on: impl Fn() -> bool,
) -> bool {
    let is_wanted = |edge| duties.of(edge, model.symbols()) != (false, false);
    let buckets = staged.buckets(model.symbols().count(), is_wanted, room);
    let is_shared = buckets.iter().map(|bucket| bucket.spots.len()).sum::<usize>() >= SPOTS_TO_SHARE;
    for some in buckets.chunks(EDGES_AT_ONCE) {
        let make = |Workspace { visits, counter, summariser }: &mut Workspace, bucket: &Bucket| {
            let (is_counted, is_summed) = duties.of(bucket.edge, model.symbols());
            visits.gather(bucket.spots, staged, model.shape().order);
            let subtree = is_counted.then(|| counter.count(model, bucket, visits));
            (subtree, is_summed.then(|| summariser.sum(&model.shared, bucket, visits)))
        };
        let made: Vec<_> = if is_shared {
            some.par_iter().map_init(Workspace::default, make).collect()
        } else {
            let mut workspace = Workspace::default();
            some.iter().map(|bucket| make(&mut workspace, bucket)).collect()
        };
        for (bucket, (subtree, summary)) in some.iter().zip(made) {
            if let Some(subtree) = subtree {
                model.owned.set(bucket.edge, subtree);
            }
            if let Some(summary) = summary {
                model.shared.summaries.set(bucket.edge, summary.into(), &model.shared.symbols);
            }
        }
        if !may_go_on() {
            return false;
        }
    }
    staged.clear();
    true
}
