//! Rollups summed into groups of local time, vehicle or zone.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use zones::ZoneSet;

use crate::rollup::QUARTER;
use crate::{Period, Rollup, Totals};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum By {
    Total,
    Hour,
    Weekday,
    WeekdayHour,
    Day,
    Vehicle,
    Zone,
}

impl FromStr for By {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}

/// Only the parts that the report is grouped by are set.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Group {
    /// From 0 for Monday.
    pub weekday: i8,
    pub hour: i8,
    /// A date, a vehicle or a zone.
    pub name: String,
}

/// For each group, its totals and the local days (as yyyymmdd) on which it has fixes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report(pub BTreeMap<Group, (Totals, BTreeSet<i32>)>);

impl Report {
    pub fn total(&self) -> Totals {
        let mut total = Totals::default();
        self.0.values().for_each(|(totals, _)| total.add(totals));
        total
    }

    pub fn merged(mut self, other: Self) -> Self {
        for (group, (totals, days)) in other.0 {
            let sum = self.0.entry(group).or_default();
            sum.0.add(&totals);
            sum.1.extend(days);
        }
        self
    }
}

pub struct Reporter<'a> {
    by: By,
    timezone: &'a TimeZone,
    period: &'a Period,
    vehicles: Vec<String>,
    /// For each quarter: its local day, and its group where that depends on the time.
    calendar: HashMap<u32, (i32, u32)>,
    sums: HashMap<(i32, u32), Totals>,
}

impl<'a> Reporter<'a> {
    pub fn new(by: By, timezone: &'a TimeZone, period: &'a Period) -> Self {
        Self { by, timezone, period, vehicles: Vec::new(), calendar: HashMap::default(), sums: HashMap::default() }
    }

    pub fn add(&mut self, vehicle: &str, rollup: &Rollup) {
        let overlaps = |start: i64| start + QUARTER > self.period.start && start < self.period.end;
        for cells in rollup.0.chunk_by(|a, b| a.quarter == b.quarter) {
            let start = i64::from(cells[0].quarter) * QUARTER;
            if !overlaps(start) {
                continue;
            }
            let (day, of_time) =
                *self.calendar.entry(cells[0].quarter).or_insert_with(|| slot(self.by, local(self.timezone, start)));
            for cell in cells {
                let group = match self.by {
                    By::Vehicle => self.vehicles.len() as u32,
                    By::Zone => cell.zone,
                    _ => of_time,
                };
                self.sums.entry((day, group)).or_default().add(&cell.totals);
            }
        }
        self.vehicles.push(vehicle.to_owned());
    }

    /// `zones` are those that the rollups were made with.
    pub fn finish(self, zones: Option<&ZoneSet>) -> Report {
        let mut report = Report::default();
        for ((day, number), totals) in self.sums {
            let named = |name| Group { name, ..Group::default() };
            let group = match self.by {
                By::Day => named(format!("{:04}-{:02}-{:02}", day / 10_000, day / 100 % 100, day % 100)),
                By::Vehicle => named(self.vehicles[number as usize].clone()),
                By::Zone => named(
                    zones.and_then(|set| set.zones.get(number as usize)).map(|z| z.id.clone()).unwrap_or_default(),
                ),
                _ => Group { weekday: (number / 24) as i8, hour: (number % 24) as i8, name: String::new() },
            };
            let sum = report.0.entry(group).or_default();
            sum.0.add(&totals);
            sum.1.insert(day);
        }
        report
    }
}

pub fn local(timezone: &TimeZone, time: i64) -> DateTime {
    timezone.to_datetime(Timestamp::from_millisecond(time).unwrap_or_default())
}

fn slot(by: By, time: DateTime) -> (i32, u32) {
    let hour = if matches!(by, By::Hour | By::WeekdayHour) { time.hour() } else { 0 };
    let weekday = if matches!(by, By::Weekday | By::WeekdayHour) { time.weekday().to_monday_zero_offset() } else { 0 };
    (
        i32::from(time.year()) * 10_000 + i32::from(time.month()) * 100 + i32::from(time.day()),
        weekday as u32 * 24 + hour as u32,
    )
}
