//! `wayahead bench scale-out`: how the time to build the model falls as nodes are added.

mod joins;
mod report;
mod run;
mod workload;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use config::{Config, File, FileFormat};
use protocol::{ModelKind, WantedSettings};
use serde::{Deserialize, Serialize};

use self::run::{Input, Run};
use self::workload::Workload;
use crate::cli::city::{self, Plan};
use crate::cli::client::Remote;
use crate::cli::input::Reading;
use crate::cli::local::{LocalCluster, until_interrupted};

#[derive(clap::Args)]
pub struct Args {
    /// A scenario, such as those in configs/; flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Gets runs.csv, runs.json and index.html
    #[arg(long, value_name = "DIR", default_value = "scale-out")]
    out: PathBuf,
    #[command(flatten)]
    scenario: Scenario,
    #[command(flatten)]
    reading: Reading,
    /// With --node, the runs use that cluster, which must hold no data
    #[command(flatten)]
    remote: Remote,
}

#[derive(Default, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
struct Scenario {
    /// An OpenStreetMap extract [default: a synthetic city]
    #[arg(long, value_name = "FILE")]
    roads: Option<PathBuf>,
    /// A trace file or folder on those roads
    #[arg(long, value_name = "PATH")]
    traces: Option<PathBuf>,
    /// Cluster sizes [default: 1,2,3,4,5,6]
    #[arg(long, value_delimiter = ',', value_name = "N,..")]
    nodes: Option<Vec<usize>>,
    /// Input sizes; all that there are where there are fewer [default: 2000000,8000000,12000000]
    #[arg(long, value_delimiter = ',', value_name = "N,..")]
    fixes: Option<Vec<usize>>,
    /// What the model is built from [default: fixes,edges]
    #[arg(long, value_delimiter = ',', value_name = "KIND,..")]
    inputs: Option<Vec<Input>>,
    /// [default: 3]
    #[arg(long, value_name = "N")]
    repeats: Option<usize>,
    /// [default: 1]
    #[arg(long)]
    replicas: Option<usize>,
    /// [default: 8]
    #[arg(long)]
    order: Option<usize>,
    /// [default: blend]
    #[arg(long)]
    model: Option<ModelKind>,
}

impl Scenario {
    fn over_file(&self, file: Option<&PathBuf>) -> Result<Self> {
        let mut flags = serde_json::to_value(self)?;
        flags.as_object_mut().into_iter().for_each(|flags| flags.retain(|_, value| !value.is_null()));
        let sources =
            Config::builder().add_source(Vec::from_iter(file.map(|file| File::from(&**file).format(FileFormat::Toml))));
        sources.add_source(Config::try_from(&flags)?).build()?.try_deserialize().context("the scenario is wrong")
    }
}

pub fn run(args: Args) -> Result<()> {
    until_interrupted(|| experiment(&args, args.scenario.over_file(args.config.as_ref())?))
}

fn experiment(args: &Args, scenario: Scenario) -> Result<()> {
    let (mut sizes, repeats) =
        (scenario.fixes.unwrap_or(vec![2_000_000, 8_000_000, 12_000_000]), scenario.repeats.unwrap_or(3));
    let (mut cluster_sizes, inputs) =
        (scenario.nodes.unwrap_or((1..=6).collect()), scenario.inputs.unwrap_or(vec![Input::Fixes, Input::Edges]));
    ensure!(
        repeats > 0 && sizes.iter().chain(&cluster_sizes).all(|&n| n > 0),
        "repeats, fixes and nodes must be above 0"
    );
    ensure!(scenario.roads.is_some() == scenario.traces.is_some(), "give both roads and traces, or neither");
    let mut wanted =
        WantedSettings { replicas: scenario.replicas.or(Some(1)), order: scenario.order, model: scenario.model };
    wanted.check().map_err(anyhow::Error::msg)?;
    let lab = args.remote.node.as_ref().map(|_| args.remote.client()).transpose()?;
    if let Some(status) = lab.as_ref().map(|lab| lab.status()).transpose()? {
        let is_empty = status.nodes.iter().all(|node| node.fixes == 0 && node.entries == 0 && node.state == "up");
        ensure!(
            is_empty,
            "every node of the cluster must be up and hold no data: each run starts from an empty model, and nothing of yours is erased"
        );
        wanted = WantedSettings {
            replicas: Some(status.replicas),
            order: Some(status.order),
            model: status.model.parse().ok(),
        };
        cluster_sizes = vec![status.nodes.len()];
    }
    let (settings, folder) = (wanted.over(Default::default()), tempfile::tempdir()?);
    if scenario.roads.is_none() {
        // A drive has about 40 fixes.
        let most = sizes.iter().max().copied().unwrap_or_default();
        Plan { side: 60, taxis: 500, commuters: 0, drives: most / 500 / 30 + 1, ..Plan::default() }
            .write(folder.path())?;
    }
    let roads = roads::Extract::read(&scenario.roads.unwrap_or(folder.path().join(city::ROADS)))?;
    let sorted = args.reading.gather_fixes(&[scenario.traces.unwrap_or(folder.path().join(city::TRACES))])?;
    let all = (0..sorted.vehicles()).map(|vehicle| sorted.count(vehicle)).sum();
    sizes =
        sizes.into_iter().map(|size| size.min(all)).collect::<std::collections::BTreeSet<_>>().into_iter().collect();
    let flags = format!(
        "--replicas {} --order {} --model {} --threads {}",
        settings.replicas,
        settings.order,
        settings.model,
        args.reading.threads.unwrap_or(1)
    );
    let (mut runs, mut joins) = (Vec::new(), Vec::new());
    for size in sizes {
        eprintln!("counting {size} fixes in one process, to check the clusters against");
        let workload = Workload::new(&sorted, size, &roads, settings, inputs.contains(&Input::Edges))?;
        for (&nodes, &input) in cluster_sizes.iter().flat_map(|nodes| inputs.iter().map(move |input| (nodes, input))) {
            for _ in 0..repeats {
                let run = match &lab {
                    Some(lab) => Run::measure(lab, &workload, input, true)?,
                    None => Run::measure(&LocalCluster::start(nodes, &flags, 0)?.clients[0], &workload, input, false)?,
                };
                eprintln!(
                    "{size} fixes as {input:?} on {nodes} nodes: {:.1} s wall; the busiest node took {:.1} CPU-seconds",
                    run.wall_seconds,
                    run.busiest("total")
                );
                runs.push(run);
            }
        }
        if lab.is_none() && joins.is_empty() {
            joins = joins::watch(&workload, cluster_sizes.iter().max().copied().unwrap_or(1), &flags)?;
        }
    }
    if lab.is_some() {
        eprintln!("the cluster is empty again, but keeps the experiment's map; `roads load --replace` changes it");
    }
    report::write(&args.out, settings, &runs, &joins)
}
