//! The cluster table, decoded.

use std::collections::BTreeMap;
use std::sync::Arc;

use ppm::{Shape, Weights};
use protocol::{
    ClusterTable, FileRef, Member, MemberState, ModelKind, NodeId, PartitionSet, Ring, Settings, WantedSettings,
};

/// The table's keys. They are stored.
pub(crate) mod key {
    pub const SETTINGS: &str = "settings";
    /// The number of replicas before a change of it, until the new ones have caught up.
    pub const FORMER_REPLICAS: &str = "former-replicas";
    /// Present once the expected members have met.
    pub const FORMED: &str = "formed";
    pub const ROADS: &str = "roads";
    pub const WEIGHTS: &str = "weights";
    pub const MEMBER: &str = "member/";
    pub const FORGET: &str = "forget/";
    pub const ZONES: &str = "zones/";
}

pub struct View {
    pub(crate) table: ClusterTable,
    pub(crate) digest: u64,
    pub settings: Settings,
    pub formed: bool,
    pub members: BTreeMap<NodeId, Member>,
    pub ring: Arc<Ring>,
    /// What the node that has this view holds.
    pub share: PartitionSet,
    /// For each forgotten vehicle, the last instant that is forgotten.
    pub cutoffs: BTreeMap<String, i64>,
    pub roads: Option<FileRef>,
    pub zones: BTreeMap<String, FileRef>,
    /// With the digest of what they were fitted on.
    pub weights: (u64, Weights),
}

impl View {
    pub(crate) fn new(table: ClusterTable, own: &NodeId, before: Option<&Self>) -> Self {
        let members: BTreeMap<NodeId, Member> =
            table.under(key::MEMBER).map(|(id, member)| (id.into(), member)).collect();
        let states: Vec<_> = members.iter().map(|(id, member)| (id.clone(), member.state)).collect();
        let in_range = |s: &Settings| {
            WantedSettings { replicas: Some(s.replicas), order: Some(s.order), model: None }.check().is_ok()
        };
        let settings: Settings = table.get(key::SETTINGS).filter(in_range).unwrap_or_default();
        let copies = [table.get(key::FORMER_REPLICAS).flatten().unwrap_or(settings.replicas), settings.replicas];
        let same_ring = before.map(|view| view.ring.clone()).filter(|ring| ring.id() == Ring::id_of(&states, copies));
        let ring = same_ring.unwrap_or_else(|| Ring::new(&states, copies).into());
        Self {
            share: ring.share(own),
            digest: table.digest(),
            settings,
            formed: table.counter(key::FORMED) > 0,
            members,
            ring,
            cutoffs: table.under(key::FORGET).map(|(vehicle, cutoff)| (vehicle.to_owned(), cutoff)).collect(),
            roads: table.get(key::ROADS),
            zones: table
                .under::<Option<_>>(key::ZONES)
                .filter_map(|(name, file)| Some((name.to_owned(), file?)))
                .collect(),
            weights: table.get(key::WEIGHTS).unwrap_or_default(),
            table,
        }
    }

    /// The members that have not left.
    pub fn present(&self) -> impl Iterator<Item = &NodeId> + Clone {
        self.members.iter().filter(|(_, member)| member.state != MemberState::Left).map(|(id, _)| id)
    }

    pub fn state(&self, node: &NodeId) -> Option<MemberState> {
        self.members.get(node).map(|member| member.state)
    }

    /// For messages.
    pub fn name(&self, node: &NodeId) -> String {
        self.members.get(node).map_or_else(|| node.to_string(), |member| format!("{} ({node})", member.name))
    }

    pub fn forgets(&self, vehicle: &str, time: i64) -> bool {
        self.cutoffs.get(vehicle).is_some_and(|&cutoff| time <= cutoff)
    }
}

pub(crate) fn shape(settings: Settings) -> Shape {
    Shape { order: settings.order, paper: settings.model == ModelKind::Paper }
}
