//! What the clocks of a city show.

use std::sync::Mutex;

use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

/// A time zone that is cheap to copy. The default is UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clocks(Option<&'static TimeZone>);

impl Clocks {
    /// None for a name that is no time zone. The rules are those built into the program, so all nodes have the same.
    pub fn named(name: &str) -> Option<Self> {
        /// Each zone that was ever named is kept, once. There are some hundred.
        static KEPT: Mutex<Vec<&'static TimeZone>> = Mutex::new(Vec::new());
        let zone = TimeZoneDatabase::bundled().get(name).ok()?;
        let name = zone.iana_name()?;
        if name == "UTC" {
            return Some(Self(None));
        }
        let mut kept = KEPT.lock().ok()?;
        if let Some(&known) = kept.iter().find(|known| known.iana_name() == Some(name)) {
            return Some(Self(Some(known)));
        }
        kept.push(Box::leak(zone.into()));
        Some(Self(kept.last().copied()))
    }

    pub fn name(self) -> &'static str {
        self.0.and_then(TimeZone::iana_name).unwrap_or("UTC")
    }

    /// Unix milliseconds, moved by as much as the clocks are then ahead of UTC.
    pub fn local(self, time: i64) -> i64 {
        let Some(zone) = self.0 else { return time };
        let offset = Timestamp::from_millisecond(time).map_or(0, |instant| zone.to_offset(instant).seconds());
        time + 1000 * i64::from(offset)
    }
}
