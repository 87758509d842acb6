//! An operator's erasures: of vehicles, and of all that is older than some days.

use std::collections::BTreeMap;

use protocol::{Amount, Day, Erasure, Refusal, Time, VehicleId};

use super::measure;
use crate::records::Fallible;
use crate::records::view::{FURTHEST_AHEAD, expire, first_kept_day, forget_day, key, raise};
use crate::runtime::replica::Replica;
use crate::sync::barrier;
use crate::sync::barrier::Step;
use crate::sync::census::Census;

pub struct Forget {
    pub vehicles: Vec<VehicleId>,
    /// Erases only what has an earlier time.
    pub before: Option<Time>,
    pub is_dry_run: bool,
}

pub struct Erased {
    /// The first instant that is kept.
    pub before: Time,
    pub amount: Amount,
    /// Why erased bytes are still in some node's files.
    pub warning: Option<Refusal>,
}

/// Erases vehicles' data on every node, and refuses from then on whatever is as old.
pub fn forget(replica: &Replica, request: &Forget) -> Fallible<Erased> {
    let now = clock(replica)?;
    let vehicles = &with_trimmed(replica, &request.vehicles)?;
    if request.before.is_some_and(|before| before > now + FURTHEST_AHEAD) {
        return Err(Refusal::Invalid("the cut-off lies in the future; leave it out to erase everything".into()));
    }
    let mut erasure = match request.before {
        Some(before) => Erasure { before, ..Erasure::default() },
        None => Erasure { before: now + FURTHEST_AHEAD, untimed: true, ..Erasure::default() },
    };
    let mut amount = measure_patiently(replica, &erasure, Some(vehicles))?;
    // Filled only where something lies ahead, so that one vehicle's fast clock bans no other.
    let mut by_vehicle = BTreeMap::new();
    if request.before.is_none() {
        let last = amount.latest.max(now);
        // Only a store of format 1 can have brought days beyond the erasure.
        let has_far_days = !amount.days_left.is_empty();
        if last > now || has_far_days {
            by_vehicle = measure_each(replica, &erasure, vehicles)?;
        }
        if has_far_days {
            erasure.days_ahead = std::mem::take(&mut amount.days_left);
            amount = measure_patiently(replica, &erasure, Some(vehicles))?;
        }
        erasure.before = last.next();
    }
    let before = erasure.before;
    if request.is_dry_run {
        return Ok(Erased { before, amount, warning: None });
    }
    let has_data = amount.vehicles > 0;
    let scrub_key = format!("{}{}", key::SCRUB, replica.id());
    let vehicles = vehicles.clone();
    replica.amend(Vec::new(), move |_, table| {
        for vehicle in &vehicles {
            if erasure.untimed {
                let last = by_vehicle.get(vehicle).map_or(now, |own| now.max(own.latest));
                raise(table, &format!("{}{vehicle}", key::FORGOTTEN), last);
            } else {
                raise(table, &format!("{}{vehicle}", key::FORGOTTEN_BEFORE), before);
            }
        }
        for (vehicle, own) in &by_vehicle {
            own.days_left.iter().for_each(|&day| forget_day(table, vehicle, day));
        }
        if has_data {
            table.set(&scrub_key, &true, now);
        }
        Ok(())
    })?;
    if !has_data {
        return barrier::run(replica, &[Step::Repair]).map(|_| Erased { before, amount, warning: None });
    }
    Ok(Erased { before, amount, warning: carry_out(replica)? })
}

/// Files give ids without the spaces around them. So a padded id of which nothing is stored also stands for the trimmed one.
fn with_trimmed(replica: &Replica, named: &[VehicleId]) -> Fallible<Vec<VehicleId>> {
    let everything = Erasure { before: Time::NEVER, untimed: true, ..Erasure::default() };
    let mut vehicles = named.to_vec();
    for padded in named {
        let trimmed = VehicleId::from(&*traces::vehicle_id(padded));
        let is_other = trimmed != *padded && !trimmed.is_empty() && !vehicles.contains(&trimmed);
        if is_other
            && !replica.view().erasures.forgotten.contains_key(padded)
            && measure_patiently(replica, &everything, Some(std::slice::from_ref(padded)))?.vehicles == 0
        {
            vehicles.push(trimmed);
        }
    }
    Ok(vehicles)
}

fn measure_each(replica: &Replica, erasure: &Erasure, vehicles: &[VehicleId]) -> Fallible<BTreeMap<VehicleId, Amount>> {
    let mut amounts = BTreeMap::new();
    for vehicle in vehicles {
        let amount = measure_patiently(replica, erasure, Some(std::slice::from_ref(vehicle)))?;
        amounts.insert(vehicle.clone(), amount);
    }
    Ok(amounts)
}

