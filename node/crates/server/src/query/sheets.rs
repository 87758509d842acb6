//! A query about the fleet's history, and its answers as tables.

use cluster::Fallible;
use fleet::{ALWAYS, By, Fare, Limits, Period, Report, Unreal, Visit};
use jiff::tz::TimeZone;
use protocol::Refusal;
use rayon::prelude::*;
use roads::Point;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use traces::Fix;
use traces::time::Clock;
use zones::{Index, ZoneSet};

use crate::node::Node;
use crate::sheet::{Format, Sheet, number, seconds, time};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, clap::ValueEnum, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[default]
    Km,
    Miles,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Listing {
    Fares,
    Shifts,
    Idle,
    Visits,
}

/// What a listing needs beside a vehicle's fixes.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub zones: Option<(&'a ZoneSet, &'a Index)>,
    /// Of the way that drivers take between two places.
    pub usual_metres: Option<&'a (dyn Fn(Point, Point) -> Option<f64> + Sync)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FleetQuery {
    pub by: By,
    pub timezone: String,
    pub period: Period,
    pub vehicle: Option<String>,
    /// The name of a set on the cluster.
    pub zones: Option<String>,
    /// The id of the only zone whose visits are wanted.
    pub zone: Option<String>,
    pub has_usual_distance: bool,
    pub limits: Limits,
    pub unit: Unit,
    pub format: Format,
}

impl FleetQuery {
    pub fn timezone(&self) -> Fallible<TimeZone> {
        time_zone(&self.timezone)
    }

    pub fn wants(&self, vehicle: &str) -> bool {
        self.vehicle.as_ref().is_none_or(|wanted| wanted == vehicle)
    }

    /// Fails if it names a zone that the set lacks.
    pub fn check_zone(&self, set: &ZoneSet) -> Result<(), String> {
        match &self.zone {
            Some(id) if set.zones.iter().all(|zone| zone.id != *id) => {
                Err(format!("the zones have none called {id:?}"))
            }
            _ => Ok(()),
        }
    }

    fn distance(&self, millimetres: f64) -> Value {
        number(millimetres / [1e6, 1_609_344.0][self.unit as usize], 6)
    }

    fn sheet(&self, columns: &str) -> Sheet {
        Sheet::new(self.format, &columns.replace("_km", ["_km", "_miles"][self.unit as usize]))
    }
}

/// Of one that a client gave, if it did.
pub fn zone_name<'a>(node: &Node, given: Option<&'a str>) -> &'a str {
    match given {
        Some(name) if name.eq_ignore_ascii_case("cluster") => node.replica.view().clocks.name(),
        _ => given.unwrap_or("UTC"),
    }
}

pub fn time_zone(name: &str) -> Fallible<TimeZone> {
    TimeZone::get(name)
        .map_err(|_| Refusal::Invalid(format!("{name:?} is not a time zone such as America/Los_Angeles")))
}

pub fn parse_period(from: Option<&str>, to: Option<&str>, timezone: &TimeZone) -> Fallible<Period> {
    let start = from.map_or(Ok(ALWAYS.start), |text| parse_bound(text, timezone, false))?;
    let end = to.map_or(Ok(ALWAYS.end), |text| parse_bound(text, timezone, true))?;
    if start <= end { Ok(start..end) } else { Err(Refusal::Invalid("from is after to".into())) }
}

/// A time, or a local date: its start, or for an upper bound its end.
pub fn parse_bound(text: &str, timezone: &TimeZone, upper: bool) -> Fallible<i64> {
    let Some(date) = text.parse::<jiff::civil::Date>().ok().filter(|_| text.len() == 10) else {
        return Clock::new(timezone.clone(), None)
            .parse(text)
            .map_err(|cause| Refusal::Invalid(format!("{text:?}: {cause}")));
    };
    let start = if upper { date.tomorrow() } else { Ok(date) }.and_then(|date| date.to_zoned(timezone.clone()));
    Ok(start.map_err(|cause| Refusal::Invalid(cause.to_string()))?.timestamp().as_millisecond().max(0))
}

pub fn report_sheet(report: &Report, query: &FleetQuery) -> Vec<u8> {
    let group_columns = ["total", "hour", "weekday", "weekday,hour", "day", "vehicle", "zone"][query.by as usize];
    let sheet = query.sheet(&format!(
        "{group_columns},fixes,pickups,dropoffs,distance_km,occupancy,fares,mean_fare_seconds,days,\
         fixes_per_day,pickups_per_day,dropoffs_per_day,distance_km_per_day,driven_km,steps_too_long,steps_too_fast,unreal_fares"
    ));
    let mut groups = report.0.clone();
    groups.extend((groups.is_empty() && query.by == By::Total).then(Default::default));
    let rows = groups.into_iter().map(|(group, (sums, days))| {
        let (weekday, hour) = (Value::from(WEEKDAYS[group.weekday as usize % 7]), Value::from(group.hour));
        let mut row = match query.by {
            By::Total => vec!["total".into()],
            By::Hour => vec![hour],
            By::Weekday => vec![weekday],
            By::WeekdayHour => vec![weekday, hour],
            By::Day | By::Vehicle | By::Zone => vec![group.name.into()],
        };
        let counts = [sums.fixes, sums.pickups, sums.dropoffs];
        let ratio = |part: u64, whole: u64, decimals| number(part as f64 / whole as f64, decimals);
        row.extend(counts.map(Value::from));
        row.extend([
            query.distance(sums.millimetres as f64),
            ratio(sums.occupied_milliseconds, sums.milliseconds.max(1), 6),
        ]);
        row.extend([sums.fares.into(), ratio(sums.fare_milliseconds, 1000 * sums.fares, 3), days.len().into()]);
        row.extend(counts.map(|count| ratio(count, days.len() as u64, 3)));
        row.push(query.distance(sums.millimetres as f64 / days.len() as f64));
        row.extend([query.distance(sums.driven_millimetres as f64), sums.long_steps.into(), sums.fast_steps.into()]);
        row.push(sums.unreal_fares.into());
        row
    });
    sheet.whole(vec![sheet.part(rows)])
}

