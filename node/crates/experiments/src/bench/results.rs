//! All runs of one experiment, as its folder keeps them.

use std::path::Path;

use anyhow::{Context, Result};
use protocol::Settings;
use serde::{Deserialize, Serialize};

use super::joins::Slot;
use super::run::{Input, Run};

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub settings: Settings,
    /// What the traces and the roads were, in words.
    pub inputs: String,
    pub runs: Vec<Run>,
    pub joins: Vec<Slot>,
}

/// The runs of one input and size on one number of nodes. There is at least one.
#[derive(Clone, Copy)]
pub struct Repeats<'a>(pub &'a [Run]);

/// Of one figure, over some repeats.
pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

impl Repeats<'_> {
    pub fn input(self) -> Input {
        self.0[0].input
    }

    pub fn fixes(self) -> usize {
        self.0[0].fixes
    }

    pub fn nodes(self) -> usize {
        self.0[0].nodes.len()
    }

    pub fn spread(self, figure: impl Fn(&Run) -> f64) -> Spread {
        let mut values: Vec<f64> = self.0.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        let median = (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0;
        Spread { median, least: values[0], most: values[values.len() - 1] }
    }
}

impl Results {
    /// Adds the runs that the folder has, so that a lab that grows gets one curve. Those of another experiment are
    /// moved to other names.
    pub fn add_earlier(&mut self, folder: &Path) -> Result<()> {
        if let Ok(bytes) = std::fs::read(folder.join("runs.json")) {
            let is_alike = |earlier: &Self| earlier.settings == self.settings && earlier.inputs == self.inputs;
            match serde_json::from_slice(&bytes).ok().filter(is_alike) {
                Some(earlier) => {
                    eprintln!("added to the {} runs that {} has", earlier.runs.len(), folder.display());
                    self.runs.splice(..0, earlier.runs);
                    if self.joins.is_empty() {
                        self.joins = earlier.joins;
                    }
                }
                None => set_aside(folder)?,
            }
        }
        self.runs.sort_by_key(|run| (run.input, run.fixes, run.nodes.len()));
        Ok(())
    }

    /// For each input and size, its repeats on more and more nodes.
    pub fn curves(&self) -> Vec<Vec<Repeats<'_>>> {
        let of_one_size = self.runs.chunk_by(|a, b| a.input == b.input && a.fixes == b.fixes);
        of_one_size.map(|runs| runs.chunk_by(|a, b| a.nodes.len() == b.nodes.len()).map(Repeats).collect()).collect()
    }

    pub fn shares_cores(&self) -> bool {
        self.runs.iter().any(|run| run.shares_cores)
    }
}

fn set_aside(folder: &Path) -> Result<()> {
    let earlier =
        (1..).map(|number| folder.join(format!("earlier-{number}"))).find(|path| !path.exists()).unwrap_or_default();
    std::fs::create_dir(&earlier).with_context(|| format!("cannot make {}", earlier.display()))?;
    for name in ["runs.json", "runs.csv", "index.html"].into_iter().filter(|name| folder.join(name).exists()) {
        std::fs::rename(folder.join(name), earlier.join(name))?;
    }
    eprintln!("the folder's runs had other inputs or settings, and are now in {}", earlier.display());
    Ok(())
}
