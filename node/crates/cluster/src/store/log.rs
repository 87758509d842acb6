//! The index of events by run and number. This layout is stored.
//!
//! An event's segment ends in its run and its number, big-endian. The index has those sixteen bytes as a key, and the
//! key of the event's row as its value.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use protocol::{EventCursor, Row, RowKey, Run};

use super::disk::{Change, Space};
use super::reader::Reader;
use super::segment;
use crate::records::Fallible;
use crate::records::event::Logged;
use crate::records::rows::Content;

const KEY_BYTES: usize = 16;

pub(super) fn key(run: Run, number: u64) -> Vec<u8> {
    [run.0.to_be_bytes(), number.to_be_bytes()].concat()
}

/// From the end of an event's place, or from a key of the index.
pub(super) fn run_and_number(place: &[u8]) -> Option<(Run, u64)> {
    let (rest, number) = place.split_last_chunk()?;
    Some((Run(u64::from_be_bytes(*rest.last_chunk()?)), u64::from_be_bytes(*number)))
}

/// The change to the index that goes with one to an event's segment.
pub(super) fn mirror(change: &Change) -> Change {
    let (row, key) = change.key.split_at(change.key.len().saturating_sub(KEY_BYTES));
    Change { space: Space::Log, key: key.into(), value: change.value.as_ref().map(|_| row.into()) }
}

impl Reader<'_> {
    /// The first so many events of a run that a cursor has not read, in order, each as a row.
    pub fn unread(&self, run: Run, after: &EventCursor, most: usize) -> Fallible<Vec<Row>> {
        let mut rows = Vec::new();
        let from = key(run, after.next_unread(run, 1));
        self.disk.scan_from(Space::Log, &run.0.to_be_bytes(), &from, &mut |key, row| {
            let is_unread = run_and_number(key).is_some_and(|(_, number)| after.next_unread(run, number) == number);
            if is_unread
                && let Some(row_key) = RowKey::from_bytes(row)
                && let Some(value) = self.disk.get(Space::Segments, &[row, key].concat())?
            {
                let logged: Logged = segment::read_record(&value).ok_or_else(|| self.report_damage(&row_key))?;
                rows.push(logged.row(&row_key.vehicle));
            }
            Ok(if rows.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(rows)
    }

    /// Those of one row.
    pub fn events(&self, key: &RowKey) -> Fallible<BTreeSet<Logged>> {
        match self.row(key)? {
            Some(Content::Events(events)) => Ok(events),
            _ => Ok(BTreeSet::new()),
        }
    }
}
