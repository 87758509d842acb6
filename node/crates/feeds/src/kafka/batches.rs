//! The committed messages in what one fetch gives of one partition.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use bytes::Bytes;
use kafka_protocol::messages::fetch_response::AbortedTransaction;
use kafka_protocol::records::{Record, RecordBatchDecoder};

use super::connection::Lasting;

/// A batch begins with its first offset in eight bytes, and the length of its rest in four.
const LENGTH_AT: usize = 8;
const REST_AT: usize = 12;
/// Its last offset less its first, in four bytes. Compaction keeps this, even where it removes the last messages.
const LAST_DELTA_AT: usize = 23;

pub struct Committed {
    pub records: Vec<Record>,
    /// The offset after the last whole batch; none with no such batch.
    pub next: Option<i64>,
}

fn field<const BYTES: usize>(batch: &[u8], at: usize) -> Option<[u8; BYTES]> {
    batch.get(at..)?.first_chunk().copied()
}

/// With its last offset. A broker may cut the last batch of an answer short.
fn next_batch(bytes: &mut Bytes) -> Option<(Bytes, i64)> {
    let first = i64::from_be_bytes(field(bytes, 0)?);
    let length = REST_AT + u32::from_be_bytes(field(bytes, LENGTH_AT)?) as usize;
    let delta = i32::from_be_bytes(field(bytes, LAST_DELTA_AT)?);
    (length <= bytes.len()).then(|| (bytes.split_to(length), first.saturating_add(delta.into())))
}

/// A producer's messages are aborted from the start of such a transaction to its marker.
pub fn committed(mut bytes: Bytes, mut aborted: Vec<AbortedTransaction>) -> Result<Committed> {
    let mut committed = Committed { records: Vec::new(), next: None };
    let mut aborting = BTreeSet::new();
    while let Some((mut batch, last)) = next_batch(&mut bytes) {
        let records = match RecordBatchDecoder::decode(&mut batch) {
            Ok(set) => set.records,
            Err(cause) => bail!(Lasting(format!("the messages up to offset {last} cannot be read: {cause:#}"))),
        };
        aborting.extend(aborted.extract_if(.., |one| one.first_offset <= last).map(|one| one.producer_id.0));
        for record in records {
            if record.control {
                aborting.remove(&record.producer_id);
            } else if !(record.transactional && aborting.contains(&record.producer_id)) {
                committed.records.push(record);
            }
        }
        committed.next = Some(last.saturating_add(1));
    }
    Ok(committed)
}
