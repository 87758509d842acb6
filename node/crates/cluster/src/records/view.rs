//! The cluster table, decoded.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ppm::{Clocks, Shape, Weights};
use protocol::{
    ClusterTable, Copies, Day, Digest, Erasure, FileRef, Member, MemberState, ModelKind, NodeId, PartitionSet, Ring,
    Settings, Time, VehicleId, digest, encode,
};
use serde::{Deserialize, Serialize};

use super::closure::{self, Closures};
use super::{identity, settings};

/// The table's keys. They are stored. Every entry that erases has a counter that rises with what it erases,
/// so that no merge brings anything back.
pub(crate) mod key {
    pub const SETTINGS: &str = "settings";
    pub const REPLICAS: &str = "setting/replicas";
    pub const ORDER: &str = "setting/order";
    pub const MODEL: &str = "setting/model";
    /// An IANA name.
    pub const TIMEZONE: &str = "setting/timezone";
    /// The number of replicas before a change of it, until the new ones have caught up.
    pub const FORMER_REPLICAS: &str = "former-replicas";
    /// Present once the expected members have met.
    pub const FORMED: &str = "formed";
    pub const CLUSTER_ID: &str = "cluster-id";
    pub const ROADS: &str = "roads";
    pub const ZONES: &str = "zones/";
    pub const MEMBER: &str = "member/";
    /// By member: true from the moment that it is asked to leave, unless that is refused.
    pub const WISH_TO_LEAVE: &str = "wish-to-leave/";
    pub const WEIGHTS: &str = "weights";
    pub const FITTED_ON: &str = "fitted-on";
    /// By vehicle: the last instant that is erased, with all that has no time. The second is of store format 1.
    pub const FORGOTTEN: &str = "forgotten/";
    pub const OLD_FORGOTTEN: &str = "forget/";
    /// By vehicle: the first instant that is kept. What has no time is kept too.
    pub const FORGOTTEN_BEFORE: &str = "forgotten-before/";
    /// By day and then vehicle: a day far ahead that is erased.
    pub const FORGOTTEN_DAY: &str = "forgotten-day/";
    /// By node: raised whenever a `forget` at that node found something to erase.
    pub const SCRUB: &str = "scrub/";
    pub const KEEP_DAYS: &str = "keep-days";
    /// The first day that is kept, of all vehicles.
    pub const FIRST_KEPT_DAY: &str = "first-kept-day";
    /// The first day of which the written events are kept.
    pub const FIRST_LOGGED_DAY: &str = "first-logged-day";
}

/// No cut-off lies further ahead of the cluster's clock. Days that do are erased one by one.
pub(crate) const FURTHEST_AHEAD: Duration = Duration::from_secs(2 * 3600);

/// What the weights were fitted on.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FittedOn {
    /// Of the shape of the model and the map.
    pub layout: Digest,
    pub trips: u64,
}

pub struct View {
    pub(crate) table: ClusterTable,
    pub(crate) digest: Digest,
    pub settings: Settings,
    pub clocks: Clocks,
    pub formed: bool,
    pub members: BTreeMap<NodeId, Member>,
    pub ring: Arc<Ring>,
    /// What the node that has this view holds.
    pub share: PartitionSet,
    pub roads: Option<FileRef>,
    pub zones: BTreeMap<String, FileRef>,
    /// It stays the same allocation while they do not change.
    pub closures: Arc<Closures>,
    pub weights: Weights,
    /// The digest of the counts that the weights were fitted on.
    pub(crate) weights_basis: Digest,
    pub(crate) fitted_on: FittedOn,
    /// Zero keeps everything.
    pub keep_days: u32,
    pub erasures: Arc<Erasures>,
    pub(crate) first_logged_day: Day,
    /// Changes whenever erased bytes may lie in the files of any node.
    pub(crate) scrub_mark: Digest,
}

