//! Where the map and the traces come from: files, or a cluster.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roads::Extract;
use tempfile::TempDir;

use client::input::describe_files;
use client::remote::Client;

pub struct Source {
    pub extract: Option<Extract>,
    pub paths: Vec<PathBuf>,
    /// For a report.
    pub description: String,
    /// It holds what was fetched.
    _folder: Option<TempDir>,
}

impl Source {
    pub fn of_files(paths: &[PathBuf], roads: Option<&Path>) -> Result<Self> {
        let extract = roads.map(Extract::read).transpose()?;
        Ok(Self { extract, paths: paths.into(), description: describe_files(paths, roads), _folder: None })
    }

    /// Its learned trips, or its fixes. `until` is in Unix milliseconds.
    pub fn of_cluster(client: &Client, wants_fixes: bool, until: Option<i64>) -> Result<Self> {
        let client = client.patient();
        let mut extract = None;
        if client.status()?.roads_version.is_some() {
            let mut packed = Vec::new();
            client.download("/v1/roads/packed", &mut packed)?;
            extract = Some(Extract::from_bytes(&packed).map_err(anyhow::Error::msg)?);
        }
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let (subject, format) = if wants_fixes { ("fixes", "csv") } else { ("trips", "jsonl") };
        let path = folder.path().join(format!("{subject}.{format}"));
        let to = until.and_then(traces::time::format).map(|time| format!("&to={time}")).unwrap_or_default();
        client.download(&format!("/v1/export/{subject}?format={format}{to}"), File::create(&path)?)?;
        ensure!(path.metadata()?.len() > 0, "{} has no {subject} to evaluate on", client.url);
        Ok(Self {
            extract,
            paths: vec![path],
            description: format!("the {subject} of a cluster"),
            _folder: Some(folder),
        })
    }
}
