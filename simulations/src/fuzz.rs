//! Damaged messages are refused or served, and never make an owner panic.

use city::{FIRST_MORNING, Habits};
use cluster::{Options, admin, call, fix_rows, trip_row};
use protocol::{
    ClusterTable, Erasure, Greeting, Origin, PartitionSet, Request, Row, Scope, Settlement, Stage, SummaryWish, Time,
    encode,
};
use serde_bytes::ByteBuf;
use traces::GivenTrip;

use crate::lab::{LONGEST_TICK, Lab};
use crate::oracle::{CITY, STREETS};

/// One of each, for a node that has a drive and a given trip.
fn requests(lab: &std::sync::Arc<Lab>) -> Vec<Request> {
    let replica = lab.replica(lab.add(Options::default())).unwrap();
    let fixes = CITY.driver(0, Habits::Taxi, 0, 15_000).next().unwrap().fixes;
    let trip = trip_row(&GivenTrip { id: "1".into(), edges: vec!["a".into(), "b".into()], ..GivenTrip::default() });
    cluster::write(&replica, &fix_rows(&"cab".into(), &fixes).chain([trip]).collect::<Vec<_>>(), Origin::File).unwrap();
    let id = admin::load_roads(&replica, &STREETS, false).unwrap();
    let keys: Vec<_> = replica.catalog().keys().cloned().collect();
    let values: Vec<Option<ByteBuf>> = call(&replica, replica.id(), Request::Fetch { keys: keys.clone() }).unwrap();
    let rows = keys.iter().zip(values).map(|(key, value)| Row { key: key.clone(), value: value.unwrap().into_vec() });
    let rows: Vec<Row> = rows.collect();
    let stranger =
        Greeting { from: "1-x".into(), table: ClusterTable::default(), wanted: Default::default(), joins: true };
    let greeting: Greeting = call(&replica, replica.id(), Request::Meet(stranger)).unwrap();
    let ring = replica.view().ring.id();
    let partitions = PartitionSet::ALL;
    let known_damage = PartitionSet::NONE;
    let layout = replica.model().0.layout;
    let sample = zstd::bulk::compress(&encode(&replica.model().0.model.sample()), 1).unwrap().into();
    vec![
        Request::Put { ring, rows: rows.clone(), origin: Origin::Live },
        Request::Count { rows },
        Request::ListVehicles { ring, partitions, scope: Scope::Rows, known_damage },
        Request::ListRows { ring, vehicles: vec!["cab".into()], scope: Scope::Trips, known_damage },
        Request::Fetch { keys },
        Request::Evidence { sample, partitions },
        Request::Match {
            map_and_rules: replica.maps().map_and_rules(),
            drives: vec![traces::chunk::encode(&fixes).into()],
        },
        Request::File { id, piece: 0 },
        Request::Finish(Stage::Count(Settlement::default().next())),
        Request::Account { vehicles: vec!["cab".into()] },
        Request::Measure {
            erasure: Erasure { before: Time(60_000), ..Erasure::default() },
            partitions,
            vehicles: None,
        },
        Request::Summaries(SummaryWish { layout, partitions, batches: vec![7; 16].into(), least_trips: 0 }),
        Request::Meet(greeting),
    ]
}

#[test]
fn damaged_requests_never_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut served = 0;
    for round in 0..40 {
        let lab = Lab::new(round, Time(FIRST_MORNING), Box::new(|_| {}));
        for request in requests(&lab) {
            for mut bytes in vec![request.to_bytes(); 100] {
                for _ in 0..rng.usize(1..3) {
                    let at = rng.usize(..bytes.len());
                    bytes[at] = [0, 0xdd, 0xdf, 0xc6, 0xff, bytes[at] ^ 1, rng.u8(..)][rng.usize(..7)];
                }
                let reply = Request::from_bytes(&bytes).ok().and_then(|request| lab.deliver(0, request));
                served += usize::from(reply.is_some_and(|reply| reply.is_ok()));
            }
            lab.round(LONGEST_TICK);
        }
    }
    assert!((1000..47_000).contains(&served), "{served}");
}
