//! `wayahead export`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use crate::long_cells::{LongCells, Watched};
use client::remote::{Client, Remote};
use server::export::FileFormat;
use server::http::{ExportParameters, SpeedParameters};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The all-vehicle counts, as JSON Lines
    Counts(Remote),
    /// The stored fixes, by vehicle and time
    Fixes(Args),
    /// The learned trips, with their edges and times
    Trips(Args),
    /// Every edge, with its geometry, count and learned times
    Edges(Args),
    /// Learned speeds between OSM nodes, for osrm-customize --segment-speed-file
    Speeds(SpeedArgs),
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    parameters: ExportParameters,
    #[command(flatten)]
    transfer: Transfer,
}

#[derive(clap::Args)]
pub struct SpeedArgs {
    #[command(flatten)]
    parameters: SpeedParameters,
    #[command(flatten)]
    transfer: Transfer,
}

#[derive(clap::Args)]
struct Transfer {
    /// The file appears only once it is whole [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let (kind, Args { mut parameters, transfer }) = match self {
            Self::Counts(remote) => return remote.client()?.patient().print("/v1/counts"),
            Self::Speeds(SpeedArgs { parameters, transfer }) => return transfer.fetch("speeds", parameters, None),
            Self::Fixes(args) => ("fixes", args),
            Self::Trips(args) => ("trips", args),
            Self::Edges(args) => ("edges", args),
        };
        if let (None, Some(extension)) = (parameters.format, transfer.output.as_deref().and_then(Path::extension)) {
            parameters.format = Some(format_of(&extension.to_string_lossy())?);
        }
        let has_lists = kind != "fixes" && matches!(parameters.format, Some(FileFormat::Csv));
        let mut cells = LongCells::default();
        transfer.fetch(kind, parameters, has_lists.then_some(&mut cells))?;
        cells.warn();
        Ok(())
    }
}

impl Transfer {
    fn fetch(self, kind: &str, parameters: impl Serialize, cells: Option<&mut LongCells>) -> Result<()> {
        let route = format!("/v1/export/{kind}?{}", serde_urlencoded::to_string(parameters)?);
        let client = self.remote.client()?.patient();
        match self.output {
            Some(path) if path != Path::new("-") => save(&client, &route, &path, cells),
            _ => client.download(&route, Watched { out: std::io::stdout().lock(), cells }),
        }
    }
}

fn format_of(extension: &str) -> Result<FileFormat> {
    let format = FileFormat::from_str(extension, true).ok();
    format.with_context(|| {
        format!(
            "cannot tell the format from .{extension}; use .csv, .jsonl, .geojson, .parquet or .gpx, or pass --format"
        )
    })
}

fn save(client: &Client, route: &str, path: &Path, cells: Option<&mut LongCells>) -> Result<()> {
    let cannot = || format!("cannot write {}", path.display());
    // A device or a pipe must not be replaced by a file.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return client.download(route, Watched { out: std::fs::File::create(path).with_context(cannot)?, cells });
    }
    let absolute = std::path::absolute(path).with_context(cannot)?;
    let file = tempfile::NamedTempFile::new_in(absolute.parent().with_context(cannot)?).with_context(cannot)?;
    client.save(route, Watched { out: file.as_file(), cells })?;
    file.persist(path).with_context(cannot)?;
    Ok(())
}
