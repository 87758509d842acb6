//! One listener's watch on the borders of a zone set.

use std::sync::Arc;

use cluster::{Fallible, NamedZones};
use fleet::{Crossing, Whereabouts};
use foldhash::HashMap;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::TryRecvError;

use crate::live::Trail;
use crate::node::Node;

pub enum ZoneEvent {
    Crossed {
        vehicle: Arc<str>,
        zone: String,
        crossing: Crossing,
    },
    /// The listener was too slow, so some fixes were not looked at.
    Missed,
}

pub struct ZoneWatch {
    set: String,
    zones: Arc<NamedZones>,
    trails: Receiver<Arc<Trail>>,
    /// Each with the take that it is of.
    vehicles: HashMap<Arc<str>, (u32, Whereabouts)>,
}

impl ZoneWatch {
    pub fn new(node: &Node, set: &str) -> Fallible<Self> {
        let zones = node.zones(set)?;
        let trails = node.live.listen();
        let shown: Vec<_> = node.live.board().all().cloned().collect();
        let mut vehicles = HashMap::default();
        for seen in shown {
            vehicles.insert(seen.vehicle.clone(), (seen.take, Whereabouts::new(seen.fix, &zones.index)));
        }
        Ok(Self { set: set.into(), zones, trails, vehicles })
    }

    pub fn may_have_events(&self, node: &Node) -> bool {
        !self.trails.is_empty() || self.is_replaced(node)
    }

    fn is_replaced(&self, node: &Node) -> bool {
        node.zones(&self.set).is_ok_and(|zones| zones.version != self.zones.version)
    }

    /// Since the last call.
    pub fn events(&mut self, node: &Node) -> Vec<ZoneEvent> {
        let mut events = Vec::new();
        for _ in 0..self.trails.len() {
            match self.trails.try_recv() {
                Ok(trail) => self.follow(&trail, &mut events),
                Err(TryRecvError::Lagged(_)) => events.push(ZoneEvent::Missed),
                Err(_) => break,
            }
        }
        if self.is_replaced(node)
            && let Ok(anew) = Self::new(node, &self.set)
        {
            *self = anew;
        }
        events
    }

    pub fn forget(&mut self, vehicle: &str) {
        self.vehicles.remove(vehicle);
    }

    fn follow(&mut self, Trail { vehicle, take, fixes }: &Trail, events: &mut Vec<ZoneEvent>) {
        let Some(&first) = fixes.first() else { return };
        let NamedZones { set, index, .. } = &*self.zones;
        let start = || (*take, Whereabouts::new(first, index));
        let known = self.vehicles.entry(vehicle.clone()).or_insert_with(start);
        if known.0 < *take {
            *known = start();
        }
        for crossing in fixes.iter().flat_map(|&fix| known.1.advance(fix, index)) {
            let zone = set.zones[crossing.zone as usize].id.clone();
            events.push(ZoneEvent::Crossed { vehicle: vehicle.clone(), zone, crossing });
        }
    }
}
