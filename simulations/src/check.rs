//! What must hold once a cluster has healed. The expected counts are made by brute force.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use cluster::{Replica, View};
use protocol::{Kind, ModelKind, PartitionSet, Reply, Request, Row, Settings, decode};
use traces::{Activity, Fix, GivenTrip, TripRules, chunk};

use crate::lab::Lab;
use crate::scenario::CITY;

/// What the clients and the operator saw.
#[derive(Default)]
pub struct Record {
    pub tried: Vec<Row>,
    pub acknowledged: Vec<Row>,
    pub forgotten: Vec<(Arc<str>, i64)>,
    /// The machine at which the operator is waiting, which is left alone.
    pub operating: Option<usize>,
    pub resized: bool,
    pub leaving: BTreeSet<usize>,
    /// Machines that lost their disks.
    pub gone: BTreeSet<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Fix(Fix),
    Trip(GivenTrip),
}

type Items = BTreeSet<(Arc<str>, Item)>;
/// By context and next edge; an empty id is the boundary.
type Counts = BTreeMap<(Vec<String>, String), i64>;

fn items(rows: &[Row]) -> Result<Items> {
    let mut items = Items::new();
    for Row { key, value } in rows {
        let mut fixes = Vec::new();
        match key.kind {
            Kind::Fixes => ensure!(chunk::decode(value, &mut fixes).is_some(), "a row does not decode"),
            Kind::Trip => _ = items.insert((key.vehicle.clone(), Item::Trip(decode(value)?))),
            Kind::Batch => {}
        }
        items.extend(fixes.into_iter().map(|fix| (key.vehicle.clone(), Item::Fix(fix))));
    }
    Ok(items)
}

fn stored(replica: &Replica) -> Result<Vec<Row>> {
    let everything = Request::List { partitions: PartitionSet::matching(|_| true), batches_only: false };
    let Reply::Keys(keys) = replica.handle(everything)? else { unreachable!("a list is answered with keys") };
    let keys: Vec<_> = keys.into_iter().map(|(key, _)| key).collect();
    let Reply::Values(values) = replica.handle(Request::Fetch { keys: keys.clone() })? else {
        unreachable!("and a fetch with values")
    };
    Ok(keys.into_iter().zip(values).filter_map(|(key, value)| Some(Row { key, value: value?.into_vec() })).collect())
}

fn is_forgotten(view: &View, (vehicle, item): &(Arc<str>, Item)) -> bool {
    view.forgets(vehicle, if let Item::Fix(fix) = item { fix.time } else { 0 })
}

pub fn everything(lab: &Lab, record: &Record) -> Result<()> {
    let replicas = lab.replicas();
    let (view, acknowledged, mut all) = (replicas[0].view(), items(&record.acknowledged)?, Items::new());
    ensure!(record.forgotten.iter().all(|(vehicle, cutoff)| view.forgets(vehicle, *cutoff)), "a tombstone is lost");
    for replica in &replicas {
        let (here, share) = (items(&stored(replica)?)?, replica.view().share);
        let mut due = acknowledged.iter().filter(|item| share.owns(&item.0) && !is_forgotten(&view, item));
        ensure!(due.all(|item| here.contains(item)), "{} lacks acknowledged input", replica.id());
        ensure!(!here.iter().any(|item| is_forgotten(&view, item)), "{} keeps what was forgotten", replica.id());
        all.extend(here);
    }
    ensure!(all.is_subset(&items(&record.tried)?), "something is stored that nobody wrote");
    let expected = count(&all, view.settings);
    for replica in &replicas {
        let ((model, ready), mut counts) = (replica.model(), Counts::new());
        ensure!(ready == replica.view().share, "{} does not answer for its share", replica.id());
        let name = |symbol: &ppm::Symbol| model.symbols().name(*symbol).into_owned();
        for key in model.keys() {
            model.counts(key, &mut |context, next, count| {
                _ = counts.insert((context.iter().map(name).collect(), name(&next)), count)
            });
        }
        let owned = expected.iter().filter(|((context, _), _)| context.last().is_none_or(|edge| ready.owns(edge)));
        ensure!(owned.eq(&counts), "the counts differ on {}", replica.id());
    }
    Ok(())
}

fn count(items: &Items, settings: Settings) -> Counts {
    let (mut trips, mut fixes) = (Vec::new(), BTreeMap::<_, Vec<Fix>>::new());
    for (vehicle, item) in items {
        match item {
            Item::Fix(fix) => fixes.entry(vehicle).or_default().push(*fix),
            Item::Trip(trip) => trips.push(trip.edges.clone()),
        }
    }
    let drives = fixes.values().flat_map(|fixes| traces::split(fixes, &TripRules::default()));
    let pieces = drives
        .filter(|trip| trip.activity == Activity::Drive)
        .flat_map(|trip| matching::pieces(&CITY.roads, &trip.fixes));
    trips.extend(pieces.map(|piece| piece.edges().map(|edge| CITY.roads.id(edge)).collect()));
    let mut counts = Counts::new();
    let mut add = |context: &[String], next: &String| *counts.entry((context.to_vec(), next.clone())).or_default() += 1;
    for trip in trips {
        if settings.model == ModelKind::Paper {
            trip.windows(settings.order + 1)
                .for_each(|window| (0..window.len()).for_each(|at| add(&window[..at], &window[at])));
        } else {
            let padded = [vec![String::new()], trip, vec![String::new()]].concat();
            (1..padded.len()).for_each(|at| {
                (0..=settings.order.min(at)).for_each(|order| add(&padded[at - order..at], &padded[at]))
            });
        }
    }
    counts
}
