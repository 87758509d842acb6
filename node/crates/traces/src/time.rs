//! Times as people write them, to Unix milliseconds and back.

use std::cell::Cell;

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

pub const DAY: i64 = 86_400_000;
/// The start of the year 9000.
pub const LATEST: i64 = 221_845_392_000_000;

const UNREADABLE: &str = "unreadable time";
const AMBIGUOUS: &str = "day and month are ambiguous (pass --date-order dmy or mdy)";

const DATES: [&str; 14] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%b %d %Y",
    "%d %B %Y",
    "%B %d %Y",
    "%a %d %b %Y",
    "%Y%m%d",
    "%Y:%m:%d",
];
const DAY_FIRST: [&str; 3] = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 3] = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"];
const CLOCKS: [&str; 8] = [
    "%H:%M:%S%.f",
    "%H:%M",
    "%I:%M:%S%.f %p",
    "%I:%M %p",
    "%H:%M:%S%.f %z",
    "%H:%M:%S%.f%:z",
    "%H:%M:%S%.f%z",
    "%H:%M:%S%.f%:::z",
];

/// Which comes first in a date such as 05/06/2008.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    /// The order that a date proves, by having a part above 12.
    pub fn shown_by(text: &str) -> Option<Self> {
        let mut parts = text.trim().split(['/', '-']).map(|part| part.parse::<u32>().ok());
        match (parts.next()??, parts.next()??) {
            (13..=31, 1..=12) => Some(Self::DayFirst),
            (1..=12, 13..=31) => Some(Self::MonthFirst),
            _ => None,
        }
    }
}

/// Reads the times of one file.
#[derive(Clone, Debug)]
pub struct Clock {
    zone: TimeZone,
    order: Option<DateOrder>,
    /// The pattern that last fitted, since a file nearly always keeps to one.
    pattern: String,
    /// Where the time that was last read occurred twice, since the clocks went back: its second instant.
    repeat: Cell<Option<i64>>,
    /// Each vehicle's last time, in a zone whose clocks may go back.
    last_times: HashMap<String, i64>,
}

impl Default for Clock {
    fn default() -> Self {
        Self::new(TimeZone::UTC, None)
    }
}

impl Clock {
    /// `zone` is for times that state no offset.
    pub fn new(zone: TimeZone, order: Option<DateOrder>) -> Self {
        Self { zone, order, pattern: String::new(), repeat: Cell::default(), last_times: HashMap::default() }
    }

