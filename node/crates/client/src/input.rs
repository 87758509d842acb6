//! Trace files on the command line: reading them, and working through their vehicles.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use jiff::tz::TimeZone;
use rayon::prelude::*;
use roads::Bounds;
use traces::time::{Clock, DateOrder};
use traces::{Account, Fix, GivenTrip, ReadOptions, Sink, Sorted, Sorter};

use crate::progress::{self, Unit};
use crate::remote::Client;

/// Vehicles are worked on in rounds of about this many fixes, which bounds memory and keeps the output in order.
const ROUND_FIXES: usize = 250_000;

#[derive(Clone, Default, clap::Args)]
pub struct Reading {
    /// The vehicle of fixes that have no vehicle column [default: from the file's name]
    #[arg(long, value_name = "ID")]
    pub vehicle: Option<String>,
    /// Identifies trips given as edges that have no id, in place of the file's name
    #[arg(id = "source-name", long = "source", value_name = "NAME")]
    source: Option<String>,
    /// Where a table has unusual names: lat=NAME,lon=NAME,time=NAME. Where it has no header, all in order: vehicle,time,lat,lon
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// The time zone of times that state no offset, and of a report's hours and days; `cluster` is the cluster's [default: UTC]
    #[arg(long, value_name = "ZONE")]
    pub timezone: Option<String>,
    /// Whether 05/06/2008 begins with the day or the month, where the file does not show it
    #[arg(long, value_parser = ["dmy", "mdy"])]
    date_order: Option<String>,
    /// Fail at the first bad row, and do not skip it
    #[arg(long)]
    pub strict: bool,
    /// Keep the fixes that Geolife's labels.txt says were walked, cycled or on rails
    #[arg(long)]
    all_modes: bool,
    /// Leave out fixes that state a worse accuracy, or are marked as not valid; 0 keeps them all [default: 150]
    #[arg(long, value_name = "METRES")]
    max_accuracy: Option<u32>,
    /// [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

/// Fixes are gathered by vehicle, and trips given as edges are passed on.
struct Gatherer<F>(Sorter, F);

impl<F: FnMut(GivenTrip) -> Result<()>> Sink for Gatherer<F> {
    fn fix(&mut self, vehicle: &str, fix: Fix) -> io::Result<()> {
        self.0.push(vehicle, fix)
    }

    fn trip(&mut self, trip: GivenTrip) -> io::Result<()> {
        self.1(trip).map_err(io::Error::other)
    }
}

impl Reading {
    /// Puts the cluster's time zone in place of the word `cluster`.
    pub fn follow_cluster(&mut self, client: &Client) -> Result<()> {
        if self.timezone.as_deref().is_some_and(|name| name.eq_ignore_ascii_case("cluster")) {
            self.timezone = Some(client.status()?.timezone);
        }
        Ok(())
    }

    fn timezone(&self) -> Result<Option<TimeZone>> {
        let named =
            |name| TimeZone::get(name).map_err(|_| anyhow!("{name:?} is not a time zone such as America/Los_Angeles"));
        self.timezone.as_deref().map(named).transpose()
    }

    fn date_order(&self) -> Option<DateOrder> {
        self.date_order.as_ref().map(|order| if order == "dmy" { DateOrder::DayFirst } else { DateOrder::MonthFirst })
    }

    /// Reads a time on the command line as it would one in a file.
    pub fn clock(&self) -> Result<Clock> {
        Ok(Clock::new(self.timezone()?.unwrap_or(TimeZone::UTC), self.date_order()))
    }

    pub fn options(&self) -> Result<ReadOptions> {
        Ok(ReadOptions {
            vehicle: self.vehicle.clone(),
            source: self.source.clone(),
            columns: self.columns.clone(),
            timezone: self.timezone()?,
            date_order: self.date_order(),
            strict: self.strict,
            all_modes: self.all_modes,
            max_accuracy: self.max_accuracy.map(f64::from),
            ..ReadOptions::default()
        })
    }

