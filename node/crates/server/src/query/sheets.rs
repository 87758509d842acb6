//! A query about the fleet's history, and its answers as tables.

use cluster::Fallible;
use fleet::{ALWAYS, By, Fare, Limits, Period, Report};
use jiff::tz::TimeZone;
use protocol::Refusal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use traces::Fix;
use traces::time::Clock;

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

#[derive(Clone, Copy, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Listing {
    Fares,
    Shifts,
    Idle,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FleetQuery {
    pub by: By,
    pub timezone: String,
    pub period: Period,
    pub vehicle: Option<String>,
    /// The name of a set on the cluster.
    pub zones: Option<String>,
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
         fixes_per_day,pickups_per_day,dropoffs_per_day,distance_km_per_day,driven_km,steps_too_long,steps_too_fast"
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
        row
    });
    sheet.whole(vec![sheet.part(rows)])
}

pub fn listing_sheet(listing: Listing, query: &FleetQuery) -> Sheet {
    query.sheet(match listing {
        Listing::Fares => {
            "vehicle,start,end,seconds,distance_km,idle_before,day,pickup_lat,pickup_lon,dropoff_lat,dropoff_lon"
        }
        Listing::Shifts => "vehicle,start,end,seconds,fares,fare_distance_km,idle_seconds,day",
        Listing::Idle => "vehicle,day,idles,idle_seconds,longest_idle_seconds,longest_idle_start,longest_idle_end",
    })
}

/// One vehicle's rows. A fare or a shift is in the period if its start is.
pub fn listing_part(listing: Listing, query: &FleetQuery, vehicle: &str, fixes: &[Fix]) -> Fallible<Vec<u8>> {
    let (mut fares, timezone, sheet) =
        (fleet::fares(fixes, &query.limits), query.timezone()?, listing_sheet(listing, query));
    let shifts = fleet::shifts(&fares, &query.limits).into_iter().filter(|shift| query.period.contains(&shift.start));
    fares.retain(|fare| query.period.contains(&fare.pickup.time));
    let day = |at| Value::from(fleet::local(&timezone, at).date().to_string());
    let span = |start, end| vec![vehicle.into(), time(start), time(end), seconds(end - start)];
    Ok(match listing {
        Listing::Fares => sheet.part(fares.iter().map(|Fare { pickup, dropoff, millimetres, idle_before }| {
            let mut row = span(pickup.time, dropoff.time);
            row.extend([query.distance(*millimetres as f64), idle_before.map(seconds).into(), day(pickup.time)]);
            row.extend(
                [pickup, dropoff].into_iter().flat_map(|fix| fix.at.lon_lat().into_iter().rev()).map(Value::from),
            );
            row
        })),
        Listing::Shifts => sheet.part(shifts.map(|shift| {
            let mut row = span(shift.start, shift.end);
            row.extend([
                shift.fares.into(),
                query.distance(shift.fare_millimetres as f64),
                seconds(shift.idle_milliseconds),
                day(shift.start),
            ]);
            row
        })),
        Listing::Idle => sheet.part(fleet::idle_days(&fares, &timezone).into_iter().map(|idle| {
            let (end, length) = idle.longest;
            vec![
                vehicle.into(),
                day(end),
                idle.idles.into(),
                seconds(idle.milliseconds),
                seconds(length),
                time(end - length),
                time(end),
            ]
        })),
    })
}
