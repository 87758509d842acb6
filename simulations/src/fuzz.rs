//! Damaged messages are refused or served, and never make a replica panic.

use city::{FIRST_MORNING, Habits};
use cluster::{Options, fix_rows, trip_row};
use protocol::{Partition, Reply, Request, Row, Stage, decode, encode};
use traces::GivenTrip;

use crate::lab::Lab;
use crate::scenario::{CITY, STREETS};

#[test]
fn damaged_requests_never_panic() {
    let (mut rng, mut served) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..40 {
        let lab = Lab::new(round, FIRST_MORNING, Box::new(|_| {}));
        let replica = lab.replica(lab.add(Options::default())).unwrap();
        let fixes = CITY.driver(0, Habits::Taxi, 0, 15_000).next().unwrap().fixes;
        let trip = trip_row(&GivenTrip { id: "1".into(), edges: vec!["a".into(), "b".into()], ..GivenTrip::default() });
        replica.write(&fix_rows(&"cab".into(), &fixes).chain([trip]).collect::<Vec<_>>(), false).unwrap();
        let id = replica.load_roads(&STREETS, false).unwrap();
        let (partitions, view) = (Partition::all().collect(), replica.view());
        let Ok(Reply::Keys(keys)) = replica.handle(Request::List { partitions, batches_only: false }) else {
            panic!("no keys")
        };
        let keys: Vec<_> = keys.into_iter().map(|(key, _)| key).collect();
        let Ok(Reply::Values(values)) = replica.handle(Request::Fetch { keys: keys.clone() }) else {
            panic!("no values")
        };
        let Ok(Reply::Bytes(sample)) = replica.handle(Request::Sample { partitions }) else { panic!("no sample") };
        let Ok(Reply::Table(table)) =
            replica.handle(Request::Meet { table: Default::default(), wanted: Default::default() })
        else {
            panic!("no table")
        };
        let row = |(key, value): (&protocol::RowKey, Option<_>)| Row {
            key: key.clone(),
            value: value.map(serde_bytes::ByteBuf::into_vec).unwrap(),
        };
        let requests = [
            Request::Put { ring: view.ring.id(), rows: keys.iter().zip(values).map(row).collect(), live: false },
            Request::Shuffle { keys: keys.clone(), partitions, settings: view.settings },
            Request::Fetch { keys },
            Request::Evidence { sample, partitions },
            Request::File { id, piece: 0 },
            Request::Hurry { stage: Stage::Fit, pass: Some(1) },
            Request::Account { vehicles: vec!["cab".into()] },
            Request::Meet { table, wanted: Default::default() },
        ];
        for mut bytes in requests.iter().flat_map(|request| vec![encode(request); 100]) {
            for _ in 0..rng.usize(1..3) {
                let at = rng.usize(..bytes.len());
                bytes[at] = [0, 0xdd, 0xdf, 0xc6, 0xff, bytes[at] ^ 1, rng.u8(..)][rng.usize(..7)];
            }
            served += usize::from(decode(&bytes).is_ok_and(|request| replica.handle(request).is_ok()));
        }
        Stage::ALL.into_iter().for_each(|stage| lab.run(0, stage));
    }
    assert!((1000..31_000).contains(&served), "{served}");
}