/// All that is erased.
#[derive(Debug, Default, PartialEq)]
pub struct Erasures {
    /// Of every vehicle.
    pub expired: Erasure,
    /// These include `expired`.
    pub forgotten: BTreeMap<VehicleId, Erasure>,
    /// Those of ids with spaces around them, under the id as files now give it.
    of_padded: BTreeMap<VehicleId, Erasure>,
}

impl Erasures {
    fn read(table: &ClusterTable) -> Self {
        let first_kept_day = table.get::<Day>(key::FIRST_KEPT_DAY);
        let expired = Erasure { before: first_kept_day.unwrap_or_default().span().first, ..Erasure::default() };
        let mut forgotten = BTreeMap::<VehicleId, Erasure>::new();
        let mut add = |vehicle: &str, erasure: Erasure| {
            forgotten.entry(vehicle.into()).or_insert_with(|| expired.clone()).extend(&erasure);
        };
        for (vehicle, last) in table.under::<Time>(key::FORGOTTEN).chain(table.under(key::OLD_FORGOTTEN)) {
            add(vehicle, Erasure { before: last.next(), untimed: true, ..Erasure::default() });
        }
        for (vehicle, before) in table.under(key::FORGOTTEN_BEFORE) {
            add(vehicle, Erasure { before, ..Erasure::default() });
        }
        for (day_and_vehicle, day) in table.under::<Day>(key::FORGOTTEN_DAY) {
            if let Some((_, vehicle)) = day_and_vehicle.split_once('/') {
                add(vehicle, Erasure { days_ahead: [day].into(), ..Erasure::default() });
            }
        }
        let mut of_padded = BTreeMap::<VehicleId, Erasure>::new();
        for (vehicle, erasure) in &forgotten {
            let trimmed = traces::vehicle_id(vehicle);
            if *trimmed != **vehicle {
                of_padded.entry((*trimmed).into()).or_default().extend(erasure);
            }
        }
        Self { expired, forgotten, of_padded }
    }

    /// Whether new input of a time is refused, since the vehicle was forgotten under this id or a padded one.
    pub fn refuses(&self, vehicle: &str, time: Time) -> bool {
        self.of(vehicle).erases(time) || self.of_padded.get(vehicle).is_some_and(|erasure| erasure.erases(time))
    }

    pub fn of(&self, vehicle: &str) -> &Erasure {
        self.forgotten.get(vehicle).unwrap_or(&self.expired)
    }
}

impl View {
    pub(crate) fn new(table: ClusterTable, own: &NodeId, before: Option<&Self>) -> Self {
        let members: BTreeMap<NodeId, Member> =
            table.under(key::MEMBER).map(|(id, member)| (id.into(), member)).collect();
        let states: Vec<_> = members.iter().map(|(id, member)| (id.clone(), member.state)).collect();
        let settings = settings::read(&table);
        let former_replicas = table.get::<Option<usize>>(key::FORMER_REPLICAS).flatten();
        let copies = Copies { old: former_replicas.unwrap_or(settings.replicas), new: settings.replicas };
        let ring = match before {
            Some(before) if before.ring.id() == Ring::id_of(&states, copies) => before.ring.clone(),
            _ => Ring::new(&states, copies).into(),
        };
        let erasures = Erasures::read(&table);
        let erasures = match before {
            Some(before) if *before.erasures == erasures => before.erasures.clone(),
            _ => erasures.into(),
        };
        let closures = closure::read(&table);
        let closures = match before {
            Some(before) if *before.closures == closures => before.closures.clone(),
            _ => closures.into(),
        };
        let (weights_basis, weights) = table.get(key::WEIGHTS).unwrap_or_default();
        Self {
            share: ring.share(own),
            digest: table.digest(),
            settings,
            clocks: table.get(key::TIMEZONE).and_then(Clocks::named).unwrap_or_default(),
            formed: table.counter(key::FORMED) > 0,
            members,
            ring,
            roads: table.get(key::ROADS),
            zones: zones_of(&table),
            closures,
            weights,
            weights_basis,
            fitted_on: table.get(key::FITTED_ON).unwrap_or_default(),
            keep_days: table.get(key::KEEP_DAYS).unwrap_or_default(),
            erasures,
            first_logged_day: table.get(key::FIRST_LOGGED_DAY).unwrap_or_default(),
            scrub_mark: scrub_mark(&table),
            table,
        }
    }