    pub fn parse(&mut self, text: &str) -> Result<i64, &'static str> {
        self.repeat.set(None);
        let text = text.trim();
        if text.is_empty() {
            return Err("no time");
        }
        if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b',') {
            return self.numeric(text);
        }
        if text.contains(['E', 'e']) && text.replace(',', ".").parse::<f64>().is_ok() {
            return Err("time in scientific notation, which has lost its seconds");
        }
        let time = self.iso(text).map_or_else(|| self.spelled(text), Ok)?;
        (0..LATEST).contains(&time).then_some(time).ok_or("time before 1970 or after 8999")
    }

    fn numeric(&self, text: &str) -> Result<i64, &'static str> {
        if text.len() == 14
            && text.starts_with("20")
            && let Ok(civil) = DateTime::strptime("%Y%m%d%H%M%S", text)
        {
            return self.instant(civil, None).ok_or(UNREADABLE);
        }
        let number: f64 = text.parse().or_else(|_| text.replace(',', ".").parse()).map_err(|_| UNREADABLE)?;
        let decimals = text.find(['.', ',']).map_or(0, |point| text.len() - point - 1);
        if (30_000.0..60_000.0).contains(&number) && decimals > 3 {
            return Err("time as a spreadsheet's day number (format the column as a date and time)");
        }
        from_epoch(number)
    }

    fn iso(&self, text: &str) -> Option<i64> {
        let pieces = Pieces::parse(text).ok()?;
        let civil = pieces.date().to_datetime(pieces.time()?);
        self.instant(civil, pieces.to_numeric_offset())
    }

    /// Of a time that occurred twice, the first.
    fn instant(&self, civil: DateTime, offset: Option<Offset>) -> Option<i64> {
        if let Some(offset) = offset {
            return Some(offset.to_timestamp(civil).ok()?.as_millisecond());
        }
        let both = self.zone.to_ambiguous_timestamp(civil);
        let first = both.compatible().ok()?.as_millisecond();
        self.repeat.set(Some(both.later().ok()?.as_millisecond()).filter(|&second| second > first));
        Some(first)
    }

    /// For the time that was just read. If it occurred twice, gives the instant that is nearer to the vehicle's time
    /// before it in the file.
    pub fn choose_by_order(&mut self, vehicle: &str, first: i64) -> Option<i64> {
        if self.zone.to_fixed_offset().is_ok() {
            return None;
        }
        if !self.last_times.contains_key(vehicle) {
            self.last_times.insert(vehicle.into(), first);
        }
        let last = self.last_times.get_mut(vehicle)?;
        let nearer = |second: i64| if last.abs_diff(second) < last.abs_diff(first) { second } else { first };
        let chosen = self.repeat.take().map(nearer);
        *last = chosen.unwrap_or(first);
        chosen
    }

    /// Reads a date and a time of day from two cells. The second may also be a whole time.
    pub fn parse_apart(&mut self, date: &str, time: &str) -> Result<i64, &'static str> {
        let digits = time.bytes().take_while(u8::is_ascii_digit).count();
        match (digits, time.as_bytes().get(digits)) {
            (1..=2, Some(b':')) => self.parse(&format!("{date} {time}")),
            _ if date.is_empty() => self.parse(time),
            (6, None | Some(b'.')) => self.parse(&format!("{date} {}:{}:{}", &time[..2], &time[2..4], &time[4..])),
            (1..=5, None) => Err("a short number is ambiguous as a time of day (write it as HH:MM:SS)"),
            _ => self.parse(time),
        }
    }

    fn spelled(&mut self, text: &str) -> Result<i64, &'static str> {
        let text = text.replace(", ", " ").replace(" UTC", " +0000").replace(" GMT", " +0000").replace('\u{202f}', " ");
        if let Some(time) = self.with(&self.pattern, &text) {
            return Ok(time);
        }
        let fitting = |dates: &[&str]| {
            let mut patterns = dates.iter().flat_map(|date| CLOCKS.map(|clock| format!("{date} {clock}")));
            patterns.find_map(|pattern| Some((self.with(&pattern, &text)?, pattern)))
        };
        let found = match (fitting(&DATES), self.order.or(DateOrder::shown_by(&text))) {
            (Some(found), _) => found,
            (None, Some(DateOrder::DayFirst)) => fitting(&DAY_FIRST).ok_or(UNREADABLE)?,
            (None, Some(DateOrder::MonthFirst)) => fitting(&MONTH_FIRST).ok_or(UNREADABLE)?,
            (None, None) => {
                let ((one, _), (other, _)) = fitting(&DAY_FIRST).zip(fitting(&MONTH_FIRST)).ok_or(UNREADABLE)?;
                return if one == other { Ok(one) } else { Err(AMBIGUOUS) };
            }
        };
        self.pattern = found.1;
        Ok(found.0)
    }

    fn with(&self, pattern: &str, text: &str) -> Option<i64> {
        let parsed = strtime::parse(pattern, text).ok().filter(|parsed| parsed.year() > Some(1900))?;
        self.instant(parsed.to_datetime().ok()?, parsed.offset())
    }

    /// Reads a JSON number or string.
    pub fn parse_json(&mut self, value: &serde_json::Value) -> Result<i64, &'static str> {
        match value {
            serde_json::Value::Number(number) => from_epoch(number.as_f64().ok_or(UNREADABLE)?),
            serde_json::Value::String(text) => self.parse(text),
            serde_json::Value::Null => Err("no time"),
            _ => Err(UNREADABLE),
        }
    }
}

/// Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by size.
pub fn from_epoch(number: f64) -> Result<i64, &'static str> {
    let scales = [(1e11, 1e3), (1e14, 1.0), (1e17, 1e-3), (1e20, 1e-6)];
    let scale = scales.iter().find(|(below, _)| (0.0..*below).contains(&number));
    scale.map(|(_, scale)| (number * scale + 0.5) as i64).ok_or("time before 1970 or after 8999")
}

/// RFC 3339 in UTC. None for the stand-in time of a track that had no times.
pub fn format(time: i64) -> Option<String> {
    Some(Timestamp::from_millisecond(time).ok().filter(|_| time >= 0)?.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_agree() {
        let spellings = [
            "1211036400",
            "1211036400000",
            "1211036400,0",
            "2008-05-17T15:00:00Z",
            "2008-05-17 17:00:00+02:00",
            "2008-05-17 15:00",
            "2008/05/17 15:00:00",
            "2008/05/17 17:00:00+02",
            "2008/05/17 20:30:00.000+0530",
            "17.05.2008 15:00:00",
            "5/17/2008 3:00:00 PM",
            "17/05/08 15:00",
            "May 17, 2008 3:00 PM",
            "Sat, 17 May 2008 15:00:00 GMT",
            "20080517150000",
            "2008-05-17 15:00:00 UTC",
        ];
        for text in spellings {
            assert_eq!(Clock::default().parse(text), Ok(1_211_036_400_000), "{text}");
        }
    }

    #[test]
    fn a_date_that_reads_two_ways_is_refused_until_the_order_is_given() {
        assert_eq!(Clock::default().parse("05/06/2008 10:00"), Err(AMBIGUOUS));
        let time = Clock::new(TimeZone::UTC, Some(DateOrder::DayFirst)).parse("05/06/2008 10:00");
        assert_eq!(time.ok().and_then(format).unwrap(), "2008-06-05T10:00:00Z");
    }

    #[test]
    fn the_zone_applies_only_where_no_offset_is_stated() {
        let mut clock = Clock::new(TimeZone::get("America/Los_Angeles").unwrap(), None);
        assert_eq!(clock.parse("2008-05-17 08:00:00"), clock.parse("2008-05-17T15:00:00Z"));
    }
}
