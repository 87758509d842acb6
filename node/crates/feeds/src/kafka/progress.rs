//! How far each partition has been put in the queue.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use kafka_protocol::records::Record;
use parking_lot::Mutex;
use protocol::digest;

use super::batches::Committed;
use super::offsets::{Mark, Offsets};
use crate::queue::Intake;

#[derive(Clone, Copy)]
struct Place {
    next: i64,
    mark: Option<Mark>,
    /// Whether the mark is still to be compared with what the broker has there.
    is_in_doubt: bool,
}

pub struct Progress {
    topic: String,
    intake: Intake,
    places: BTreeMap<i32, Place>,
    offsets: Arc<Mutex<Offsets>>,
}

fn mark_of(record: &Record) -> Mark {
    let value = digest(record.value.as_deref().unwrap_or_default());
    Mark { offset: record.offset, digest: value.then(record.timestamp as u64).0 }
}

impl Progress {
    pub fn new(topic: &str, intake: Intake, offsets: Offsets) -> Self {
        let place = |(&partition, &next): (&i32, &i64)| {
            let mark = offsets.marks.get(&partition).copied().filter(|mark| mark.offset < next);
            (partition, Place { next, mark, is_in_doubt: true })
        };
        let places = offsets.stored.iter().map(place).collect();
        Self { topic: topic.into(), intake, places, offsets: Arc::new(offsets.into()) }
    }

    /// None where the partition is to be read from its oldest message.
    pub fn wanted(&self, partition: i32) -> Option<i64> {
        let place = self.places.get(&partition)?;
        Some(place.mark.filter(|_| place.is_in_doubt).map_or(place.next, |mark| mark.offset))
    }

    pub fn begin_at(&mut self, partition: i32, next: i64) {
        self.places.insert(partition, Place { next, mark: None, is_in_doubt: false });
    }

    /// After any break in the reading, the topic may be another.
    pub fn doubt(&mut self, partition: i32) {
        self.places.entry(partition).and_modify(|place| place.is_in_doubt = true);
    }

    /// The broker does not have the offset that is wanted.
    pub fn note_out_of_range(&mut self, partition: i32) {
        let Some(place) = self.places.remove(&partition) else { return };
        if place.is_in_doubt && place.mark.is_some() {
            self.begin_at(partition, place.next);
        } else {
            let next = place.next;
            eprintln!(
                "warning: the broker has no offset {next} in partition {partition}, so it is read from its oldest"
            );
        }
    }

    /// Queues what a fetch from an offset gave, unless the partition has moved on meanwhile. Says whether it moved.
    pub fn take(&mut self, partition: i32, from: i64, fetched: Committed) -> Result<bool> {
        let is_wanted = self.wanted(partition) == Some(from);
        let Some(place) = self.places.get_mut(&partition).filter(|_| is_wanted) else { return Ok(false) };
        let belies = |mark: Mark| fetched.records.iter().any(|one| one.offset == mark.offset && mark_of(one) != mark);
        if std::mem::take(&mut place.is_in_doubt) && place.mark.is_some_and(belies) {
            eprintln!("warning: partition {partition} has other messages than before, so it is read from its oldest");
            self.places.remove(&partition);
            return Ok(false);
        }
        let Some(next) = fetched.next.filter(|&next| next > place.next) else { return Ok(false) };
        for Record { offset, value, .. } in fetched.records.iter().filter(|record| record.offset >= place.next) {
            // One with no value only deletes its key from a compacted topic.
            if let Some(value) = value {
                self.intake.take(value, &self.topic, || format!("partition {partition}, offset {offset}"))?;
            }
        }
        place.next = next;
        place.mark = fetched.records.last().map(mark_of).or(place.mark);
        let (offsets, mark) = (self.offsets.clone(), place.mark);
        self.intake.once_durable(move || {
            offsets.lock().advance(partition, next, mark);
            Ok(())
        })?;
        Ok(true)
    }

    /// Once all that is queued is durable.
    pub fn save(&self) -> Result<()> {
        let offsets = self.offsets.clone();
        self.intake.once_durable(move || offsets.lock().save())
    }
}
