//! This node's part of an export.

use std::io::Write;

use ppm::{BOUNDARY, Model, Symbol};
use protocol::{Partition, PartitionSet};

use crate::node::Node;
use crate::problem::{Outcome, Problem};

impl Node {
    /// The counts that every node holds go with the partition of the empty key.
    pub(super) fn with_keys<T>(
        &self,
        partitions: PartitionSet,
        read: impl FnOnce(&Model, Vec<Symbol>) -> T,
    ) -> Outcome<T> {
        let (model, ready) = self.replica.model();
        self.check_covers(ready, partitions)?;
        Ok(read(
            &model,
            model.keys().filter(|&key| partitions.contains(Partition::of(&model.symbols().name(key)))).collect(),
        ))
    }

    pub(super) fn counts(&self, partitions: PartitionSet) -> Outcome<Vec<u8>> {
        let lines = self.with_keys(partitions, json_lines)?;
        Problem::check_limit("the size of a part of the export", lines.len(), protocol::MAX_FRAME - 64).map(|()| lines)
    }
}

fn json_lines(model: &Model, keys: Vec<Symbol>) -> Vec<u8> {
    let (mut lines, mut names) = (Vec::new(), foldhash::HashMap::<Symbol, Vec<u8>>::default());
    let mut write = |symbol: Symbol, lines: &mut Vec<u8>| {
        let quoted = || {
            serde_json::Value::from((symbol != BOUNDARY).then(|| model.symbols().name(symbol))).to_string().into_bytes()
        };
        lines.extend_from_slice(names.entry(symbol).or_insert_with(quoted));
    };
    for key in keys {
        model.counts(key, &mut |context, next, count| {
            lines.extend(b"{\"context\":[");
            for (at, &symbol) in context.iter().enumerate() {
                lines.extend((at > 0).then_some(b','));
                write(symbol, &mut lines);
            }
            lines.extend(b"],\"next\":");
            write(next, &mut lines);
            writeln!(lines, ",\"count\":{count}}}").expect("writing to memory cannot fail");
        });
    }
    lines
}