    /// Also sets the number of threads, the first time.
    pub fn read(&self, paths: &[PathBuf], sink: &mut dyn Sink) -> Result<Account> {
        let _ = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from)).build_global();
        let options = self.options()?;
        let files = traces::files(paths)?;
        let mut account = Account::default();
        let bytes: u64 = files.iter().filter_map(|(path, _)| path.metadata().ok()).map(|file| file.len()).sum();
        let bar = progress::bar("reading", Unit::Bytes, (bytes > 0).then_some(bytes));
        let (shown, done) = (bar.downgrade(), options.progress.clone());
        std::thread::spawn(move || {
            while shown.upgrade().map(|bar| bar.set_position(done.load(Ordering::Relaxed))).is_some() {
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        files
            .iter()
            .try_for_each(|(path, in_folder)| traces::read_file(path, *in_folder, &options, sink, &mut account))?;
        bar.finish_and_clear();
        ensure!(account.files > 0, "no traces were found; give GPS files, or a folder that holds some\n{account}");
        Ok(account)
    }

    /// Says on stderr what was read.
    pub fn gather(&self, paths: &[PathBuf], take_trip: impl FnMut(GivenTrip) -> Result<()>) -> Result<Sorted> {
        Ok(self.gather_with_account(paths, take_trip)?.0)
    }

    pub fn gather_with_account(
        &self,
        paths: &[PathBuf],
        take_trip: impl FnMut(GivenTrip) -> Result<()>,
    ) -> Result<(Sorted, Account)> {
        let mut gatherer = Gatherer(Sorter::default(), take_trip);
        let account = self.read(paths, &mut gatherer)?;
        eprintln!("{account}");
        let mut sorted = gatherer.0.finish();
        sorted.on_leaps = Box::new(warner_of_leaps(account.suspect_columns.first()));
        Ok((sorted, account))
    }

    pub fn gather_fixes(&self, paths: &[PathBuf]) -> Result<Sorted> {
        self.gather(paths, |_| Err(anyhow!("it holds trips given as edges, and this command needs GPS fixes")))
    }
}

/// It names the first few vehicles, each once.
fn warner_of_leaps(column: Option<&String>) -> impl Fn(&str) + use<> {
    const NAMED: usize = 5;
    let cure = match column {
        Some(name) => {
            format!("the column {name:?} may tell them apart: pass --columns {:?}", format!("vehicle={name}"))
        }
        None => "two devices may share its id, or a column may name them: see --columns vehicle=NAME".into(),
    };
    let named = std::sync::Mutex::new(BTreeSet::new());
    move |vehicle| {
        let Ok(mut named) = named.lock() else { return };
        if named.len() < NAMED && named.insert(vehicle.to_owned()) {
            eprintln!(
                "warning: the fixes of {vehicle:?} keep leaping between places, as those of several vehicles would; {cure}"
            );
        }
    }
}

/// Traces and their roads in a few words, for a report.
pub fn describe_files(traces: &[PathBuf], roads: Option<&Path>) -> String {
    const NAMED: usize = 3;
    let name = |path: &Path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    let mut words = Vec::from_iter(traces.iter().take(NAMED).map(|path| name(path))).join(", ");
    if traces.len() > NAMED {
        words += &format!(" and {} more", traces.len() - NAMED);
    }
    if let Some(roads) = roads {
        words += &format!(", with the roads of {}", name(roads));
    }
    words
}

/// Does `work` on each vehicle's sorted fixes on all threads, and hands `take` the results in the vehicles' order.
pub fn each_vehicle<T: Send>(
    sorted: &Sorted,
    work: impl Fn(&str, Vec<Fix>) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let bar = progress::bar("working", Unit::Things("fixes"), Some(sorted.total()));
    let mut vehicles = (0..sorted.vehicles()).peekable();
    while vehicles.peek().is_some() {
        let (mut round, mut fixes) = (Vec::new(), 0);
        while let Some(vehicle) = vehicles.next_if(|_| fixes < ROUND_FIXES) {
            round.push(vehicle);
            fixes += sorted.count(vehicle);
        }
        let results: Result<Vec<T>> =
            round.into_par_iter().map(|vehicle| work(sorted.name(vehicle), sorted.fixes(vehicle)?)).collect();
        results?.into_iter().try_for_each(&mut take)?;
        bar.inc(fixes as u64);
    }
    Ok(())
}

/// How many fixes lie in a map's box.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    all: usize,
    inside: usize,
    inside_if_swapped: usize,
}

impl Coverage {
    pub fn of(fixes: &[Fix], map: Bounds) -> Self {
        let count = |order: [usize; 2]| {
            fixes.iter().filter(|fix| map.contains(order.map(|axis| fix.at.lon_lat()[axis]))).count()
        };
        Self { all: fixes.len(), inside: count([0, 1]), inside_if_swapped: count([1, 0]) }
    }

    pub fn add(&mut self, more: Self) {
        (self.all, self.inside) = (self.all + more.all, self.inside + more.inside);
        self.inside_if_swapped += more.inside_if_swapped;
    }

    /// The closing lines of a command that matches.
    pub fn account(&self, trips: u64, driving_fixes: u64, matched_fixes: u64) -> String {
        let mut text = format!("{trips} trips");
        if driving_fixes > 0 {
            text += &format!(
                "; matched {:.1}% of the {driving_fixes} fixes that are in drives",
                100.0 * matched_fixes as f64 / driving_fixes as f64
            );
        }
        if 2 * self.inside < self.all && 2 * matched_fixes < self.all as u64 {
            text += &format!(
                "\nwarning: most fixes are off the map: {} of {} are outside its bounds",
                self.all - self.inside,
                self.all
            );
            text += if self.inside_if_swapped > self.inside {
                "; latitude and longitude look swapped"
            } else {
                "; is it a map of the right place?"
            };
        } else if 2 * matched_fixes < driving_fixes {
            text += "\nwarning: most fixes are off the map's roads";
        } else if self.all > 0 && driving_fixes == 0 {
            text += "\nwarning: no fixes are in drives; `wayahead trips --all` shows what they were taken for";
        }
        text
    }
}
