//! Reads the Writer's rows, from any thread.

use std::ops::ControlFlow;

use protocol::{Kind, Refusal, RowKey, Span, VehicleId};
use traces::Fix;

use super::catalog::Catalog;
use super::piece::{self, place_of_time, read_row};
use crate::disk::{Disk, Space};
use crate::mail::{Mail, ToWriter};
use crate::rows::Content;
use crate::world::{Fallible, World};

pub(crate) struct Reader<'a> {
    pub disk: &'a dyn Disk,
    pub world: &'a dyn World,
}

impl Reader<'_> {
    pub fn row(&self, key: &RowKey) -> Fallible<Option<Content>> {
        let row = read_row(self.disk, Space::Pieces, key)?;
        if row.is_damaged { Err(self.report_damage(key)) } else { Ok(row.content) }
    }

    /// In order. Reads only the pieces that reach into `times`.
    pub fn fixes(&self, catalog: &Catalog, vehicle: &VehicleId, times: Span) -> Fallible<Vec<Fix>> {
        let mut fixes = Vec::new();
        for (key, _) in catalog.days(vehicle, Kind::Fixes, times) {
            self.disk.scan_from(
                Space::Pieces,
                &key.to_bytes(),
                &place_of_time(key, times.first),
                &mut |_, value| {
                    piece::read_fixes(value, &mut fixes).ok_or_else(|| self.report_damage(key))?;
                    let is_past = fixes.last().is_some_and(|last| last.time >= times.last.0);
                    Ok(if is_past { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
                },
            )?;
        }
        fixes.retain(|fix| (times.first.0..=times.last.0).contains(&fix.time));
        Ok(fixes)
    }

    fn report_damage(&self, key: &RowKey) -> Refusal {
        self.world.post(Mail::Writer(ToWriter::Damaged(key.clone())));
        Refusal::Damaged { vehicle: key.vehicle.clone() }
    }
}
