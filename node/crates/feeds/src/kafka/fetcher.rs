//! Reads the partitions that one broker leads. Each broker has a thread, so one that hangs holds up no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{BrokerId, FetchRequest, ListOffsetsRequest};

use super::batches::committed;
use super::connection::{Connection, Lasting, check};
use super::{Address, Consumer};
use crate::outage::Outage;

const PARTITION_BYTES: i32 = 1 << 20;
const FETCH_BYTES: i32 = 4 << 20;
/// How long the broker may hold a fetch while it has nothing new.
const FETCH_WAIT_MILLISECONDS: i32 = 250;
const IDLE: Duration = Duration::from_millis(200);
/// A broker gives a zstd topic only to the later version, which it has from 2.1 on.
const USUAL_VERSION: i16 = 4;
const ZSTD_VERSION: i16 = 10;
const CLIENT: BrokerId = BrokerId(-1);
const READ_COMMITTED: i8 = 1;
const OLDEST: i64 = -2;

pub struct Fetcher {
    consumer: Arc<Consumer>,
    address: Address,
    connection: Option<Connection>,
    version: i16,
    rounds: usize,
}

impl Fetcher {
    pub fn new(consumer: Arc<Consumer>, address: Address) -> Self {
        Self { consumer, address, connection: None, version: USUAL_VERSION, rounds: 0 }
    }

    /// Gives the failure that ends the feed.
    pub fn run(mut self) -> anyhow::Error {
        let mut outage = Outage::of(format!("the broker at {}:{}", self.address.0, self.address.1));
        loop {
            let partitions = self.consumer.led_by(&self.address);
            if partitions.is_empty() {
                self.connection = None;
                std::thread::sleep(IDLE);
                continue;
            }
            match self.fetch(partitions.clone()) {
                Ok(()) => outage.end(),
                Err(cause) if cause.is::<Lasting>() => return cause,
                Err(cause) => {
                    partitions.into_iter().for_each(|partition| self.consumer.note_trouble(partition));
                    outage.wait(&cause);
                }
            }
        }
    }

    fn oldest(&self, connection: &mut Connection, partition: i32) -> Result<Result<i64>> {
        let asked = ListOffsetsPartition::default().with_partition_index(partition).with_timestamp(OLDEST);
        let topic = ListOffsetsTopic::default().with_name(self.consumer.topic()).with_partitions(vec![asked]);
        let answer =
            connection.call(&ListOffsetsRequest::default().with_replica_id(CLIENT).with_topics(vec![topic]), 2)?;
        let found = answer.topics.iter().flat_map(|topic| &topic.partitions).next().context("it lists no offset")?;
        Ok(check(found.error_code).map(|()| found.offset))
    }

    fn request(&self, wanted: &[(i32, i64)]) -> FetchRequest {
        let partition = |&(number, offset): &(i32, i64)| {
            FetchPartition::default()
                .with_partition(number)
                .with_fetch_offset(offset)
                .with_partition_max_bytes(PARTITION_BYTES)
        };
        let topic = FetchTopic::default().with_topic(self.consumer.topic());
        FetchRequest::default()
            .with_replica_id(CLIENT)
            .with_max_wait_ms(FETCH_WAIT_MILLISECONDS)
            .with_min_bytes(1)
            .with_max_bytes(FETCH_BYTES)
            .with_isolation_level(READ_COMMITTED)
            .with_topics(vec![topic.with_partitions(wanted.iter().map(partition).collect())])
    }

    /// One round. A partition that fails is set aside until the leaders are listed again; it fails only if all do.
    fn fetch(&mut self, mut partitions: Vec<i32>) -> Result<()> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::open(&self.consumer.broker, &self.address.0, self.address.1)?,
        };
        // A broker fills its answer from the first partition on, so each takes its turn there.
        self.rounds += 1;
        let first = self.rounds % partitions.len();
        partitions.rotate_left(first);
        let mut failures = BTreeMap::new();
        let mut wanted = Vec::new();
        for &partition in &partitions {
            let known = self.consumer.progress.lock().wanted(partition);
            match known.map_or_else(|| self.oldest(&mut connection, partition), |offset| Ok(Ok(offset)))? {
                Ok(offset) => {
                    if known.is_none() {
                        self.consumer.progress.lock().begin_at(partition, offset);
                    }
                    wanted.push((partition, offset));
                }
                Err(cause) => _ = failures.insert(partition, cause),
            }
        }
        let answer = connection.call(&self.request(&wanted), self.version)?;
        self.connection = Some(connection);
        check(answer.error_code)?;
        let mut has_moved = false;
        for data in answer.responses.into_iter().flat_map(|topic| topic.partitions) {
            let Some(&(partition, from)) = wanted.iter().find(|(number, _)| *number == data.partition_index) else {
                continue;
            };
            match self.take(from, data) {
                Ok(moved) => has_moved |= moved,
                Err(cause) => _ = failures.insert(partition, cause),
            }
        }
        if has_moved {
            self.consumer.progress.lock().save().map_err(ends_feed)?;
        }
        let have_all_failed = failures.len() == partitions.len();
        for (partition, cause) in failures {
            if have_all_failed || cause.is::<Lasting>() {
                return Err(cause);
            }
            self.consumer.set_aside(partition, &cause.to_string());
        }
        Ok(())
    }

    /// Says whether the partition has moved on.
    fn take(&mut self, from: i64, data: PartitionData) -> Result<bool> {
        let partition = data.partition_index;
        match ResponseError::try_from_code(data.error_code) {
            Some(ResponseError::OffsetOutOfRange) => self.consumer.progress.lock().note_out_of_range(partition),
            Some(ResponseError::UnsupportedCompressionType) if self.version < ZSTD_VERSION => {
                self.version = ZSTD_VERSION
            }
            _ => {
                check(data.error_code)?;
                let fetched =
                    committed(data.records.unwrap_or_default(), data.aborted_transactions.unwrap_or_default())?;
                self.consumer.note_read(partition);
                return self.consumer.progress.lock().take(partition, from, fetched).map_err(ends_feed);
            }
        }
        Ok(false)
    }
}

fn ends_feed(cause: anyhow::Error) -> anyhow::Error {
    Lasting(format!("{cause:#}")).into()
}
