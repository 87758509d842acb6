//! Reads the Writer's rows, from any thread.

use std::ops::ControlFlow;

use protocol::{Kind, Refusal, RowKey, Span, VehicleId};
use traces::Fix;

use super::catalog::Catalog;
use super::disk::{Disk, Space};
use super::segment;
use super::segment::{place_of_time, read_row};
use crate::records::Fallible;
use crate::records::coverage::Coverage;
use crate::records::rows::Content;

/// Is told of each row that is found damaged.
pub(crate) trait DamageWitness: Sync {
    fn note_damage(&self, key: &RowKey);
}

pub(crate) struct Reader<'a> {
    pub disk: &'a dyn Disk,
    pub witness: &'a dyn DamageWitness,
}

impl Reader<'_> {
    pub fn row(&self, key: &RowKey) -> Fallible<Option<Content>> {
        let row = read_row(self.disk, Space::Segments, key)?;
        if row.is_damaged { Err(self.report_damage(key)) } else { Ok(row.content) }
    }

    /// In order. Reads only the segments that reach into `times`.
    pub fn fixes(&self, catalog: &Catalog, vehicle: &VehicleId, times: Span) -> Fallible<Vec<Fix>> {
        let mut fixes = Vec::new();
        for (key, _) in catalog.days(vehicle, Kind::Fixes, times) {
            self.disk.scan_from(
                Space::Segments,
                &key.to_bytes(),
                &place_of_time(key, times.first),
                &mut |_, value| {
                    segment::read_fixes(value, &mut fixes).ok_or_else(|| self.report_damage(key))?;
                    let is_past = fixes.last().is_some_and(|last| last.time >= times.last.0);
                    Ok(if is_past { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
                },
            )?;
        }
        fixes.retain(|fix| (times.first.0..=times.last.0).contains(&fix.time));
        Ok(fixes)
    }

    /// Of all the days of its writing.
    pub fn coverage(&self, catalog: &Catalog, vehicle: &VehicleId) -> Fallible<Coverage> {
        let mut all = Coverage::default();
        for (key, _) in catalog.days(vehicle, Kind::Coverage, Span::ALWAYS) {
            if let Some(Content::Coverage(coverage)) = self.row(key)? {
                all.merge(coverage);
            }
        }
        Ok(all)
    }

    pub(super) fn report_damage(&self, key: &RowKey) -> Refusal {
        self.witness.note_damage(key);
        Refusal::Damaged { vehicle: key.vehicle.clone() }
    }
}
