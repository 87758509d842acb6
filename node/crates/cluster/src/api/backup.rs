//! Reads all that a cluster was given, a part at a time.

use protocol::{
    Digest, FileRef, Kind, NodeId, PartitionSet, Refusal, Request, RingId, RowKey, Scope, VehicleId, content_id,
};

use crate::records::Fallible;
use crate::records::backup_file::{BackupPart, Head};
use crate::records::view::View;
use crate::runtime::call::call;
use crate::runtime::replica::Replica;
use crate::store::disk::Space;
use crate::store::files::piece_key;
use crate::sync::barrier::{self, Step};
use crate::sync::compare;

const VEHICLES_AT_ONCE: usize = 256;

fn head(view: &View) -> Head {
    Head {
        settings: view.settings,
        timezone: view.clocks.name().into(),
        keep_days: view.keep_days,
        expired: view.erasures.expired.clone(),
        forgotten: view.erasures.forgotten.clone(),
        closures: (*view.closures).clone(),
        roads: view.roads.as_ref().map(|file| file.id.clone()),
        zones: view.zones.iter().map(|(name, file)| (name.clone(), file.id.clone())).collect(),
    }
}

/// As this node stores it.
pub(super) fn stored_file(replica: &Replica, file: &FileRef) -> Fallible<Vec<u8>> {
    let mut bytes = Vec::new();
    for piece in 0..file.pieces {
        let stored = replica.disk.get(Space::Files, &piece_key(&file.id, piece))?;
        bytes.extend_from_slice(&stored.ok_or(Refusal::RoadsNotFetched)?);
    }
    if content_id(&bytes) == file.id { Ok(bytes) } else { Err(Refusal::FileMissing { id: file.id.clone() }) }
}

fn changed_meanwhile() -> Refusal {
    Refusal::Conflict("the cluster lost, erased or moved rows during the backup; run it again".into())
}

/// Hands over every write that was acknowledged before it began, or fails.
pub fn each_part(replica: &Replica, take: &mut dyn FnMut(BackupPart) -> Fallible<()>) -> Fallible<()> {
    // After a repair that saw no change of who is up, each working holder has every such write.
    let presence = loop {
        let epoch = replica.fresh_presence()?.epoch;
        barrier::run(replica, &[Step::Repair])?;
        let presence = replica.presence();
        if presence.epoch == epoch {
            break presence;
        }
    };
    let view = replica.view();
    take(BackupPart::Head(head(&view)))?;
    if let Some(file) = &view.roads {
        take(BackupPart::Roads(stored_file(replica, file)?.into()))?;
    }
    for (name, file) in &view.zones {
        take(BackupPart::Zones { name: name.clone(), packed: stored_file(replica, file)?.into() })?;
    }
    let losses =
        |node: &NodeId| call::<Box<protocol::Report>>(replica, node, Request::Report).map(|report| report.damaged_rows);
    for (leader, led) in presence.leaders(&view)? {
        let losses_before = losses(&leader)?;
        for partitions in compare::parts(led) {
            each_row(replica, &leader, presence.ring, partitions, take)?;
        }
        if losses(&leader)? != losses_before {
            return Err(changed_meanwhile());
        }
    }
    take(BackupPart::End)
}

fn each_row(
    replica: &Replica,
    holder: &NodeId,
    ring: RingId,
    partitions: PartitionSet,
    take: &mut dyn FnMut(BackupPart) -> Fallible<()>,
) -> Fallible<()> {
    let scope = Scope::Rows;
    let known_damage = PartitionSet::NONE;
    let request = Request::ListVehicles { ring, partitions, scope, known_damage };
    let listed: Vec<(VehicleId, Digest)> = call(replica, holder, request)?;
    for some in listed.chunks(VEHICLES_AT_ONCE) {
        let vehicles = some.iter().map(|(vehicle, _)| vehicle.clone()).collect();
        let request = Request::ListRows { ring, vehicles, scope, known_damage };
        let rows: Vec<(RowKey, Digest)> = call(replica, holder, request)?;
        let keys: Vec<RowKey> = rows.into_iter().map(|(key, _)| key).filter(|key| is_backed_up(key.kind)).collect();
        if !compare::fetch(replica, holder, &keys, |rows| take(BackupPart::Rows(rows)))? {
            return Err(changed_meanwhile());
        }
    }
    Ok(())
}

/// All else is learned again, or is the log of events.
pub(super) fn is_backed_up(kind: Kind) -> bool {
    matches!(kind, Kind::Fixes | Kind::GivenTrips | Kind::Destination)
}
