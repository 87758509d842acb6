//! This node's part of an export.

use std::io::Write;

use cluster::Fallible;
use ppm::{BOUNDARY, Counts, Model, Symbol};
use protocol::{MAX_FRAME, Partition, PartitionSet, Refusal};

use crate::node::Node;

const MOST_BYTES: usize = MAX_FRAME - 64;

/// The counts that every node holds go with the partition of the empty key.
fn with_keys<T>(node: &Node, partitions: PartitionSet, read: impl FnOnce(&Model, Vec<Symbol>) -> T) -> Fallible<T> {
    let (served, ready) = node.replica.model();
    node.check_covers(ready, partitions)?;
    let model = &served.model;
    Ok(read(
        model,
        Counts::of(model)
            .keys()
            .filter(|&key| partitions.contains(Partition::of(&model.symbols().name(key))))
            .collect(),
    ))
}

pub(super) fn checksum(node: &Node, partitions: PartitionSet) -> Fallible<(u64, u64)> {
    with_keys(node, partitions, |model, keys| Counts::of(model).checksum(keys.into_iter()))
}

pub(super) fn json_lines(node: &Node, partitions: PartitionSet) -> Fallible<Vec<u8>> {
    let lines = with_keys(node, partitions, write_lines)?;
    if lines.len() > MOST_BYTES {
        let what = "the size of a part of the export".into();
        return Err(Refusal::OverLimit { what, amount: lines.len(), limit: MOST_BYTES });
    }
    Ok(lines)
}

fn write_lines(model: &Model, keys: Vec<Symbol>) -> Vec<u8> {
    let mut lines = Vec::new();
    let mut names = foldhash::HashMap::<Symbol, Vec<u8>>::default();
    let mut write = |symbol: Symbol, lines: &mut Vec<u8>| {
        let quoted = || {
            serde_json::Value::from((symbol != BOUNDARY).then(|| model.symbols().name(symbol))).to_string().into_bytes()
        };
        lines.extend_from_slice(names.entry(symbol).or_insert_with(quoted));
    };
    for key in keys {
        Counts::of(model).under(key, &mut |context, next, count| {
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
