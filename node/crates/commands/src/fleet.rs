//! `wayahead fleet`

use std::path::{Path, PathBuf};

use anyhow::Result;
use fleet::{Limits, Reporter, Rollup, Totals};
use serde_json::json;
use zones::Index;

use client::input::{Reading, each_vehicle};
use client::output::print;
use client::remote::Remote;
use server::http::FleetParameters;
use server::query::{Listing, Surroundings, listing_part, listing_sheet, report_sheet};
use server::sheet::Format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fixes, pickups, dropoffs, distance and occupancy, as totals and as means for each day observed
    Report(Args),
    /// Every fare, with the idle time before it
    Fares(Args),
    /// Every shift
    Shifts(Args),
    /// Each vehicle's idle time by day, with the longest
    Idle(Args),
    /// Who was in each zone of --zones, when and for how long
    Visits(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Trace files or folders; with none, the cluster is asked about the fixes that it stores
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    parameters: FleetParameters,
    /// The property that names a zone in the file of --zones
    #[arg(long, value_name = "PROPERTY")]
    id: Option<String>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    remote: Remote,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let (listing, Args { paths, mut parameters, id, mut reading, remote }) = match self {
            Self::Report(args) => (None, args),
            Self::Fares(args) => (Some(Listing::Fares), args),
            Self::Shifts(args) => (Some(Listing::Shifts), args),
            Self::Idle(args) => (Some(Listing::Idle), args),
            Self::Visits(args) => (Some(Listing::Visits), args),
        };
        reading.follow_cluster(&remote.client()?)?;
        (parameters.timezone, parameters.format) = (reading.timezone.clone(), parameters.format.or(Some(Format::Csv)));
        if paths.is_empty() {
            parameters.vehicle = parameters.vehicle.or(reading.vehicle);
            let route = json!(listing).as_str().unwrap_or("report").to_owned();
            return remote
                .client()?
                .patient()
                .print(&format!("/v1/fleet/{route}?{}", serde_urlencoded::to_string(parameters)?));
        }
        let query = parameters.checked(listing)?;
        let zones =
            query.zones.as_ref().map(|file| client::zone_files::load(Path::new(file), id.as_deref())).transpose()?;
        if let (Some(Listing::Visits), Some((set, _))) = (listing, &zones) {
            query.check_zone(set).map_err(anyhow::Error::msg)?;
        }
        let (sorted, timezone) = (reading.gather_fixes(&paths)?, query.timezone()?);
        let wanted = |vehicle: &str, fixes| if query.wants(vehicle) { fixes } else { Vec::new() };
        if let Some(listing) = listing {
            let mut writer = listing_sheet(listing, &query).writer(std::io::stdout())?;
            let surroundings =
                Surroundings { zones: zones.as_ref().map(|(set, index)| (set, index)), usual_metres: None };
            let part = |vehicle: &str, fixes| {
                Ok(listing_part(listing, &query, surroundings, vehicle, &wanted(vehicle, fixes))?)
            };
            each_vehicle(&sorted, part, |part| Ok(writer.add(&part)?))?;
            return Ok(writer.finish()?);
        }
        let (mut reporter, index): (_, Option<&Index>) =
            (Reporter::new(query.by, &timezone, &query.period), zones.as_ref().map(|zones| &zones.1));
        let rollup = |vehicle: &str, fixes| {
            Ok((vehicle.to_owned(), Rollup::new(&wanted(vehicle, fixes), &query.period, &query.limits, index)))
        };
        each_vehicle(&sorted, rollup, |(vehicle, rollup)| {
            reporter.add(&vehicle, &rollup);
            Ok(())
        })?;
        let report = reporter.finish(zones.as_ref().map(|zones| &zones.0));
        warn_of_steps_left_out(&report.total(), &query.limits);
        print(report_sheet(&report, &query))
    }
}

fn warn_of_steps_left_out(total: &Totals, limits: &Limits) {
    if total.long_steps > 0 {
        let steps =
            if total.milliseconds == 0 { "every step was".into() } else { format!("{} steps were", total.long_steps) };
        eprintln!("{steps} over --max-step, {} s, and left out of the distance", limits.max_step);
    }
    if total.fast_steps > 0 {
        eprintln!(
            "{} steps were over --max-speed, {} m/s, and left out of the distance",
            total.fast_steps, limits.max_speed
        );
    }
}
