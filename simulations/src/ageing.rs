//! A year of a synthetic live fleet on three nodes that keep 90 days, with a fault on most days.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use city::{FIRST_MORNING, Habits};
use cluster::{Disk, Options, admin, erase, fix_rows, report};
use protocol::{Origin, Time, VehicleId, WantedSettings};
use serde::Serialize;
use traces::Fix;

use crate::check::{self, Record};
use crate::lab::{LONGEST_TICK, Lab};
use crate::oracle::{CITY, STREETS};
use crate::scenario::settle;
use crate::story::DAY;

const DAYS: u32 = 365;
const KEEP_DAYS: u32 = 90;
const NODES: usize = 3;
const DRIVES_A_DAY: usize = 6;
/// A day's fixes come in so many writes for each vehicle.
const WRITES_A_DAY: usize = 6;
/// The figures of so many days are averaged.
const PERIOD: usize = 45;

/// Summed over the nodes, at the end of a day.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Figures {
    /// The day's work.
    pub disk_bytes_moved: f64,
    pub messages: f64,
    /// Memory.
    pub keys: f64,
    pub model_bytes: f64,
    pub stored_bytes: f64,
}

impl Figures {
    pub fn all(&self) -> [f64; 5] {
        [self.disk_bytes_moved, self.messages, self.keys, self.model_bytes, self.stored_bytes]
    }

    fn mean(days: &[Self]) -> Self {
        let mean = |figure: fn(&Self) -> f64| (days.iter().map(figure).sum::<f64>() / days.len() as f64).round();
        Self {
            disk_bytes_moved: mean(|day| day.disk_bytes_moved),
            messages: mean(|day| day.messages),
            keys: mean(|day| day.keys),
            model_bytes: mean(|day| day.model_bytes),
            stored_bytes: mean(|day| day.stored_bytes),
        }
    }
}

#[derive(Serialize)]
pub struct Ageing {
    pub fixes_written: usize,
    pub fixes_kept: u64,
    /// The mean day of the 45 after day 90, and of the last 45.
    pub after_day_90: Figures,
    pub at_the_end: Figures,
}

/// Fails unless the counts at the end are those of what is kept, and that is all of the last 90 days and no more.
pub fn run(vehicles: usize, seed: u64) -> Result<Ageing> {
    let lab = Lab::new(seed, Time(FIRST_MORNING), Box::new(|_| {}));
    let wanted = WantedSettings { order: Some(3), ..WantedSettings::default() };
    for _ in 0..NODES {
        lab.add(Options { wanted, expect_nodes: NODES, grace: Duration::MAX, ..Options::default() });
    }
    settle(&lab, None)?;
    admin::load_roads(&lab.replicas()[0], &STREETS, false)?;
    erase::keep_days(&lab.replicas()[0], KEEP_DAYS)?;
    let mut record = Record::default();
    let mut days = Vec::new();
    let mut fixes_written = 0;
    for day in 0..DAYS {
        // The shift runs over midnight, so that trips cross the cut-off.
        let start = (Time(FIRST_MORNING) + DAY * (day + 1)).day().span().first - Duration::from_secs(600);
        let drive = |number: usize| {
            let drives = CITY.driver(number + vehicles * day as usize, Habits::Taxi, start.0, 15_000);
            drives.take(DRIVES_A_DAY).flat_map(|drive| drive.fixes).collect()
        };
        let traces: Vec<Vec<Fix>> = (0..vehicles).map(drive).collect();
        fixes_written += traces.iter().map(Vec::len).sum::<usize>();
        lab.state.lock().now = start;
        days.push(live_a_day(&lab, day as usize, &traces, &mut record).with_context(|| format!("on day {day}"))?);
    }
    let first_kept = (lab.now() - DAY * KEEP_DAYS).day().span().first;
    ensure!(lab.replicas()[0].view().erasures.expired.before == first_kept, "the cut-off is not 90 days back");
    check::everything(&lab, &record)?;
    Ok(Ageing {
        fixes_written,
        fixes_kept: report(&lab.replicas()[0]).fixes,
        after_day_90: Figures::mean(&days[KEEP_DAYS as usize + 2..][..PERIOD]),
        at_the_end: Figures::mean(&days[days.len() - PERIOD..]),
    })
}

fn live_a_day(lab: &Arc<Lab>, day: usize, traces: &[Vec<Fix>], record: &mut Record) -> Result<Figures> {
    let moved = || lab.machines().map(|machine| lab.disk(machine).moved_bytes()).sum::<u64>();
    let sent = || lab.state.lock().machines.iter().map(|machine| machine.sent).sum::<u64>();
    let moved_before = moved();
    let sent_before = sent();
    let victim = lab.below(NODES);
    let gateway = lab.replica((victim + 1) % NODES).context("a node did not start")?;
    for write in 0..WRITES_A_DAY {
        if write == 1 {
            // In turn, so that both periods have as many of each.
            match day % 9 {
                0 => lab.crash(victim),
                1 => lab.split(victim, lab.machines()),
                2 => lab.state.lock().machines[victim].is_paused = true,
                3 => lab.disk(victim).set_full(true),
                4 => lab.state.lock().machines[victim].skew = 400 * DAY.as_millis() as i64,
                5 => _ = lab.state.lock().cuts.insert((victim, (victim + 2) % NODES)),
                _ => {}
            }
        }
        for (number, trace) in traces.iter().enumerate() {
            let fixes = trace.chunks(trace.len().div_ceil(WRITES_A_DAY)).nth(write).unwrap_or_default();
            let rows: Vec<_> = fix_rows(&VehicleId::from(format!("vehicle-{number}")), fixes).collect();
            let mut state = lab.state.lock();
            state.now = fixes.last().map_or(state.now, |last| state.now.max(Time(last.time)));
            drop(state);
            cluster::write(&gateway, &rows, Origin::Live)?;
            record.tried.extend(rows.clone());
            record.acknowledged.extend(rows);
        }
        lab.round(LONGEST_TICK);
    }
    lab.state.lock().machines[victim].skew = 0;
    lab.mend(victim);
    for _ in 0..2 {
        lab.tick(Duration::from_secs(610));
        settle(lab, None)?;
    }
    let reports: Vec<_> = lab.replicas().iter().map(|replica| report(replica)).collect();
    Ok(Figures {
        disk_bytes_moved: (moved() - moved_before) as f64,
        messages: (sent() - sent_before) as f64,
        keys: reports.iter().map(|report| report.keys as f64).sum(),
        model_bytes: reports.iter().map(|report| report.memory.model() as f64).sum(),
        stored_bytes: lab.machines().map(|machine| lab.disk(machine).bytes() as f64).sum(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn after_day_90_work_memory_and_disk_stay_level() {
        let year = super::run(2, 0).unwrap();
        for (early, late) in year.after_day_90.all().into_iter().zip(year.at_the_end.all()) {
            assert!(late < 1.15 * early, "{}", serde_json::json!(year));
        }
        assert!(year.fixes_kept > 0 && year.fixes_kept < year.fixes_written as u64 / 3);
    }
}
