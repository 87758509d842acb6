//! One stream's reading of the log of events.

use cluster::Replica;
use cluster::events::{self, Listed};
use protocol::{EventCursor, Refusal};

use super::events::{Event, MOST_EVENTS, parse_cursor};
use crate::problem::Outcome;

pub(super) struct EventFeed {
    cursor: EventCursor,
    /// Where only the crossings of one set are wanted, or of one of its zones.
    zones: Option<String>,
    zone: Option<String>,
    pub is_in_backlog: bool,
}

impl EventFeed {
    /// It blocks. With no `last_id`, it begins now.
    pub fn new(replica: &Replica, last_id: Option<&str>, zones: Option<String>, zone: Option<String>) -> Outcome<Self> {
        let cursor = parse_cursor(replica, last_id.unwrap_or("now"))?;
        events::read(replica, &cursor, 1)?;
        Ok(Self { cursor, zones, zone, is_in_backlog: false })
    }

    fn wants(&self, listed: &Listed) -> bool {
        let fits = |wanted: &Option<String>, name: &String| wanted.as_ref().is_none_or(|wanted| wanted == name);
        match listed.logged.event.what.zone() {
            Some(zone) => fits(&self.zones, &zone.set) && fits(&self.zone, &zone.id),
            None => self.zone.is_none(),
        }
    }

    /// Appends what is new, as server-sent events. It blocks. What cannot be read now is read by a later call.
    pub fn read(&mut self, replica: &Replica, out: &mut Vec<u8>) {
        self.is_in_backlog = false;
        let page = match events::read(replica, &self.cursor, MOST_EVENTS) {
            Ok(page) => page,
            Err(Refusal::CursorTooOld) => {
                self.cursor = EventCursor::default();
                out.extend(
                    b"event: missed\ndata: {\"detail\":\"this reader was too slow, and events have expired\"}\n\n",
                );
                return;
            }
            Err(_) => return,
        };
        let mut cursor = page.start.clone();
        for listed in &page.events {
            listed.note_read(&mut cursor);
            if self.wants(listed) {
                let data = serde_json::json!(Event::new(listed));
                out.extend(
                    format!("event: {}\ndata: {data}\nid: {cursor}\n\n", listed.logged.event.what.kind()).bytes(),
                );
            }
        }
        self.cursor = page.end();
        self.is_in_backlog = page.is_full;
    }
}
