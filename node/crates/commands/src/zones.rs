//! `wayahead zones`

use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use serde_json::Value;
use zones::{FEWEST_VERTICES, Polygon, Zone, ZoneSet};

use crate::join;
use client::output::{print, table};
use client::remote::{Client, Remote, escaped};
use client::zone_files::load;
use server::sheet::{Format, Sheet};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a zone column to points, or count the points in each zone
    Join(join::Args),
    /// Cut polygons into the quadrants of their boxes until the pieces are small
    Decompose {
        /// GeoJSON, a shapefile (zipped too), or a table with a WKT column
        zones: PathBuf,
        /// Each piece has fewer vertices than this
        #[arg(long, default_value_t = 100, value_name = "N", value_parser = clap::value_parser!(u32).range(FEWEST_VERTICES as i64..))]
        max_vertices: u32,
        /// wkt is CSV, with the properties and a wkt column
        #[arg(long, default_value = "geojson", value_parser = ["geojson", "wkt"])]
        format: String,
        #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
        threads: usize,
    },
    /// Give a named set of zones to every node
    Load {
        name: String,
        file: PathBuf,
        /// The property that names a zone [default: name or id]
        #[arg(long, value_name = "PROPERTY")]
        id: Option<String>,
        #[command(flatten)]
        remote: Remote,
    },
    /// List the cluster's sets
    List(Remote),
    /// Delete a set from the cluster
    Delete {
        name: String,
        #[command(flatten)]
        remote: Remote,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Join(args) => join::run(args),
            Self::Decompose { zones, max_vertices, format, threads } => {
                rayon::ThreadPoolBuilder::new().num_threads(threads.min(1024)).build_global()?;
                let pieces = |zone: &Zone| -> Vec<Zone> {
                    let pieces =
                        zone.polygons.iter().flat_map(|polygon| zones::decompose(polygon, max_vertices as usize));
                    pieces
                        .map(|piece| Zone {
                            id: zone.id.clone(),
                            properties: zone.properties.clone(),
                            polygons: vec![piece],
                        })
                        .collect()
                };
                let set = ZoneSet { zones: load(&zones, None)?.0.zones.par_iter().flat_map_iter(pieces).collect() };
                eprintln!("{} pieces", set.zones.len());
                print(if format == "wkt" { as_wkt(&set) } else { set.to_geojson().into() })
            }
            Self::Load { name, file, id, remote } => upload(&remote.client()?, &name, &file, id.as_deref()),
            Self::List(remote) => {
                let answer: Value = remote.client()?.get("/v1/zones")?;
                let row = |set: &Value| vec![set["name"].as_str().unwrap_or_default().into(), set["zones"].to_string()];
                print(table("NAME,ZONES", answer["sets"].as_array().into_iter().flatten().map(row)))
            }
            Self::Delete { name, remote } => {
                remote.client()?.call("DELETE", &format!("/v1/zones/{}", escaped(&name)), &())
            }
        }
    }
}

pub fn upload(client: &Client, name: &str, file: &Path, id: Option<&str>) -> Result<()> {
    let (set, _) = load(file, id)?;
    client.patient().upload::<Value>(
        "PUT",
        &format!("/v1/zones/{}", escaped(name)),
        "application/msgpack",
        &protocol::encode(&set),
    )?;
    eprintln!("every node that is up has the set {name:?}: {} zones", set.zones.len());
    Ok(())
}

fn as_wkt(set: &ZoneSet) -> Vec<u8> {
    let names: std::collections::BTreeSet<_> = set.zones.iter().flat_map(|zone| zone.properties.keys()).collect();
    let sheet = Sheet {
        format: Format::Csv,
        columns: names.iter().map(|name| name.to_string()).chain(["wkt".into()]).collect(),
    };
    let text = |polygon: &Polygon| {
        let rings =
            polygon.iter().map(|ring| ring.iter().map(|[x, y]| format!("{x} {y}")).collect::<Vec<_>>().join(", "));
        format!("POLYGON (({}))", rings.collect::<Vec<_>>().join("), (")).into()
    };
    let row = |zone: &Zone| {
        names
            .iter()
            .map(|name| zone.properties.get(*name).cloned().unwrap_or_default())
            .chain(zone.polygons.iter().map(text))
            .collect()
    };
    sheet.whole(vec![sheet.part(set.zones.iter().map(row))])
}
