//! `wayahead feed` from Kafka topics as they really are, on a broker that each test scripts.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::fetch_response::{AbortedTransaction, FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable};
use kafka_protocol::records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType};
use parking_lot::Mutex;
use serde_json::json;

use crate::feeds::{await_said, start_feed, stored};
use crate::lab::{Lab, wait_until};

const PRODUCER: i64 = 7;
const OUT_OF_RANGE: i16 = 1;
const NO_LEADER: i16 = 5;
const WRONG_PASSWORD: i16 = 58;
const NEEDS_ZSTD: i16 = 76;

/// Each is in a segment of its own, so a fetch gives one.
#[derive(Clone)]
struct Batch {
    last: i64,
    bytes: Bytes,
}

fn fix_record(vehicle: &str, offset: i64) -> Record {
    let fix = json!({"vehicle": vehicle, "time": 1_700_000_000 + offset, "lat": 1.5, "lon": 2.5});
    Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: 0,
        producer_id: PRODUCER,
        producer_epoch: 0,
        timestamp_type: TimestampType::Creation,
        offset,
        sequence: offset as i32,
        timestamp: 0,
        key: None,
        value: Some(fix.to_string().into()),
        headers: Default::default(),
    }
}

fn batch(records: impl IntoIterator<Item = Record>, compression: Compression) -> Batch {
    let records = Vec::from_iter(records);
    let mut bytes = bytes::BytesMut::new();
    RecordBatchEncoder::encode(&mut bytes, &records, &RecordEncodeOptions { version: 2, compression }).unwrap();
    Batch { last: records[records.len() - 1].offset, bytes: bytes.freeze() }
}

fn plain(vehicle: &str, offsets: std::ops::Range<i64>) -> Batch {
    batch(offsets.map(|offset| fix_record(vehicle, offset)), Compression::None)
}

#[derive(Default)]
struct Script {
    /// None where a partition has no leader.
    partitions: Vec<Option<Vec<Batch>>>,
    aborted_from: Option<i64>,
    is_zstd: bool,
    password: Option<&'static str>,
    connections: usize,
}

impl Script {
    fn listing(&self, port: u16) -> MetadataResponse {
        let partition = |(number, batches): (i32, &Option<_>)| {
            let listed = MetadataResponsePartition::default().with_partition_index(number);
            if batches.is_some() { listed } else { listed.with_leader_id((-1).into()).with_error_code(NO_LEADER) }
        };
        let partitions = (0..).zip(&self.partitions).map(partition).collect();
        let topic =
            MetadataResponseTopic::default().with_name(Some(TopicName("fixes".into()))).with_partitions(partitions);
        let broker = MetadataResponseBroker::default().with_host("127.0.0.1".into()).with_port(port.into());
        MetadataResponse::default().with_brokers(vec![broker]).with_topics(vec![topic])
    }

    fn fetch(&self, partition: i32, offset: i64, version: i16) -> PartitionData {
        let data = PartitionData::default().with_partition_index(partition);
        let batches = self.partitions[partition as usize].as_ref().unwrap();
        if self.is_zstd && version < 10 {
            return data.with_error_code(NEEDS_ZSTD);
        }
        if offset > batches[batches.len() - 1].last + 1 {
            return data.with_error_code(OUT_OF_RANGE);
        }
        let found = batches.iter().find(|batch| batch.last >= offset);
        let abort = |first| AbortedTransaction::default().with_producer_id(PRODUCER.into()).with_first_offset(first);
        // The aborted transaction and its marker take three offsets.
        let aborted = self.aborted_from.filter(|first| offset < first + 3).map(abort);
        data.with_records(found.map(|batch| batch.bytes.clone()))
            .with_aborted_transactions(Some(Vec::from_iter(aborted)))
    }

    fn answer(&self, key: ApiKey, version: i16, mut request: Bytes, port: u16, out: &mut Vec<u8>) {
        let encoded = match key {
            ApiKey::ApiVersions => {
                let listing = ApiVersion::default().with_api_key(ApiKey::Metadata as i16).with_max_version(12);
                ApiVersionsResponse::default().with_api_keys(vec![listing]).encode(out, version)
            }
            ApiKey::SaslHandshake => SaslHandshakeResponse::default().encode(out, version),
            ApiKey::SaslAuthenticate => {
                let given = SaslAuthenticateRequest::decode(&mut request, version).unwrap().auth_bytes;
                let is_right = given == format!("\0ann\0{}", self.password.unwrap());
                SaslAuthenticateResponse::default()
                    .with_error_code(if is_right { 0 } else { WRONG_PASSWORD })
                    .encode(out, version)
            }
            ApiKey::Metadata => self.listing(port).encode(out, version),
            ApiKey::ListOffsets => {
                let oldest = ListOffsetsPartitionResponse::default().with_offset(0);
                let topic = ListOffsetsTopicResponse::default().with_partitions(vec![oldest]);
                ListOffsetsResponse::default().with_topics(vec![topic]).encode(out, version)
            }
            _ => {
                let asked = FetchRequest::decode(&mut request, version).unwrap();
                assert_eq!(asked.isolation_level, 1);
                let wanted = asked.topics[0].partitions.iter();
                let partitions = wanted.map(|one| self.fetch(one.partition, one.fetch_offset, version)).collect();
                let topic = FetchableTopicResponse::default().with_partitions(partitions);
                FetchResponse::default().with_responses(vec![topic]).encode(out, version)
            }
        };
        encoded.unwrap();
    }
}

