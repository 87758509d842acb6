//! Every partition of a Kafka topic, as far as it is committed. The feed joins no consumer group, and keeps its own offsets.
//!
//! This thread lists which broker leads each partition, and gives each such broker a [`Fetcher`].

mod batches;
mod connection;
mod fetcher;
mod offsets;
mod progress;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use parking_lot::Mutex;

use self::connection::{Connection, Lasting, check};
use self::fetcher::Fetcher;
use self::offsets::Offsets;
use self::progress::Progress;
use crate::broker::Broker;
use crate::outage::Outage;
use crate::queue::Intake;

/// The leaders are listed so often, which also finds new partitions; and so often while any partition is not read.
const LISTING_PERIOD: Duration = Duration::from_secs(30);
const TROUBLED_PERIOD: Duration = Duration::from_secs(1);

/// The first version of a listing that can name a topic without creating it.
const NAMING_VERSION: i16 = 4;

/// A host and a port.
type Address = (String, u16);

/// What the threads share.
struct Consumer {
    broker: Broker,
    progress: Mutex<Progress>,
    /// Of the partitions that can be read.
    leaders: Mutex<BTreeMap<i32, Address>>,
    /// Those that were said to be waited for.
    awaited: Mutex<BTreeSet<i32>>,
    is_troubled: AtomicBool,
}

impl Consumer {
    fn topic(&self) -> TopicName {
        TopicName(self.broker.topic.clone().into())
    }

    fn led_by(&self, address: &Address) -> Vec<i32> {
        self.leaders.lock().iter().filter(|(_, leader)| *leader == address).map(|(&partition, _)| partition).collect()
    }

    fn note_trouble(&self, partition: i32) {
        self.progress.lock().doubt(partition);
        self.is_troubled.store(true, Ordering::Relaxed);
    }

    /// Until the leaders are listed again.
    fn set_aside(&self, partition: i32, cause: &str) {
        self.leaders.lock().remove(&partition);
        self.note_trouble(partition);
        if self.awaited.lock().insert(partition) {
            eprintln!("waiting for partition {partition}: {cause}; the others go on");
        }
    }

    fn note_read(&self, partition: i32) {
        if self.awaited.lock().remove(&partition) {
            eprintln!("partition {partition} is back");
        }
    }

    /// Takes up a listing, and says how many partitions the topic has.
    fn follow(&self, listing: &MetadataResponse) -> Result<usize> {
        let missing = || format!("it has no topic {:?} that this user may see", self.broker.topic);
        let topic = listing.topics.iter().find(|topic| topic.name == Some(self.topic())).with_context(missing)?;
        check(topic.error_code).with_context(missing)?;
        ensure!(!topic.partitions.is_empty(), "the topic has no partitions");
        let mut leaders = BTreeMap::new();
        for partition in &topic.partitions {
            match listing.brokers.iter().find(|broker| broker.node_id == partition.leader_id) {
                Some(leader) => {
                    _ = leaders.insert(partition.partition_index, (leader.host.to_string(), leader.port as u16))
                }
                None => self.set_aside(partition.partition_index, "it has no leader"),
            }
        }
        *self.leaders.lock() = leaders;
        Ok(topic.partitions.len())
    }
}

/// Asks any broker who leads what.
struct Lister {
    consumer: Arc<Consumer>,
    connection: Option<Connection>,
}

impl Lister {
    fn connect(&self) -> Result<Connection> {
        let broker = &self.consumer.broker;
        let leaders: BTreeSet<Address> = self.consumer.leaders.lock().values().cloned().collect();
        let mut outcome = Connection::open(broker, &broker.hosts[0].0, broker.hosts[0].1);
        for (host, port) in
            broker.hosts[1..].iter().chain(leaders.iter().filter(|leader| !broker.hosts.contains(leader)))
        {
            if outcome.as_ref().is_err_and(|cause| !cause.is::<Lasting>()) {
                outcome = Connection::open(broker, host, *port);
            }
        }
        outcome
    }

    fn list(&mut self) -> Result<usize> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        let topic = MetadataRequestTopic::default().with_name(Some(self.consumer.topic()));
        let request = MetadataRequest::default().with_topics(Some(vec![topic])).with_allow_auto_topic_creation(false);
        let listing = match connection.highest_version::<MetadataRequest>()? {
            NAMING_VERSION.. => connection.call(&request, NAMING_VERSION)?,
            // Naming a topic would create it.
            older => connection.call(&MetadataRequest::default().with_topics(None), older)?,
        };
        self.connection = Some(connection);
        self.consumer.follow(&listing)
    }
}

pub fn read(broker: Broker, intake: Intake) -> Result<()> {
    let offsets = Offsets::load(&broker)?;
    eprintln!("offsets are kept in {}", offsets.path.display());
    let mut outage = Outage::of(broker.name());
    let consumer = Arc::new(Consumer {
        progress: Progress::new(&broker.topic, intake, offsets).into(),
        broker,
        leaders: Mutex::default(),
        awaited: Mutex::default(),
        is_troubled: AtomicBool::new(false),
    });
    let mut lister = Lister { consumer: consumer.clone(), connection: None };
    let (failed, failures) = mpsc::channel();
    let mut fetched_from = BTreeSet::new();
    let mut partitions = 0;
    loop {
        match lister.list() {
            Ok(listed) if std::mem::replace(&mut partitions, listed) != listed => {
                outage.end();
                eprintln!("reading {listed} partitions of {} from {}", consumer.broker.topic, consumer.broker.name());
            }
            Ok(_) => outage.end(),
            Err(cause) if cause.is::<Lasting>() => return Err(cause),
            Err(cause) => {
                consumer.is_troubled.store(true, Ordering::Relaxed);
                outage.wait(&cause);
            }
        }
        for address in consumer.leaders.lock().values().filter(|&address| fetched_from.insert(address.clone())) {
            let (fetcher, failed) = (Fetcher::new(consumer.clone(), address.clone()), failed.clone());
            std::thread::spawn(move || failed.send(fetcher.run()));
        }
        let listed_at = Instant::now();
        loop {
            if let Ok(failure) = failures.recv_timeout(TROUBLED_PERIOD) {
                return Err(failure);
            }
            if consumer.is_troubled.swap(false, Ordering::Relaxed) || listed_at.elapsed() > LISTING_PERIOD {
                break;
            }
        }
    }
}
