//! What must hold while faults last, and once a cluster has healed.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cluster::{Replica, View};
use ppm::{BOUNDARY, Counts};
use protocol::{Request, Row, Time, VehicleId};
use serde_bytes::ByteBuf;

use crate::events::{self, Follower};
use crate::lab::Lab;
use crate::oracle::{Item, Items, Oracle, items};

/// A given trip with an edge of its own, that a client was told is in the model.
pub struct Marker {
    pub edge: String,
    /// The machines, each in one of its lives, that ran but were taken for down by the node that the client asked.
    /// They may answer from an older model until the split is detected.
    pub excused: BTreeSet<(usize, u64)>,
}

impl Marker {
    pub fn settled_at(lab: &Lab, replica: &Replica, edge: String) -> Self {
        let presence = replica.presence();
        let view = replica.view();
        let mut excused = BTreeSet::new();
        for (number, machine) in lab.state.lock().machines.iter().enumerate() {
            let is_asked =
                presence.up.contains(&machine.options.id) && view.present().any(|id| *id == machine.options.id);
            if !is_asked && machine.process.is_some() && !machine.is_paused {
                excused.insert((number, machine.life));
            }
        }
        Self { edge, excused }
    }
}

/// What the clients and the operator saw.
#[derive(Default)]
pub struct Record {
    pub tried: Vec<Row>,
    pub acknowledged: Vec<Row>,
    /// Those that came live, to a node that knew of the zones.
    pub acknowledged_live: Vec<Row>,
    pub follower: Follower,
    /// Whether some clock was days behind.
    pub had_slow_clock: bool,
    pub markers: Vec<Marker>,
    /// Each with the first instant that is kept.
    pub forgotten: Vec<(VehicleId, Time)>,
}

/// Any node that answers has every settled write, once.
pub fn settled_writes(lab: &Lab, record: &Record) -> Result<()> {
    for machine in lab.machines() {
        let Some(replica) = lab.replica(machine) else { continue };
        let (served, ready) = replica.model();
        if ready.is_empty() || !lab.is_member(&replica) {
            continue;
        }
        let life = lab.state.lock().machines[machine].life;
        for marker in &record.markers {
            let edge = served.model.symbols().find(&marker.edge);
            let mut total = 0;
            Counts::of(&served.model).under(BOUNDARY, &mut |context, next, count| {
                total += if context.is_empty() && next == edge { count } else { 0 };
            });
            let is_excused = total == 0 && marker.excused.contains(&(machine, life));
            ensure!(total == 1 || is_excused, "{} answers with a settled trip counted {total} times", replica.id());
        }
    }
    Ok(())
}

/// A damaged row is left out, and its node is told of it.
pub fn stored(replica: &Replica) -> Result<Items> {
    items(&stored_rows(replica)?)
}

fn stored_rows(replica: &Replica) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for key in replica.catalog().keys() {
        let values: Vec<Option<ByteBuf>> =
            cluster::call(replica, replica.id(), Request::Fetch { keys: vec![key.clone()] })?;
        rows.extend(values.into_iter().flatten().map(|value| Row { key: key.clone(), value: value.into_vec() }));
    }
    Ok(rows)
}

fn is_erased(view: &View, (vehicle, item): &(VehicleId, Item)) -> bool {
    view.erasures.of(vehicle).erases(item.time())
}

/// The nodes' models are the one-process count of what they store between them.
pub fn counts(replicas: &[Arc<Replica>]) -> Result<()> {
    let mut all = Items::new();
    for replica in replicas {
        all.extend(stored(replica)?);
    }
    let oracle = Oracle::new(&all, replicas[0].model().0.model.shape());
    for replica in replicas {
        let (served, ready) = replica.model();
        ensure!(ready == replica.view().share, "{} does not answer for its share", replica.id());
        if !ready.is_empty() {
            oracle.check(&served.model, ready).with_context(|| format!("on {}", replica.id()))?;
        }
    }
    Ok(())
}

/// Of a cluster that has healed and settled.
pub fn everything(lab: &Lab, record: &Record) -> Result<()> {
    let replicas = lab.replicas();
    let view = replicas[0].view();
    let acknowledged = items(&record.acknowledged)?;
    let tried = items(&record.tried)?;
    let is_in_force = |(vehicle, before): &(VehicleId, Time)| view.erasures.of(vehicle).before >= *before;
    ensure!(record.forgotten.iter().all(is_in_force), "a tombstone is lost");
    for replica in &replicas {
        let here = stored(replica)?;
        let share = replica.view().share;
        let mut due = acknowledged.iter().filter(|item| share.owns(&item.0) && !is_erased(&view, item));
        ensure!(due.all(|item| here.contains(item)), "{} lacks acknowledged input", replica.id());
        ensure!(!here.iter().any(|item| is_erased(&view, item)), "{} keeps what was erased", replica.id());
        ensure!(here.is_subset(&tried), "{} stores something that nobody wrote", replica.id());
    }
    settled_writes(lab, record)?;
    if view.zones.contains_key(events::SET) {
        let rows: Vec<Vec<Row>> = replicas.iter().map(|replica| stored_rows(replica)).collect::<Result<_>>()?;
        events::check(
            &replicas[0],
            &rows.concat(),
            &record.acknowledged_live,
            record.follower.clone(),
            record.had_slow_clock,
        )?;
    }
    counts(&replicas)
}
