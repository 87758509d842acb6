//! A reader that follows the log of events through every fault, and what it must have read in the end.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use cluster::{Content, Coverage, Event, EventId, Happening, Replica, SetKey, events};
use protocol::{EventCursor, Refusal, Row, Time, VehicleId};
use traces::Fix;
use zones::{Index, ZoneSet};

use crate::oracle::ROADS;

pub const SET: &str = "quarters";
/// Few, so that a reader often stops in the middle of a run.
const PAGE: usize = 7;

/// Four by four squares over the city.
pub static ZONES: LazyLock<ZoneSet> = LazyLock::new(|| {
    let roads::Bounds { west, south, east, north } = ROADS.bounds();
    let square = |number: u32| {
        let corner = |right: u32, up: u32| {
            let lon = west + (east - west) * f64::from(number % 4 + right) / 4.0;
            [lon, south + (north - south) * f64::from(number / 4 + up) / 4.0]
        };
        let ring = [corner(0, 0), corner(1, 0), corner(1, 1), corner(0, 1), corner(0, 0)];
        let geometry = serde_json::json!({"type": "Polygon", "coordinates": [ring]});
        serde_json::json!({"type": "Feature", "properties": {"name": number.to_string()}, "geometry": geometry})
    };
    let all = serde_json::json!({"type": "FeatureCollection", "features": Vec::from_iter((0..16).map(square))});
    zones::parse(all.to_string().as_bytes(), None).expect("squares are zones")
});
static INDEX: LazyLock<Index> = LazyLock::new(|| Index::new(&ZONES));

#[derive(Clone, Default)]
pub struct Follower {
    cursor: EventCursor,
    read: BTreeMap<EventId, (VehicleId, Event)>,
}

impl Follower {
    /// Reads one page, and says whether more may wait. The cursor goes through its text, as a client's does.
    pub fn read_page(&mut self, replica: &Replica) -> Result<bool> {
        let page = events::read(replica, &self.cursor, PAGE)?;
        self.cursor = page.end().to_string().parse().map_err(anyhow::Error::msg)?;
        for listed in page.events {
            self.read.insert(listed.logged.event.id, (listed.vehicle, listed.logged.event));
        }
        Ok(page.is_full)
    }

    /// The crossings that it has read of a vehicle, less those withdrawn.
    fn standing(&self, vehicle: &VehicleId) -> BTreeSet<(Fix, bool, String)> {
        let events = || self.read.values().filter(|(of, _)| of == vehicle).map(|(_, event)| event);
        let withdrawn = events().filter_map(|event| match event.what {
            Happening::Withdrawn { of, .. } => Some(of),
            _ => None,
        });
        let withdrawn: BTreeSet<EventId> = withdrawn.collect();
        let crossing = |event: &Event| match &event.what {
            Happening::Entered(zone) => Some((event.fix, true, zone.id.clone())),
            Happening::Left(zone) => Some((event.fix, false, zone.id.clone())),
            _ => None,
        };
        events().filter(|event| !withdrawn.contains(&event.id)).filter_map(crossing).collect()
    }
}

/// What all nodes store of one vehicle.
#[derive(Default)]
struct Stored {
    fixes: BTreeSet<Fix>,
    coverages: Vec<Coverage>,
}

impl Stored {
    fn covers(&self, set: SetKey, fix: &Fix) -> bool {
        self.coverages.iter().any(|coverage| coverage.covers(set, Time(fix.time)))
    }
}

fn by_vehicle(rows: &[Row]) -> Result<BTreeMap<VehicleId, Stored>> {
    let mut vehicles = BTreeMap::<VehicleId, Stored>::new();
    for row in rows {
        let stored = vehicles.entry(row.key.vehicle.clone()).or_default();
        match Content::read(row)? {
            Content::Fixes(fixes) => stored.fixes.extend(fixes),
            Content::Coverage(coverage) => stored.coverages.push(coverage),
            _ => {}
        }
    }
    Ok(vehicles)
}

/// Of a cluster that has healed. `rows` are all that it stores, and `live` the live writes that it acknowledged.
pub fn check(
    replica: &Replica,
    rows: &[Row],
    live: &[Row],
    mut follower: Follower,
    had_slow_clock: bool,
) -> Result<()> {
    let view = replica.view();
    // A node that was alone with a clock a year behind has written events that have since expired.
    let from_1970: EventCursor = "0".parse().map_err(anyhow::Error::msg)?;
    if had_slow_clock && events::read(replica, &from_1970, PAGE).err() == Some(Refusal::CursorTooOld) {
        return Ok(());
    }
    let set = SetKey::of(SET, &view.zones[SET].id);
    let mut newcomer = Follower::default();
    while follower.read_page(replica)? {}
    while newcomer.read_page(replica)? {}
    let live = by_vehicle(live)?;
    for (vehicle, stored) in by_vehicle(rows)? {
        let erasure = view.erasures.of(&vehicle);
        if stored.fixes.is_empty() || view.erasures.forgotten.contains_key(&vehicle) || erasure.before > Time(0) {
            let is_erased = |(fix, ..): &(Fix, bool, String)| erasure.erases(Time(fix.time));
            ensure!(!newcomer.standing(&vehicle).iter().any(is_erased), "an erased event of {vehicle} is read");
            continue;
        }
        let mut live_fixes = live.get(&vehicle).into_iter().flat_map(|live| &live.fixes);
        ensure!(live_fixes.all(|fix| stored.covers(set, fix)), "a live fix of {vehicle} is not covered");
        let fixes: Vec<Fix> = stored.fixes.iter().filter(|fix| stored.covers(set, fix)).copied().collect();
        let named =
            |crossing: fleet::Crossing| (crossing.fix, crossing.enters, ZONES.zones[crossing.zone as usize].id.clone());
        let expected: BTreeSet<_> = fleet::crossings(&fixes, &*INDEX).into_iter().map(named).collect();
        for (who, reader) in [("a new reader", &newcomer), ("a reader through the faults", &follower)] {
            let found = reader.standing(&vehicle);
            let difference = Vec::from_iter(found.symmetric_difference(&expected));
            ensure!(
                difference.is_empty(),
                "the crossings of {vehicle} differ for {who}: {difference:?} of {}",
                expected.len()
            );
        }
    }
    Ok(())
}
