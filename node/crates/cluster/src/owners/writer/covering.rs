//! Gives each live write the coverage that it adds. Every holder does so for itself, so none has to travel.

use foldhash::HashMap;
use protocol::{Day, Kind, RowKey, Span, VehicleId};

use crate::records::coverage::{Coverage, SetKey, whole_hours, whole_minutes};
use crate::records::view::View;

#[derive(Default)]
pub(super) struct Covering {
    sets: Vec<SetKey>,
    today: Day,
    /// What each vehicle's last write has stored in today's row, so that most writes need not look there.
    last: HashMap<VehicleId, Span>,
}

impl Covering {
    pub fn follow(&mut self, view: &View, today: Day) {
        let sets: Vec<SetKey> = view.zones.iter().map(|(name, file)| SetKey::of(name, &file.id)).collect();
        if sets != self.sets || today != self.today {
            *self = Self { sets, today, last: HashMap::default() };
        }
    }

    pub fn has_zones(&self) -> bool {
        !self.sets.is_empty()
    }

    /// For whenever rows may have been lost or deleted.
    pub fn forget(&mut self) {
        self.last.clear();
    }

    /// None where the vehicle's last write has covered these times.
    pub fn cover(&mut self, vehicle: &VehicleId, times: Span) -> Option<(RowKey, Coverage)> {
        if !times.first.is_timed() || self.last.get(vehicle).is_some_and(|last| last.covers(times)) {
            return None;
        }
        let covered = if self.has_zones() { whole_minutes(times) } else { whole_hours(times) };
        self.last.insert(vehicle.clone(), covered);
        Some((RowKey::of_day(vehicle, Kind::Coverage, self.today), Coverage::of_write(times, &self.sets)))
    }
}
