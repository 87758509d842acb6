//! Keeps the fleet's views true to what is stored: shows the last known position of vehicles that are not
//! reporting, sums their history ahead of any report, drops forgotten ones, and briefs nodes that have just come up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Handler, Message, SyncArbiter, SyncContext};
use cluster::Holding;
use fleet::Sighting;
use foldhash::HashMap;
use protocol::NodeId;

use super::Vital;
use crate::node::{Node, now};

const PERIOD: Duration = Duration::from_millis(500);

struct Spotter {
    node: Arc<Node>,
    /// The digest of each vehicle's fixes when it was last looked at.
    seen: HashMap<Arc<str>, u64>,
    briefed: Arc<BTreeSet<NodeId>>,
    roads: Option<String>,
    zones: Vec<String>,
    unsummed: Vec<Holding>,
}

/// The next is sent only when this one is done.
#[derive(Message)]
#[rtype(result = "()")]
struct Look;

pub fn start(node: Arc<Node>) {
    let new = move || Spotter {
        node: node.clone(),
        seen: HashMap::default(),
        briefed: Arc::default(),
        roads: None,
        zones: Vec::new(),
        unsummed: Vec::new(),
    };
    let spotter = SyncArbiter::start(1, new);
    actix::spawn(async move {
        while spotter.send(Look).await.is_ok() {
            tokio::time::sleep(PERIOD).await;
        }
    });
}

impl Actor for Spotter {
    type Context = SyncContext<Self>;
}

impl Handler<Look> for Spotter {
    type Result = ();

    fn handle(&mut self, _: Look, _: &mut Self::Context) {
        let (_vital, node) = (Vital, &self.node);
        let (replica, roads) = (&node.replica, node.replica.maps().roads_version.clone());
        // Matched edges are numbers in one map.
        if std::mem::replace(&mut self.roads, roads).is_some_and(|old| self.roads.as_ref() != Some(&old)) {
            node.board.write().retain(|_| false);
            self.seen.clear();
        }
        let maps = replica.maps();
        let zones = Vec::from_iter(maps.zones.values().map(|zones| zones.version.clone()));
        if std::mem::replace(&mut self.zones, zones) != self.zones {
            self.seen.clear();
        }
        node.drop_forgotten();
        let mut changed = replica.holdings(replica.led().and(&replica.synced()));
        changed.retain(|holding| {
            self.seen.insert(holding.vehicle.clone(), holding.fix_digest) != Some(holding.fix_digest) && !holding.live
        });
        let last_known = changed.iter().filter_map(|holding| {
            let fix = replica.latest_fix(&holding.vehicle).ok()?.filter(|fix| fix.time <= now())?;
            let take = node.board.read().get(&holding.vehicle).map_or(0, |shown| shown.take);
            Some(Arc::new(Sighting::first(holding.vehicle.clone(), take, fix, fix.time)))
        });
        node.publish(last_known.collect());
        let up = replica.up();
        for newcomer in up.difference(&self.briefed).filter(|peer| *peer != replica.id()) {
            let everything: Vec<_> = node.board.read().since(0).map(|(sighting, _)| sighting.clone()).collect();
            node.tell([newcomer], &everything);
        }
        self.briefed = up;
        // Answering comes first after a start. A report makes whatever is missing, and says why if it cannot.
        self.unsummed.extend(changed);
        for holding in self.unsummed.extract_if(.., |_| replica.is_serving()) {
            [None]
                .into_iter()
                .chain(maps.zones.values().map(|zones| Some(&**zones)))
                .for_each(|zones| _ = node.cached_rollup(&holding, zones));
        }
    }
}
