//! Makes one page of the log from what several nodes have of it.

use std::collections::BTreeMap;

use protocol::{Day, EventCursor, LogPart, NodeId, Partition, Run, VehicleId};

use crate::records::Fallible;
use crate::records::event::Logged;
use crate::records::rows::Content;
use crate::records::view::View;

pub struct Listed {
    pub vehicle: VehicleId,
    pub logged: Logged,
    /// A reader of this event is done with all numbers of its run from this one to its own.
    first_number: u64,
}

impl Listed {
    /// Moves a cursor past this event.
    pub fn note_read(&self, cursor: &mut EventCursor) {
        cursor.note_read(self.logged.run, self.first_number, self.logged.number);
    }
}

pub struct EventPage {
    pub events: Vec<Listed>,
    /// The cursor before the first of them.
    pub start: EventCursor,
    /// Whether more may be waiting.
    pub is_full: bool,
    /// All that was written before it has been read, by the end of the page.
    day: Day,
}

impl EventPage {
    pub fn end(&self) -> EventCursor {
        let mut cursor = self.start.clone();
        self.events.iter().for_each(|listed| listed.note_read(&mut cursor));
        cursor.day = Some(self.day);
        cursor
    }

    /// The others count as read.
    pub(super) fn keep_last(&mut self, count: usize) {
        for listed in self.events.drain(..self.events.len().saturating_sub(count)) {
            listed.note_read(&mut self.start);
        }
    }

    /// Those events count as read.
    pub(super) fn hide(&mut self, is_hidden: impl Fn(&Listed) -> bool) {
        for listed in self.events.extract_if(.., |listed| is_hidden(listed)) {
            listed.note_read(&mut self.start);
        }
    }
}

#[derive(Default)]
struct OfRun {
    highest: u64,
    events: BTreeMap<u64, (VehicleId, Logged)>,
    /// Where a node had more than it gave, the last number that it gave. Events beyond it are left for the next page.
    cut_at: Option<u64>,
    /// A number up to this one that no node gave is erased.
    sure_through: u64,
}

impl OfRun {
    fn acknowledged(&self) -> u64 {
        self.events.values().map(|(_, logged)| logged.acknowledged).max().unwrap_or(0)
    }
}

pub(super) struct Gathered {
    runs: BTreeMap<Run, OfRun>,
    /// Whether any write that a majority had must be in it.
    has_quorum: bool,
}

impl Gathered {
    pub fn new(view: &View, parts: Vec<(NodeId, LogPart)>, most: usize) -> Fallible<Self> {
        let has_caught_up = |(node, part): &&(NodeId, LogPart)| part.synced.covers(&view.ring.share(node));
        let witnesses: Vec<&NodeId> = parts.iter().filter(has_caught_up).map(|(node, _)| node).collect();
        let readable = view.ring.readable(|node| witnesses.contains(&node));
        let has_quorum = Partition::all().all(|partition| readable.contains(partition));
        let mut gathered = Self { runs: BTreeMap::new(), has_quorum };
        for (_, part) in parts {
            gathered.add(part, most)?;
        }
        Ok(gathered)
    }

    fn add(&mut self, part: LogPart, most: usize) -> Fallible<()> {
        for (run, highest) in part.runs {
            let of_run = self.runs.entry(run).or_default();
            of_run.highest = of_run.highest.max(highest);
        }
        let mut given = BTreeMap::<Run, usize>::new();
        for row in part.rows {
            let Content::Events(events) = Content::read(&row)? else { continue };
            for logged in events {
                let of_run = self.runs.entry(logged.run).or_default();
                let count = given.entry(logged.run).or_default();
                *count += 1;
                if *count == most {
                    of_run.cut_at = Some(of_run.cut_at.map_or(logged.number, |cut| cut.min(logged.number)));
                }
                of_run.events.insert(logged.number, (row.key.vehicle.clone(), logged));
            }
        }
        Ok(())
    }

    /// Whether it lacks an unread number that has been acknowledged.
    pub fn has_gaps(&self, after: &EventCursor) -> bool {
        self.runs.iter().any(|(&run, of_run)| {
            let mut missing = after.next_unread(run, 1);
            while of_run.events.contains_key(&missing) {
                missing = after.next_unread(run, missing + 1);
            }
            missing <= of_run.acknowledged().min(of_run.cut_at.unwrap_or(u64::MAX))
        })
    }

    /// `earlier` was gathered before this began.
    pub fn trust_gaps_of(&mut self, earlier: &Self) {
        for (run, of_run) in &mut self.runs {
            if self.has_quorum
                && let Some(earlier) = earlier.runs.get(run)
            {
                of_run.sure_through = earlier.acknowledged().min(of_run.cut_at.unwrap_or(u64::MAX));
            }
        }
    }

    pub fn before_last(&self, count: u64, today: Day) -> EventCursor {
        let mut cursor = EventCursor::default();
        cursor.day = Some(today);
        for (&run, of_run) in self.runs.iter().filter(|(_, of_run)| of_run.highest > count) {
            cursor.note_read(run, 1, of_run.highest - count);
        }
        cursor
    }

    pub fn page(self, after: &EventCursor, most: usize, today: Day) -> EventPage {
        let mut start = after.clone();
        if self.has_quorum {
            start.keep_runs(|run| self.runs.contains_key(&run));
        }
        let mut ordered = Vec::new();
        for (run, of_run) in self.runs {
            let events = in_order(run, of_run, &mut start);
            // A clock that is put back must not reorder a run.
            let mut latest = events.first().map(|listed| listed.logged.written).unwrap_or_default();
            for listed in events {
                latest = latest.max(listed.logged.written);
                ordered.push((latest, listed));
            }
        }
        ordered.sort_by_key(|(written, _)| *written);
        let is_full = ordered.len() >= most;
        let events: Vec<Listed> = ordered.into_iter().take(most).map(|(_, listed)| listed).collect();
        let day_of = |listed: Option<&Listed>| listed.map_or(today, |listed| listed.logged.day().min(today));
        start.day = Some(after.day.unwrap_or(day_of(events.first())));
        let day = if is_full { day_of(events.last()) } else { today };
        EventPage { events, start, is_full, day }
    }
}

/// One run's events, each with the erased numbers before it. Those that follow no unread event go to `start`.
fn in_order(run: Run, of_run: OfRun, start: &mut EventCursor) -> Vec<Listed> {
    let OfRun { events, cut_at, sure_through, .. } = of_run;
    let erased_at_start = events.keys().next().map_or(sure_through, |first| sure_through.min(first - 1));
    if erased_at_start > 0 {
        start.note_read(run, 1, erased_at_start);
    }
    let mut listed = Vec::new();
    let mut previous = 0;
    for (number, (vehicle, logged)) in events {
        if cut_at.is_some_and(|cut| number > cut) {
            break;
        }
        let first_number = if number <= sure_through + 1 { previous + 1 } else { number };
        listed.push(Listed { vehicle, logged, first_number });
        previous = number;
    }
    listed
}
