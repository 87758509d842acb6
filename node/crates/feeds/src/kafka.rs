//! Every partition of a Kafka topic. The feed joins no consumer group, and keeps its own offsets.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use rskafka::client::error::{Error, ProtocolError};
use rskafka::client::partition::{OffsetAt, PartitionClient, UnknownTopicHandling};
use rskafka::client::{Client, ClientBuilder, Credentials, SaslConfig};
use rskafka::record::RecordAndOffset;
use rskafka::{BackoffConfig, ConnectionError};
use tokio::time::{Instant, timeout};

use crate::broker::{Broker, Sasl};
use crate::offsets::{Offsets, Positions};
use crate::outage::Outage;
use crate::queue::Intake;

const FETCH_BYTES: i32 = 1 << 20;
/// How long the broker may hold a fetch while it has nothing new.
const FETCH_WAIT_MILLISECONDS: i32 = 250;
/// The client tries a failed request again for so long. A broker that is silent for the other time is taken to hang.
const RETRYING: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(30);
/// This often it looks for partitions that were added.
const LISTING_PERIOD: Duration = Duration::from_secs(30);

/// Why a connection ended.
enum Stop {
    Outage(anyhow::Error),
    Failure(anyhow::Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let is_lasting = matches!(
            error,
            Error::Connection(ConnectionError::SaslFailed(_))
                | Error::ServerError { protocol_error: ProtocolError::TopicAuthorizationFailed, .. }
        );
        let cause = anyhow!("{error}");
        if is_lasting { Self::Failure(cause.context("the broker refuses this user")) } else { Self::Outage(cause) }
    }
}

struct Consumer<'a> {
    broker: &'a Broker,
    intake: Intake,
    outage: Outage,
    offsets: Arc<Mutex<Offsets>>,
    /// How far each partition has been put in the queue.
    queued: Positions,
}

pub fn read(broker: &Broker, intake: Intake) -> Result<()> {
    let offsets = Offsets::load(broker)?;
    eprintln!("offsets are kept in {}", offsets.path.display());
    let queued = offsets.stored.clone();
    let outage = Outage::of(broker.name());
    let mut consumer = Consumer { broker, intake, outage, offsets: Arc::new(Mutex::new(offsets)), queued };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    loop {
        match runtime.block_on(consumer.read_one_connection()) {
            Ok(()) => {}
            Err(Stop::Outage(cause)) => consumer.outage.wait(&cause),
            Err(Stop::Failure(cause)) => bail!(cause),
        }
    }
}

async fn in_time<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Stop> {
    Ok(timeout(SILENCE, request).await.context("it does not answer").map_err(Stop::Outage)??)
}

async fn connect(broker: &Broker) -> Result<Client, Stop> {
    let backoff = BackoffConfig { deadline: Some(RETRYING), ..BackoffConfig::default() };
    let client_id = broker.login.client_id.as_deref().unwrap_or("wayahead");
    let mut builder = ClientBuilder::new(broker.addresses()).client_id(client_id).backoff_config(backoff);
    if let Some(tls) = &broker.tls {
        builder = builder.tls_config(tls.clone());
    }
    if let Some((user, password)) = broker.credentials() {
        let credentials = Credentials::new(user, password);
        builder = builder.sasl_config(match broker.login.sasl {
            Sasl::Plain => SaslConfig::Plain(credentials),
            Sasl::ScramSha256 => SaslConfig::ScramSha256(credentials),
            Sasl::ScramSha512 => SaslConfig::ScramSha512(credentials),
        });
    }
    in_time(builder.build()).await
}

async fn partitions(client: &Client, topic: &str) -> Result<Vec<i32>, Stop> {
    let found = in_time(client.list_topics()).await?.into_iter().find(|listed| listed.name == topic);
    let found = found.ok_or_else(|| Stop::Outage(anyhow!("it has no topic {topic:?} that this user may see")))?;
    Ok(found.partitions.into_iter().collect())
}

struct Fetched<'a> {
    partition: &'a PartitionClient,
    /// The offset that was asked for.
    from: i64,
    records: Vec<RecordAndOffset>,
}

/// With no offset, or one that the broker does not have, from the oldest message that it has.
async fn fetch(partition: &PartitionClient, offset: Option<i64>) -> Result<Fetched<'_>, Stop> {
    let fetch_from = async |from| {
        let (records, _) = partition.fetch_records(from, 1..FETCH_BYTES, FETCH_WAIT_MILLISECONDS).await?;
        Ok(Fetched { partition, from, records })
    };
    let request = async {
        if let Some(offset) = offset {
            match fetch_from(offset).await {
                Err(Error::ServerError { protocol_error: ProtocolError::OffsetOutOfRange, .. }) => {}
                fetched => return fetched,
            }
        }
        fetch_from(partition.get_offset(OffsetAt::Earliest).await?).await
    };
    let fetched = in_time(request).await?;
    if fetched.records.is_empty() {
        // A broker answers at once where all that is left is a transaction's marker.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(fetched)
}

impl Consumer<'_> {
    /// Ends well where the topic has gained partitions.
    async fn read_one_connection(&mut self) -> Result<(), Stop> {
        let topic = &self.broker.topic;
        let client = connect(self.broker).await?;
        let numbers = partitions(&client, topic).await?;
        let mut clients = Vec::new();
        for &number in &numbers {
            clients.push(in_time(client.partition_client(topic, number, UnknownTopicHandling::Error)).await?);
        }
        self.outage.end();
        eprintln!("reading {} partitions of {topic} from {}", numbers.len(), self.broker.name());
        let mut fetches: FuturesUnordered<_> = clients.iter().map(|one| fetch(one, self.next_offset(one))).collect();
        let mut listed_at = Instant::now();
        while let Some(fetched) = fetches.next().await {
            let Fetched { partition, from, records } = fetched?;
            self.take(partition.partition(), from, &records).map_err(Stop::Failure)?;
            fetches.push(fetch(partition, self.next_offset(partition)));
            if listed_at.elapsed() > LISTING_PERIOD {
                listed_at = Instant::now();
                if partitions(&client, topic).await? != numbers {
                    return Ok(());
                }
            }
        }
        Err(Stop::Outage(anyhow!("the topic has no partitions")))
    }

    fn next_offset(&self, partition: &PartitionClient) -> Option<i64> {
        self.queued.get(&partition.partition()).copied()
    }

    fn take(&mut self, partition: i32, from: i64, records: &[RecordAndOffset]) -> Result<()> {
        let next = records.last().map_or(from, |last| last.offset + 1);
        if let Some(expected) = self.queued.insert(partition, next).filter(|&expected| expected != from) {
            eprintln!(
                "warning: the broker has no offset {expected} in partition {partition}, so it is read from {from}"
            );
        }
        if records.is_empty() {
            return Ok(());
        }
        for RecordAndOffset { record, offset } in records {
            let place = || format!("partition {partition}, offset {offset}");
            self.intake.take(record.value.as_deref().unwrap_or_default(), &self.broker.topic, place)?;
        }
        let offsets = self.offsets.clone();
        self.intake.once_durable(move || offsets.lock().advance(partition, next))
    }
}