pub fn listing_sheet(listing: Listing, query: &FleetQuery) -> Sheet {
    query.sheet(match listing {
        Listing::Fares => {
            "vehicle,start,end,seconds,distance_km,idle_before,day,pickup_lat,pickup_lon,dropoff_lat,dropoff_lon,\
             unreal,usual_distance_km"
        }
        Listing::Shifts => "vehicle,start,end,seconds,fares,fare_distance_km,idle_seconds,day",
        Listing::Idle => "vehicle,day,idles,idle_seconds,longest_idle_seconds,longest_idle_start,longest_idle_end",
        Listing::Visits => "vehicle,zone,entered,left,seconds",
    })
}

/// One vehicle's rows. A fare or a shift is in the period if its start is, and a visit if any of it is.
pub fn listing_part(
    listing: Listing,
    query: &FleetQuery,
    surroundings: Surroundings,
    vehicle: &str,
    fixes: &[Fix],
) -> Fallible<Vec<u8>> {
    let rows = Rows { query, timezone: query.timezone()?, surroundings, vehicle, fixes };
    let rows = match listing {
        Listing::Fares => rows.fares().par_iter().map(|fare| rows.of_fare(fare)).collect(),
        Listing::Shifts => rows.of_shifts(),
        Listing::Idle => rows.of_idle_days(),
        Listing::Visits => rows.of_visits(),
    };
    Ok(listing_sheet(listing, query).part(rows))
}

/// Makes one vehicle's rows.
struct Rows<'a> {
    query: &'a FleetQuery,
    timezone: TimeZone,
    surroundings: Surroundings<'a>,
    vehicle: &'a str,
    fixes: &'a [Fix],
}

impl Rows<'_> {
    fn day(&self, time: i64) -> Value {
        fleet::local(&self.timezone, time).date().to_string().into()
    }

    /// The first cells of a row.
    fn span(&self, start: i64, end: i64) -> Vec<Value> {
        vec![self.vehicle.into(), time(start), time(end), seconds(end - start)]
    }

    fn fares(&self) -> Vec<Fare> {
        let mut fares = fleet::fares(self.fixes, &self.query.limits);
        fares.retain(|fare| self.query.period.contains(&fare.pickup.time));
        fares
    }

    fn of_fare(&self, Fare { pickup, dropoff, millimetres, idle_before }: &Fare) -> Vec<Value> {
        let mut row = self.span(pickup.time, dropoff.time);
        row.extend([self.query.distance(*millimetres as f64), idle_before.map(seconds).into(), self.day(pickup.time)]);
        for [lon, lat] in [pickup.at.lon_lat(), dropoff.at.lon_lat()] {
            row.extend([lat.into(), lon.into()]);
        }
        row.push(Unreal::of(pickup, dropoff).map(Unreal::name).into());
        let usual = self.surroundings.usual_metres.and_then(|between| between(pickup.at, dropoff.at));
        row.push(usual.map(|metres| self.query.distance(1000.0 * metres.round())).into());
        row
    }

    fn of_shifts(&self) -> Vec<Vec<Value>> {
        let FleetQuery { limits, period, .. } = self.query;
        let mut rows = Vec::new();
        for shift in fleet::shifts(&fleet::fares(self.fixes, limits), limits) {
            if period.contains(&shift.start) {
                let mut row = self.span(shift.start, shift.end);
                row.extend([shift.fares.into(), self.query.distance(shift.fare_millimetres as f64)]);
                row.extend([seconds(shift.idle_milliseconds), self.day(shift.start)]);
                rows.push(row);
            }
        }
        rows
    }

    fn of_idle_days(&self) -> Vec<Vec<Value>> {
        let mut rows = Vec::new();
        for idle in fleet::idle_days(&self.fares(), &self.timezone) {
            let (end, length) = idle.longest;
            let mut row = vec![self.vehicle.into(), self.day(end), idle.idles.into(), seconds(idle.milliseconds)];
            row.extend([seconds(length), time(end - length), time(end)]);
            rows.push(row);
        }
        rows
    }

    fn of_visits(&self) -> Vec<Vec<Value>> {
        let Some((set, index)) = self.surroundings.zones else { return Vec::new() };
        let FleetQuery { period, zone: wanted, .. } = self.query;
        let mut rows = Vec::new();
        for Visit { zone, first, last, was_seen_entering, was_seen_leaving } in fleet::visits(self.fixes, index) {
            let id = &set.zones[zone as usize].id;
            if first < period.end && last >= period.start && wanted.as_ref().is_none_or(|wanted| wanted == id) {
                let entered = if was_seen_entering { time(first) } else { Value::Null };
                let left = if was_seen_leaving { time(last) } else { Value::Null };
                rows.push(vec![self.vehicle.into(), id.as_str().into(), entered, left, seconds(last - first)]);
            }
        }
        rows
    }
}