/// How much `keep-days` would erase now.
pub fn try_keep_days(replica: &Replica, days: u32) -> Fallible<Erased> {
    let first_kept = if days == 0 { Day(0) } else { first_kept_day(clock(replica)?, days) };
    let before = first_kept.span().first.max(replica.view().erasures.expired.before);
    let amount = measure_patiently(replica, &Erasure { before, ..Erasure::default() }, None)?;
    Ok(Erased { before, amount, warning: None })
}

/// Keeps only today and so many days before it, from now on. Zero keeps all that is not erased yet.
pub fn keep_days(replica: &Replica, days: u32) -> Fallible<Erased> {
    let now = clock(replica)?;
    let mut erased = try_keep_days(replica, days)?;
    let first_kept = erased.before.day();
    replica.amend(Vec::new(), move |_, table| {
        table.set(key::KEEP_DAYS, &days, now);
        if days > 0 {
            expire(table, first_kept);
        }
        Ok(())
    })?;
    erased.warning = carry_out(replica)?;
    Ok(erased)
}

pub(super) fn clock(replica: &Replica) -> Fallible<Time> {
    let census = Census::of_majority(replica)?;
    census.clock(replica).ok_or(Refusal::NotFormed)
}

/// If the first try fails, it waits for the leaders to catch up.
pub(super) fn measure_patiently(
    replica: &Replica,
    erasure: &Erasure,
    vehicles: Option<&[VehicleId]>,
) -> Fallible<Amount> {
    measure::of_cluster(replica, erasure, vehicles).or_else(|_| {
        barrier::run(replica, &[Step::Repair])?;
        measure::of_cluster(replica, erasure, vehicles)
    })
}

/// Gives a warning where a node has too little room to rewrite its store.
fn carry_out(replica: &Replica) -> Fallible<Option<Refusal>> {
    // Erasing is a cure for a model that has outgrown memory, so a node with none is no failure.
    barrier::run(replica, &barrier::SETTLING)?;
    match barrier::run(replica, &[Step::Scrub]).map(drop) {
        Err(warning @ Refusal::NoRoomToScrub { .. }) => Ok(Some(warning)),
        outcome => outcome.map(|()| None),
    }
}

#[cfg(test)]
mod tests {
    use protocol::Origin;

    use super::*;
    use crate::testing::{Solo, fixes_at};

    const YEAR_2099: i64 = 4_070_908_800_000;

    fn forget_cab(solo: &Solo, before: Option<i64>, is_dry_run: bool) -> Fallible<Erased> {
        forget(&solo.replica, &Forget { vehicles: vec!["cab".into()], before: before.map(Time), is_dry_run })
    }

    #[test]
    fn a_fix_far_ahead_is_erased_and_bans_nothing_in_between() {
        let solo = Solo::new();
        let now = solo.replica.world.now();
        solo.write("cab", &fixes_at(&[1000, YEAR_2099]), Origin::File).unwrap();
        let erased = forget_cab(&solo, None, false).unwrap();
        assert_eq!((erased.before, erased.amount.fixes), (now.next(), 2));
        solo.write("cab", &fixes_at(&[1000, now.0 + 1000, YEAR_2099]), Origin::File).unwrap();
        assert_eq!(solo.replica.catalog().fixes, 1);
        assert!(forget_cab(&solo, Some(YEAR_2099), false).is_err());
    }

    #[test]
    fn one_vehicles_fast_clock_does_not_ban_another() {
        let solo = Solo::new();
        let now = solo.replica.world.now().0;
        solo.write("fast", &fixes_at(&[now + 3_000_000]), Origin::File).unwrap();
        solo.write("right", &fixes_at(&[now - 1000]), Origin::File).unwrap();
        let both = Forget { vehicles: vec!["fast".into(), "right".into()], before: None, is_dry_run: false };
        assert_eq!(forget(&solo.replica, &both).unwrap().amount.fixes, 2);
        for (vehicle, stored) in [("fast", 0), ("right", 1)] {
            solo.write(vehicle, &fixes_at(&[now + 60_000]), Origin::File).unwrap();
            assert_eq!(solo.replica.catalog().fixes, stored);
        }
    }

    #[test]
    fn a_dry_run_tells_what_a_cut_off_takes_and_takes_nothing() {
        let solo = Solo::new();
        solo.write("cab", &fixes_at(&[-90_000_000, 1000, 2000, 3000]), Origin::File).unwrap();
        for (is_dry_run, left) in [(true, 4), (false, 2)] {
            assert_eq!(forget_cab(&solo, Some(3000), is_dry_run).unwrap().amount.fixes, 2);
            assert_eq!(solo.replica.catalog().fixes, left);
        }
    }
}