    /// None until the cluster has formed.
    pub fn cluster_id(&self) -> Option<String> {
        identity::read(&self.table)
    }

    /// The members that have not left.
    pub fn present(&self) -> impl Iterator<Item = &NodeId> + Clone {
        self.members.iter().filter(|(_, member)| member.state != MemberState::Left).map(|(id, _)| id)
    }

    /// Whether the members that are not `heard` may go on alone: they are most of all, or most of those that have joined,
    /// who can take in others.
    pub(crate) fn is_minority(&self, heard: impl Fn(&NodeId) -> bool) -> bool {
        let joined = self.present().filter(|id| self.state(id) != Some(MemberState::Joining));
        let are_few = |members: Vec<&NodeId>| 2 * members.iter().filter(|id| heard(id)).count() < members.len();
        are_few(self.present().collect()) || are_few(joined.collect())
    }

    pub fn state(&self, node: &NodeId) -> Option<MemberState> {
        self.members.get(node).map(|member| member.state)
    }

    /// For messages.
    pub fn name(&self, node: &NodeId) -> Cow<'_, str> {
        match self.members.get(node) {
            Some(member) => member.name.as_str().into(),
            // All ids begin alike, and a stranger's name is not known yet.
            None => format!("newcomer-{}", &node[node.floor_char_boundary(node.len().saturating_sub(6))..]).into(),
        }
    }

    /// Whether more days are to expire, by one node's clock alone.
    pub(crate) fn is_expiry_due(&self, now: Time) -> bool {
        self.keep_days > 0 && first_kept_day(now, self.keep_days) > self.erasures.expired.before.day()
    }

    pub(crate) fn shape(&self) -> Shape {
        Shape { order: self.settings.order, paper: self.settings.model == ModelKind::Paper, clocks: self.clocks }
    }
}

/// A deleted set leaves an entry with no file.
pub(crate) fn zones_of(table: &ClusterTable) -> BTreeMap<String, FileRef> {
    table.under::<Option<FileRef>>(key::ZONES).filter_map(|(name, file)| Some((name.to_owned(), file?))).collect()
}

/// Zero where nothing was ever erased.
fn scrub_mark(table: &ClusterTable) -> Digest {
    let parts = [key::SCRUB, key::OLD_FORGOTTEN, key::FIRST_KEPT_DAY].map(|prefix| table.part(prefix));
    if parts.iter().all(|part| *part == ClusterTable::default()) { Digest::ZERO } else { digest(&encode(&parts)) }
}

/// A member's counter begins with its state, so that no state is ever undone.
pub(crate) fn set_member(table: &mut ClusterTable, id: &NodeId, member: &Member, now: Time) {
    let key = format!("{}{id}", key::MEMBER);
    let revision = table.counter(&key).wrapping_add(1) % (1 << 32);
    table.set_at(&key, member, (member.state as u64) << 32 | revision, now);
}

/// Writes an entry that only ever rises.
pub(crate) fn raise(table: &mut ClusterTable, key: &str, time: Time) {
    table.set_at(key, &time, time.0.max(0) as u64, Time(0));
}

pub(crate) fn forget_day(table: &mut ClusterTable, vehicle: &str, day: Day) {
    table.set_at(&format!("{}{}/{vehicle}", key::FORGOTTEN_DAY, day.0), &day, 1, Time(0));
}

/// Today, and `keep_days` whole days before it, are kept.
pub(crate) fn first_kept_day(now: Time, keep_days: u32) -> Day {
    Day(now.day().0.saturating_sub_unsigned(keep_days).max(0))
}

pub(crate) fn expire(table: &mut ClusterTable, first_kept: Day) {
    table.set_at(key::FIRST_KEPT_DAY, &first_kept, first_kept.0.max(0) as u64, Time(0));
}
