//! Puts the parts of a backup into a cluster. Each is safe to repeat.

use std::collections::BTreeMap;

use ppm::Clocks;
use protocol::{ClusterTable, Erasure, Origin, Refusal, Row, Time, VehicleId, WantedSettings};
use roads::Extract;
use serde::{Deserialize, Serialize};
use zones::ZoneSet;

use super::backup::is_backed_up;
use super::{admin, closures, erase};
use crate::records::Fallible;
use crate::records::backup_file::{BackupPart, Head};
use crate::records::packing::unpack;
use crate::records::rows::Content;
use crate::records::view::{View, expire, first_kept_day, forget_day, key, raise};
use crate::runtime::replica::Replica;
use crate::sync::barrier::{self, Step};
use crate::sync::write::write;

/// Of fixes and given trips together.
#[derive(Default, Serialize, Deserialize)]
pub struct Restored {
    pub stored: u64,
    /// Those that are before a cut-off of `forget` or `keep-days`.
    pub cut_off: u64,
}

pub fn take(replica: &Replica, part: BackupPart) -> Fallible<Restored> {
    let unreadable = |what: &str| Refusal::Invalid(format!("the backup's {what} cannot be read"));
    match part {
        BackupPart::Head(head) => {
            let clocks = Clocks::named(&head.timezone).ok_or_else(|| unreadable("time zone"))?;
            check(replica, &head)?;
            adopt(replica, head, clocks)?;
        }
        BackupPart::Roads(bytes) => {
            admin::load_roads(replica, &Extract::from_bytes(&bytes).map_err(|_| unreadable("map"))?, false)?;
        }
        BackupPart::Zones { name, packed } => {
            unpack::<ZoneSet>(&packed).map_err(|_| unreadable("zones"))?;
            admin::load_packed_zones(replica, &name, Some(&packed))?;
        }
        BackupPart::Rows(rows) => return store(replica, &rows),
        BackupPart::End => {}
    }
    Ok(Restored::default())
}

fn refuse(cause: String) -> Fallible<()> {
    Err(Refusal::Conflict(format!("{cause}; nothing was restored")))
}

fn check_files(view: &View, head: &Head) -> Fallible<()> {
    if let Some((loaded, wanted)) = view.roads.as_ref().zip(head.roads.as_ref())
        && loaded.id != *wanted
    {
        return refuse(format!("the cluster has another map ({:.8}) than the backup ({wanted:.8})", loaded.id));
    }
    match head.zones.iter().find(|(name, id)| view.zones.get(*name).is_some_and(|loaded| loaded.id != **id)) {
        Some((name, _)) => refuse(format!("the cluster has other zones called {name:?}; unload them first")),
        None => Ok(()),
    }
}

/// Fails if the backup has another map, or if its cut-offs would erase anything that the cluster has.
fn check(replica: &Replica, head: &Head) -> Fallible<()> {
    let now = erase::clock(replica)?;
    let view = replica.view();
    check_files(&view, head)?;
    let mut expired = head.expired.clone();
    if head.keep_days > 0 {
        expired.before = expired.before.max(first_kept_day(now, head.keep_days).span().first);
    }
    if expired.before > view.erasures.expired.before && erase::measure_patiently(replica, &expired, None)?.vehicles > 0
    {
        return refuse("the backup's keep-days would erase older fixes or trips that the cluster has".into());
    }
    for (vehicle, erasure) in &head.forgotten {
        let is_new = view.erasures.of(vehicle) != erasure;
        if is_new && erase::measure_patiently(replica, erasure, Some(std::slice::from_ref(vehicle)))?.vehicles > 0 {
            return refuse(format!(
                "the backup has forgotten {:?}, which would erase what the cluster has of it",
                &**vehicle
            ));
        }
    }
    Ok(())
}

fn add_cut_offs(table: &mut ClusterTable, expired: &Erasure, forgotten: &BTreeMap<VehicleId, Erasure>) {
    if expired.before > Time(0) {
        expire(table, expired.before.day());
    }
    for (vehicle, erasure) in forgotten {
        if erasure.untimed {
            raise(table, &format!("{}{vehicle}", key::FORGOTTEN), Time(erasure.before.0.saturating_sub(1)));
        } else {
            raise(table, &format!("{}{vehicle}", key::FORGOTTEN_BEFORE), erasure.before);
        }
        erasure.days_ahead.iter().for_each(|&day| forget_day(table, vehicle, day));
    }
}

/// The number of replicas stays the cluster's own, and so does a closure whose id both have.
fn adopt(replica: &Replica, head: Head, clocks: Clocks) -> Fallible<()> {
    let view = replica.view();
    let Head { settings, keep_days, expired, forgotten, .. } = head;
    replica.amend(Vec::new(), move |_, table| {
        add_cut_offs(table, &expired, &forgotten);
        Ok(())
    })?;
    barrier::run(replica, &[Step::Repair])?;
    let wanted = WantedSettings { replicas: None, order: Some(settings.order), model: Some(settings.model) };
    if wanted.over(view.settings) != view.settings {
        admin::change_settings(replica, wanted)?;
    }
    if clocks.name() != view.clocks.name() {
        admin::set_time_zone(replica, clocks)?;
    }
    if keep_days > 0 && keep_days != view.keep_days {
        erase::keep_days(replica, keep_days)?;
    }
    for (id, closure) in head.closures.into_iter().filter(|(id, _)| !view.closures.contains_key(id)) {
        closures::set(replica, &id, Some(closure))?;
    }
    Ok(())
}

fn store(replica: &Replica, rows: &[Row]) -> Fallible<Restored> {
    let view = replica.view();
    let mut restored = Restored::default();
    for row in rows {
        if !is_backed_up(row.key.kind) {
            return Err(Refusal::Invalid("a backup has only fixes, given trips and destinations".into()));
        }
        let content = Content::read(row)?;
        let items = content.items() as u64;
        let kept = content.without(view.erasures.of(&row.key.vehicle)).map_or(0, |kept| kept.items() as u64);
        restored.stored += kept;
        restored.cut_off += items - kept;
    }
    write(replica, rows, Origin::File)?;
    Ok(restored)
}
