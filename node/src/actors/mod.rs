//! The actors that drive a replica. They decide nothing: the cluster crate does.

mod pacer;
mod spotter;
mod storekeeper;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, SyncArbiter};
use protocol::Stage;

pub use pacer::Alarms;
pub use storekeeper::Storekeepers;

use crate::node::Node;

/// Ends the process if its thread panics, since a node without one of its actors would hang.
pub struct Vital;

impl Drop for Vital {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("error: a part of the node has failed, so it stops; what it acknowledged is on disk");
            std::process::exit(70);
        }
    }
}

pub fn start(node: &Arc<Node>, alarms: &Arc<Alarms>) -> anyhow::Result<Storekeepers> {
    for stage in Stage::ALL {
        let worker = worker::Worker::new(node.clone(), stage)?;
        pacer::Pacer::new(node.clone(), stage, alarms.clone(), SyncArbiter::start(1, move || worker.clone())).start();
    }
    spotter::start(node.clone());
    // On a thread of its own, so that only a pause of the whole process makes it miss a beat.
    let beating = node.clone();
    std::thread::Builder::new().name("heartbeat".into()).spawn(move || {
        let _vital = Vital;
        loop {
            beating.replica.beat();
            std::thread::sleep(Duration::from_millis(200));
        }
    })?;
    Ok(Storekeepers::start(node))
}
