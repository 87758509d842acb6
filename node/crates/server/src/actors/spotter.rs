//! Keeps the fleet's views true to what is stored: shows the last known position of vehicles that are not
//! reporting, sums their history ahead of any report, and drops erased ones.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Handler, Message, SyncArbiter, SyncContext};
use cluster::{Catalog, Erasures, Holding, Maps};
use fleet::Sighting;
use futures::executor::block_on;
use protocol::{PartitionSet, Span, Time, VehicleId};

use crate::clock::now;
use crate::node::Node;
use crate::priority::Priority;
use crate::vital::Vital;

const PERIOD: Duration = Duration::from_millis(500);

/// Its fields are as of the last look.
struct Spotter {
    node: Arc<Node>,
    catalog: Catalog,
    partitions: PartitionSet,
    maps: Arc<Maps>,
    erasures: Arc<Erasures>,
    unsummed: BTreeSet<VehicleId>,
}

/// Its mailbox holds one, since the next is sent only when this one is done.
#[derive(Message)]
#[rtype(result = "()")]
struct Look;

pub fn start(node: Arc<Node>) {
    let new = move || Spotter {
        node: node.clone(),
        catalog: Catalog::default(),
        partitions: PartitionSet::NONE,
        maps: Arc::default(),
        erasures: Arc::default(),
        unsummed: BTreeSet::new(),
    };
    let spotter = SyncArbiter::start(1, new);
    actix::spawn(async move {
        while spotter.send(Look).await.is_ok() {
            tokio::time::sleep(PERIOD).await;
        }
    });
}

impl Spotter {
    fn follow_maps_and_erasures(&mut self) {
        let maps = self.node.replica.maps();
        if !Arc::ptr_eq(&maps, &self.maps) {
            self.partitions = PartitionSet::NONE;
            self.maps = maps;
        }
        let erasures = self.node.replica.view().erasures.clone();
        if !Arc::ptr_eq(&erasures, &self.erasures) {
            block_on(self.node.live.drop_erased());
            self.node.rollups.retain(|vehicle| erasures.of(vehicle) == self.erasures.of(vehicle));
            self.erasures = erasures;
        }
    }

    /// The vehicles that it leads, and whose fixes have changed other than by a live feed.
    fn changed_vehicles(&mut self) -> Vec<Holding> {
        let replica = &self.node.replica;
        let catalog = replica.catalog();
        let partitions = replica.presence().led.and(&replica.synced());
        let known = self.partitions.and(&partitions);
        let has_other_fixes = |holding: &&Holding| {
            let before = self.catalog.holding(&holding.vehicle).map(|before| before.fix_digest);
            known.owns(&holding.vehicle) && before != Some(holding.fix_digest)
        };
        let changed = catalog.changed_since(&self.catalog).filter(has_other_fixes);
        let all = changed.chain(catalog.holdings(partitions.without(&known)));
        let holdings = all.filter(|holding| !holding.is_live && holding.fixes > 0).cloned().collect();
        self.catalog = catalog;
        self.partitions = partitions;
        holdings
    }

    fn last_known(&self, vehicle: &VehicleId) -> Option<Arc<Sighting>> {
        let time = self.catalog.last_fix_time(vehicle, Time::NEVER)?;
        if time > now() {
            return None;
        }
        let fix = self.node.replica.fixes(vehicle, Span::instant(time)).ok()?.pop()?;
        let take = self.node.live.board().get(vehicle).map_or(0, |shown| shown.take);
        Some(Sighting::first(Arc::from(&**vehicle), take, fix, fix.time).into())
    }

    /// Answering comes first after a start. A report makes whatever is missing, and says why if it cannot.
    fn sum_histories(&mut self) {
        let Node { replica, rollups, .. } = &*self.node;
        while replica.is_serving()
            && let Some(vehicle) = self.unsummed.pop_first()
        {
            let Some(holding) = self.catalog.holding(&vehicle) else { continue };
            for zones in [None].into_iter().chain(self.maps.zones.values().map(|zones| Some(&**zones))) {
                _ = rollups.of(replica, holding, zones);
            }
        }
    }
}

impl Actor for Spotter {
    type Context = SyncContext<Self>;

    fn started(&mut self, _: &mut Self::Context) {
        Priority::Bulk.adopt();
    }
}

impl Handler<Look> for Spotter {
    type Result = ();

    fn handle(&mut self, _: Look, _: &mut Self::Context) {
        let _vital = Vital;
        self.follow_maps_and_erasures();
        let changed = self.changed_vehicles();
        let last_known: Vec<_> = changed.iter().filter_map(|holding| self.last_known(&holding.vehicle)).collect();
        if !last_known.is_empty() {
            block_on(self.node.live.recall(last_known));
        }
        self.unsummed.extend(changed.into_iter().map(|holding| holding.vehicle));
        self.sum_histories();
    }
}
