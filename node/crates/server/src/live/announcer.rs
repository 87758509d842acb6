//! The Announcer owns the live board, and what the other nodes have still to be told of it.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Message};
use cluster::{Replica, View};
use fleet::{Board, Sighting};
use foldhash::HashMap;
use parking_lot::RwLock;
use protocol::{NodeId, Question, Time, encode};
use serde::Serialize;
use serde_bytes::ByteBuf;

use super::today::{SharedTraffic, Visits};
use crate::net::{Lane, Peers};
use crate::vital::Vital;

const ITEMS_PER_MESSAGE: usize = 2000;
const VISITS_PER_ITEM: usize = 50;
/// After a message to the other nodes, sightings gather for so long.
const GATHERING: Duration = Duration::from_millis(25);

#[derive(Message)]
#[rtype(result = "()")]
pub(super) enum ToAnnouncer {
    /// By this node, which tells the others.
    Spotted {
        sightings: Vec<Arc<Sighting>>,
        visits: Option<Visits>,
    },
    /// From another node.
    Heard(Vec<Arc<Sighting>>),
    HeardVisits(Vec<Visits>),
    Brief(NodeId),
    DropErased,
}

pub(super) struct Announcer {
    replica: Arc<Replica>,
    peers: Peers,
    /// Nothing else writes it.
    board: Arc<RwLock<Board>>,
    traffic: Arc<[SharedTraffic; 2]>,
    /// The latest sighting of each vehicle that the other nodes have not been told of.
    untold: HashMap<Arc<str>, Arc<Sighting>>,
    untold_visits: Vec<Visits>,
    is_gathering: bool,
}

fn is_erased(view: &View, sighting: &Sighting) -> bool {
    view.erasures.of(&sighting.vehicle).erases(Time(sighting.fix.time))
}

impl Announcer {
    pub fn new(
        replica: Arc<Replica>,
        peers: Peers,
        board: Arc<RwLock<Board>>,
        traffic: Arc<[SharedTraffic; 2]>,
    ) -> Self {
        Self {
            replica,
            peers,
            board,
            traffic,
            untold: HashMap::default(),
            untold_visits: Vec::new(),
            is_gathering: false,
        }
    }

    fn note_untold(&mut self, sightings: &[Arc<Sighting>]) {
        for sighting in sightings {
            if self.untold.get(&sighting.vehicle).is_none_or(|other| sighting.supersedes(other)) {
                self.untold.insert(sighting.vehicle.clone(), sighting.clone());
            }
        }
    }

    fn show(&self, sightings: Vec<Arc<Sighting>>) {
        let view = self.replica.view();
        let mut board = self.board.write();
        for sighting in sightings {
            if !is_erased(&view, &sighting) {
                board.post(sighting);
            }
        }
    }

    fn add_to_traffic(&self, visits: &Visits) {
        if let Some(roads) = &self.replica.maps().roads {
            self.traffic[usize::from(visits.is_replayed)].add(roads, visits);
        }
    }

    /// Goes on for as long as there is something to tell.
    fn tell_others(&mut self, context: &mut Context<Self>) {
        let _vital = Vital;
        self.is_gathering = !self.untold.is_empty();
        if !self.is_gathering {
            return;
        }
        let sightings: Vec<_> = std::mem::take(&mut self.untold).into_values().collect();
        let presence = self.replica.presence();
        let others: Vec<&NodeId> = presence.up.iter().filter(|peer| *peer != self.replica.id()).collect();
        let visits = std::mem::take(&mut self.untold_visits);
        let in_items = |some: &Visits| {
            let part = |visits: &[_]| Visits { visits: visits.to_vec(), ..*some };
            Vec::from_iter(some.visits.chunks(VISITS_PER_ITEM).map(part))
        };
        self.tell(&others, Question::Visits, &Vec::from_iter(visits.iter().flat_map(in_items)));
        self.tell(&others, Question::Sightings, &sightings);
        context.run_later(GATHERING, Self::tell_others);
    }

    /// A message that is lost is made good by the vehicle's next fix.
    fn tell(&self, peers: &[&NodeId], kind: fn(ByteBuf) -> Question, items: &[impl Serialize]) {
        for some in items.chunks(ITEMS_PER_MESSAGE) {
            let message = encode(&kind(encode(some).into()));
            peers.iter().for_each(|peer| self.peers.send(peer, Lane::Query, message.clone()));
        }
    }
}

impl Actor for Announcer {
    type Context = Context<Self>;
}

impl Handler<ToAnnouncer> for Announcer {
    type Result = ();

    fn handle(&mut self, message: ToAnnouncer, context: &mut Self::Context) {
        let _vital = Vital;
        match message {
            ToAnnouncer::Spotted { sightings, visits } => {
                visits.iter().for_each(|visits| self.add_to_traffic(visits));
                if self.replica.presence().up.len() > 1 {
                    self.untold_visits.extend(visits);
                    self.note_untold(&sightings);
                }
                self.show(sightings);
                if !self.is_gathering {
                    self.tell_others(context);
                }
            }
            ToAnnouncer::Heard(sightings) => self.show(sightings),
            ToAnnouncer::HeardVisits(all) => all.iter().for_each(|visits| self.add_to_traffic(visits)),
            ToAnnouncer::Brief(peer) => {
                let everything: Vec<_> = self.board.read().all().cloned().collect();
                self.tell(&[&peer], Question::Sightings, &everything);
            }
            ToAnnouncer::DropErased => {
                let view = self.replica.view();
                self.board.write().retain(|seen| !is_erased(&view, seen));
            }
        }
    }
}
