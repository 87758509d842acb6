//! `wayahead city`

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use city::{City, FIRST_MORNING, Habits};
use roads::{Direction, Extract};
use serde_json::json;

pub const ROADS: &str = "roads.osm";
pub const TRACES: &str = "traces.csv";
pub const ZONES: &str = "districts.geojson";

#[derive(clap::Args)]
pub struct Args {
    /// Gets roads.osm, districts.geojson, traces.csv and truth.jsonl
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    plan: Plan,
}

#[derive(Clone, clap::Args)]
pub struct Plan {
    /// Junctions each way
    #[arg(long, default_value_t = Plan::default().side, value_parser = clap::value_parser!(u16).range(8..=2000))]
    pub side: u16,
    #[arg(long, default_value_t = Plan::default().taxis)]
    pub taxis: usize,
    #[arg(long, default_value_t = Plan::default().commuters)]
    pub commuters: usize,
    /// Let the commuters' places depend on the day and the hour
    #[arg(long)]
    pub varied_habits: bool,
    /// For each vehicle
    #[arg(long, default_value_t = Plan::default().drives)]
    pub drives: usize,
    /// Stop after so many days, though there be drives left
    #[arg(long)]
    pub days: Option<u16>,
    /// Seconds between fixes
    #[arg(long, default_value_t = Plan::default().interval, value_parser = clap::value_parser!(u16).range(1..))]
    pub interval: u16,
    #[arg(long, default_value_t = Plan::default().seed)]
    pub seed: u64,
}

impl Default for Plan {
    fn default() -> Self {
        Self { side: 30, taxis: 40, commuters: 20, varied_habits: false, drives: 40, days: None, interval: 15, seed: 1 }
    }
}

pub fn run(Args { folder, plan }: Args) -> Result<()> {
    plan.write(&folder).map(|_| eprintln!("wrote a synthetic city into {}", folder.display()))
}

impl Plan {
    pub fn vehicles(&self) -> impl Iterator<Item = (usize, String, Habits)> {
        let taxis = (1..=self.taxis).map(|number| (format!("taxi-{number}"), Habits::Taxi));
        let habits = if self.varied_habits { Habits::VariedCommuter } else { Habits::Commuter };
        let all = taxis.chain((1..=self.commuters).map(move |number| (format!("commuter-{number}"), habits)));
        all.enumerate().map(|(number, (name, habits))| (number, name, habits))
    }

    pub fn write(&self, folder: &Path) -> Result<City> {
        let create = |name: &str| {
            let file = std::fs::create_dir_all(folder).and_then(|()| File::create(folder.join(name)));
            file.map(BufWriter::new).with_context(|| format!("cannot write {}", folder.join(name).display()))
        };
        let (streets, [mut roads, mut zones, mut traces, mut truth]) = (
            city::streets(self.side.into()),
            [create(ROADS)?, create(ZONES)?, create(TRACES)?, create("truth.jsonl")?],
        );
        write_osm(&streets, &mut roads)?;
        zones.write_all(city::districts(self.side.into()).to_geojson().as_bytes())?;
        writeln!(traces, "vehicle,time,lat,lon,occupied")?;
        let city = City::new(&streets, self.seed);
        for (number, vehicle, habits) in self.vehicles() {
            let start = FIRST_MORNING + (number as i64 * 7919 % 10_800) * 1000;
            let in_time = |drive: &city::Drive| {
                self.days.is_none_or(|days| drive.fixes[0].time < start + i64::from(days) * traces::time::DAY)
            };
            for drive in city
                .driver(number, habits, start, i64::from(self.interval) * 1000)
                .take(self.drives)
                .take_while(in_time)
            {
                for fix in &drive.fixes {
                    let ([lon, lat], occupied) =
                        (fix.at.lon_lat(), fix.occupied.map_or("", |occupied| if occupied { "1" } else { "0" }));
                    writeln!(traces, "{vehicle},{},{lat},{lon},{occupied}", fix.time / 1000)?;
                }
                let edges: Vec<_> = drive.edges.iter().map(|&edge| city.roads.id(edge)).collect();
                writeln!(
                    truth,
                    "{}",
                    json!({"vehicle": vehicle, "start": traces::time::format(drive.fixes[0].time), "edges": edges})
                )?;
            }
        }
        [roads, zones, traces, truth].iter_mut().try_for_each(Write::flush)?;
        Ok(city)
    }
}

/// The city's names need no escaping.
fn write_osm(streets: &Extract, out: &mut impl Write) -> Result<()> {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<osm version="0.6" generator="wayahead city (synthetic)">"#)?;
    for (id, [lon, lat]) in streets.nodes.iter().map(|(id, point)| (id, point.lon_lat())) {
        writeln!(out, r#"<node id="{id}" lat="{lat}" lon="{lon}"/>"#)?;
    }
    for way in &streets.ways {
        let nodes: String = way.nodes.iter().map(|node| format!(r#"<nd ref="{node}"/>"#)).collect();
        let oneway = match way.direction {
            Direction::Both => "no",
            Direction::Forward => "yes",
            Direction::Backward => "-1",
        };
        let tags = format!(
            r#"<tag k="highway" v={}/><tag k="name" v="{}"/><tag k="oneway" v="{oneway}"/>"#,
            json!(way.class),
            way.name
        );
        writeln!(out, r#"<way id="{}">{nodes}{tags}</way>"#, way.id)?;
    }
    Ok(writeln!(out, "</osm>")?)
}