fn serve(mut stream: TcpStream, script: &Mutex<Script>) -> std::io::Result<()> {
    script.lock().connections += 1;
    loop {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let mut request = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut request)?;
        let mut request = Bytes::from(request);
        let header = kafka_protocol::protocol::decode_request_header_from_buffer(&mut request).unwrap();
        let key = ApiKey::try_from(header.request_api_key).unwrap();
        let mut answer = header.correlation_id.to_be_bytes().to_vec();
        script.lock().answer(key, header.request_api_version, request, stream.local_addr()?.port(), &mut answer);
        std::thread::sleep(std::time::Duration::from_millis(10));
        stream.write_all(&[&(answer.len() as u32).to_be_bytes(), &answer[..]].concat())?;
    }
}

/// Gives its address.
fn start_broker(script: Script) -> (String, Arc<Mutex<Script>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let script = Arc::new(Mutex::new(script));
    let served = script.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let script = served.clone();
            std::thread::spawn(move || serve(stream, &script));
        }
    });
    (address, script)
}

fn words(lab: &Lab, address: &str) -> String {
    lab.at(0, &format!("kafka://{address}/fixes --offsets offsets.json --strict"))
}

fn await_offsets(lab: &Lab, expected: &str) {
    let kept = || std::fs::read_to_string(lab.path("offsets.json")).unwrap_or_default();
    wait_until(&format!("the offsets are {expected}"), || kept() == expected);
}

#[test]
fn markers_aborted_messages_compaction_and_zstd_leave_just_the_committed_fixes() {
    let in_transaction = |vehicle, offset| Record { transactional: true, ..fix_record(vehicle, offset) };
    let marker = |offset, kind: u8| {
        let key = Some(vec![0, 0, 0, kind].into());
        batch([Record { control: true, key, ..in_transaction("", offset) }], Compression::None)
    };
    // It has lost its last messages, and keeps their offsets.
    let mut compacted = plain("kept", 7..9).bytes.to_vec();
    compacted[23..27].copy_from_slice(&5_i32.to_be_bytes());
    let checksum = crc32c::crc32c(&compacted[21..]);
    compacted[17..21].copy_from_slice(&checksum.to_be_bytes());
    let batches = vec![
        batch([0, 1].map(|offset| in_transaction("kept", offset)), Compression::None),
        marker(2, 1),
        batch([3, 4].map(|offset| in_transaction("aborted", offset)), Compression::None),
        marker(5, 0),
        batch([in_transaction("kept", 6)], Compression::Zstd),
        Batch { last: 12, bytes: compacted.into() },
        batch([Record { value: None, ..fix_record("", 13) }, fix_record("kept", 14)], Compression::Gzip),
    ];
    let lab = Lab::of(1, "");
    let script = Script { partitions: vec![Some(batches)], aborted_from: Some(3), is_zstd: true, ..Script::default() };
    let _feed = start_feed(&lab, &words(&lab, &start_broker(script).0));
    await_offsets(&lab, r#"{"0":15}"#);
    assert_eq!((stored(&lab, 0), lab.metric(0, "wayahead_vehicles")), (6, 1.0));
}

#[test]
fn a_partition_with_no_leader_holds_up_no_other_and_is_read_once_it_has_one() {
    let lab = Lab::of(1, "");
    let (address, script) =
        start_broker(Script { partitions: vec![None, Some(vec![plain("a", 0..3)])], ..Script::default() });
    let _feed = start_feed(&lab, &words(&lab, &address));
    await_offsets(&lab, r#"{"1":3}"#);
    script.lock().partitions[0] = Some(vec![plain("b", 0..2)]);
    await_offsets(&lab, r#"{"0":2,"1":3}"#);
    let said = lab.read("feed.log");
    assert_eq!(["waiting for partition 0", "is back"].map(|text| said.matches(text).count()), [1, 1], "{said}");
    assert_eq!(script.lock().connections, 2);
}

#[test]
fn a_wrong_password_ends_the_feed_and_the_right_one_reads() {
    let lab = Lab::of(1, "");
    let script =
        Script { partitions: vec![Some(vec![plain("a", 0..3)])], password: Some("right"), ..Script::default() };
    let (address, _) = start_broker(script);
    let said = lab.said(&format!("feed {}", words(&lab, &format!("ann:wrong@{address}"))), false);
    assert!(said.contains("refuses this user"), "{said}");
    let _feed = start_feed(&lab, &words(&lab, &format!("ann:right@{address}")));
    await_offsets(&lab, r#"{"0":3}"#);
}

#[test]
fn a_released_offsets_file_is_obeyed_and_a_topic_that_is_made_again_is_read_from_its_start() {
    let lab = Lab::of(1, "");
    lab.write("offsets.json", r#"{"0":4}"#);
    let (address, script) =
        start_broker(Script { partitions: vec![Some(vec![plain("a", 0..10)])], ..Script::default() });
    let feed = start_feed(&lab, &words(&lab, &address));
    wait_until("the mark is kept", || {
        std::fs::read_to_string(lab.path("offsets.json.marks")).is_ok_and(|text| text != "{}")
    });
    assert_eq!(stored(&lab, 0), 6);
    drop(feed);
    script.lock().partitions[0] = Some(vec![plain("b", 0..25)]);
    let _feed = start_feed(&lab, &words(&lab, &address));
    await_said(&lab, "other messages than before");
    await_offsets(&lab, r#"{"0":25}"#);
    assert_eq!(stored(&lab, 0), 6 + 25);
}
