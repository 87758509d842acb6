//! Reads the log of events, and adds to it.

use std::collections::BTreeSet;

use protocol::{Done, EventCursor, LogPart, NodeId, Partition, Refusal, Request, RingId, Span, Time, VehicleId};

use super::merge::Gathered;
pub use super::merge::{EventPage, Listed};
use crate::records::Fallible;
use crate::records::assignment::Assignment;
use crate::records::coverage::SetKey;
use crate::records::event::Event;
use crate::records::rows::Content;
use crate::runtime::call::{SYNC, call_all};
use crate::runtime::mail::ToTeller;
use crate::runtime::replica::Replica;
use crate::sync::census::reachable;

/// What this node has.
pub(super) fn part(replica: &Replica, ring: RingId, after: &EventCursor, most: usize) -> Fallible<LogPart> {
    let stored = replica.stored.load_full();
    let synced = replica.synced();
    let runs: Vec<_> = stored.catalog.runs(replica.view().first_logged_day).collect();
    let mut rows = Vec::new();
    for &(run, highest) in &runs {
        if most > 0 && after.next_unread(run, 1) <= highest {
            rows.extend(replica.reader().unread(run, after, most)?);
        }
    }
    // Under another ring, it may have handed rows off meanwhile.
    if stored.ring != ring || replica.stored.load().ring != ring {
        return Err(Refusal::OtherRing);
    }
    Ok(LogPart { synced, runs, rows })
}

/// From all nodes that answer in time. Fails unless every partition has a holder among those.
fn gather(replica: &Replica, after: &EventCursor, most: usize) -> Fallible<Gathered> {
    let view = replica.view();
    let request = Request::Events { ring: view.ring.id(), after: after.clone(), most };
    let replies = call_all::<LogPart>(replica, reachable(replica).into_iter().map(|node| (node, request.clone())));
    let parts: Vec<(NodeId, LogPart)> =
        replies.into_iter().filter_map(|(node, part)| Some((node, part.ok()?))).collect();
    let is_held = |partition: &Partition| parts.iter().any(|(_, part)| part.synced.contains(*partition));
    if let Some(partition) = Partition::all().find(|partition| !is_held(partition)) {
        return Err(replica.unserved(partition));
    }
    Gathered::new(&view, parts, most)
}

/// The first so many events that a cursor has not read, in the order of their writing.
pub fn read(replica: &Replica, after: &EventCursor, most: usize) -> Fallible<EventPage> {
    if after.day.is_some_and(|day| day < replica.view().first_logged_day) {
        return Err(Refusal::CursorTooOld);
    }
    let today = replica.log_time().day();
    let mut gathered = gather(replica, after, most)?;
    // A number that is missing now may have been written since. It is gone for good only if a second look misses it too.
    if gathered.has_gaps(after) {
        let first_look = gathered;
        gathered = gather(replica, after, most)?;
        gathered.trust_gaps_of(&first_look);
    }
    let mut page = gathered.page(after, most, today);
    let view = replica.view();
    page.hide(|listed| view.erasures.of(&listed.vehicle).erases(listed.logged.time()));
    Ok(page)
}

/// The cursor of a reader that wants only what is written from now on.
pub fn present_cursor(replica: &Replica) -> Fallible<EventCursor> {
    cursor_before_last(replica, 0)
}

/// It has read all but the last so many numbers of each run.
fn cursor_before_last(replica: &Replica, count: usize) -> Fallible<EventCursor> {
    Ok(gather(replica, &EventCursor::default(), 0)?.before_last(count as u64, replica.log_time().day()))
}

/// The last so many events; fewer where some of those were erased.
pub fn last(replica: &Replica, count: usize) -> Fallible<EventPage> {
    /// More than all runs have of their last events, and of those that come meanwhile.
    const MOST: usize = 10_000;
    let mut page = read(replica, &cursor_before_last(replica, count)?, MOST)?;
    page.keep_last(count);
    Ok(page)
}

/// Of vehicles that this node leads. Returns once a majority have them; none is written twice.
pub fn tell(replica: &Replica, events: Vec<(VehicleId, Event)>) -> Fallible<()> {
    replica.mail.teller.ask(2 * SYNC, |stored| ToTeller::Tell { events, stored }).map(|Done| ())
}

/// Whether a live write, of the days that the log keeps, brought a vehicle's fixes of about this time.
pub fn came_live(replica: &Replica, vehicle: &VehicleId, time: Time) -> Fallible<bool> {
    let coverage = replica.reader().coverage(&replica.catalog(), vehicle)?;
    Ok(coverage.spans(SetKey::LIVE).any(|hour| hour.overlaps(Span::instant(time))))
}

/// The times of a vehicle's lone fixes that were dated ahead when they came.
pub fn doubted(replica: &Replica, vehicle: &VehicleId) -> Fallible<BTreeSet<Time>> {
    Ok(replica.reader().coverage(&replica.catalog(), vehicle)?.doubted().clone())
}

/// As this node stores it.
pub fn assignment(replica: &Replica, vehicle: &VehicleId) -> Fallible<Option<Assignment>> {
    let stored = replica.reader().row(&Assignment::key(vehicle))?;
    match stored.and_then(|row| row.without(replica.view().erasures.of(vehicle))) {
        Some(Content::Assignment(assignment)) => Ok(Some(assignment)),
        _ => Ok(None),
    }
}
