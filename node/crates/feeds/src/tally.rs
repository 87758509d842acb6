//! How much a feed has stored, and what it has skipped.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use traces::VehicleFix;

use server::http::Receipt;

const REPORT_PERIOD: Duration = Duration::from_secs(10);

pub struct Tally {
    is_strict: bool,
    stored: u64,
    /// By cause.
    skipped: BTreeMap<String, u64>,
    last_report: String,
    reported_at: Instant,
}

fn is_no_fault(cause: &str) -> bool {
    traces::is_poor_fix(cause) || cause == traces::NO_LOCATION
}

impl Tally {
    pub fn new(is_strict: bool) -> Self {
        let mut tally = Self {
            is_strict,
            stored: 0,
            skipped: BTreeMap::new(),
            last_report: String::new(),
            reported_at: Instant::now(),
        };
        tally.last_report = tally.to_string();
        tally
    }

    pub fn skip(&mut self, cause: &str, place: impl FnOnce() -> String) -> Result<()> {
        let goes_on = !self.is_strict || is_no_fault(cause);
        ensure!(goes_on, "{}: {cause} (without --strict, such messages are skipped and counted)", place());
        self.count(cause, place);
        Ok(())
    }

    /// The first of each cause is told at once, with its place.
    pub fn count(&mut self, cause: &str, place: impl FnOnce() -> String) {
        let count = self.skipped.entry(cause.into()).or_default();
        *count += 1;
        if *count == 1 {
            eprintln!("{}: {cause}; any more like it are only counted", place());
        }
    }

    pub fn note_receipt(&mut self, receipt: Receipt, sent: &[VehicleFix]) -> Result<()> {
        if let (Some(warning), 0) = (receipt.warning, self.stored) {
            eprintln!("warning: {warning}");
        }
        self.stored += receipt.accepted as u64;
        for rejection in receipt.rejected {
            let vehicle = sent.get(rejection.index).map_or("", |(vehicle, _)| vehicle);
            self.skip(&rejection.reason, || format!("vehicle {vehicle:?}"))?;
        }
        Ok(())
    }

    pub fn report_if_due(&mut self) {
        if self.reported_at.elapsed() < REPORT_PERIOD {
            return;
        }
        self.reported_at = Instant::now();
        let report = self.to_string();
        if report != self.last_report {
            eprintln!("{report}");
            self.last_report = report;
        }
    }

    pub fn check_any_stored(&self) -> Result<()> {
        ensure!(self.stored > 0 || self.skipped.keys().all(|cause| is_no_fault(cause)), "nothing was stored");
        Ok(())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "stored {} fixes", self.stored)?;
        for (cause, count) in &self.skipped {
            write!(f, "\nskipped {count}: {cause}")?;
        }
        Ok(())
    }
}
