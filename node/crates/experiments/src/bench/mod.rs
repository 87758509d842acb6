//! `wayahead bench scale-out`: how the time to build the model falls as nodes are added.

mod charts;
mod joins;
pub mod paper;
mod report;
mod results;
mod run;
mod workload;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use config::{Config, File, FileFormat};
use protocol::{ModelKind, Settings, WantedSettings};
use roads::Extract;
use serde::{Deserialize, Serialize};
use traces::Sorted;

use self::results::Results;
use self::run::{Input, Run};
use self::workload::Workload;
use crate::city::{self, Plan};
use crate::report_page::ReportPage;
use client::input::{Reading, describe_files};
use client::local::{LocalCluster, until_interrupted};
use client::remote::Remote;
use server::http::Status;

#[derive(clap::Args)]
pub struct Args {
    /// A scenario, such as those in configs/; flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Gets runs.csv, runs.json and index.html. Runs of the same experiment that it has are kept
    #[arg(long, value_name = "DIR", default_value = "scale-out")]
    out: PathBuf,
    /// Leave out the run that queries a node while others join
    #[arg(long)]
    no_joins: bool,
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
    until_interrupted(|| {
        let results = experiment(&args, args.scenario.over_file(args.config.as_ref())?)?;
        report::write(&args.out, &results, &ReportPage { plots: charts::plots(&results), ..report::page(&results) })
    })
}

/// A running cluster has its own size and settings. Flags that say otherwise are refused.
fn settings_of_lab(status: &Status, args: &Args) -> Result<Settings> {
    let is_empty = status.nodes.iter().all(|node| node.fixes == 0 && node.entries == 0 && node.state == "up");
    let model: ModelKind = status.model.parse().map_err(anyhow::Error::msg)?;
    let size = status.nodes.len();
    let Scenario { nodes, replicas, order, .. } = &args.scenario;
    let refusal = |flag: &str, actual: &dyn Display| {
        format!(
            "--{flag} cannot apply to the cluster at --node, which has {actual}; leave it out, or change the cluster"
        )
    };
    ensure!(nodes.as_ref().is_none_or(|nodes| *nodes == [size]), refusal("nodes", &size));
    ensure!(replicas.is_none_or(|replicas| replicas == status.replicas), refusal("replicas", &status.replicas));
    ensure!(order.is_none_or(|order| order == status.order), refusal("order", &status.order));
    ensure!(args.scenario.model.is_none_or(|wanted| wanted == model), refusal("model", &model));
    ensure!(
        is_empty,
        "every node of the cluster must be up and hold no data: each run starts from an empty model, and nothing of yours is erased"
    );
    if args.config.is_some() {
        eprintln!("the cluster's own size and settings stand in place of the scenario's");
    }
    let actual = WantedSettings { replicas: Some(status.replicas), order: Some(status.order), model: Some(model) };
    Ok(actual.over(Settings::default()))
}

/// The roads and the traces, with what they are in words.
struct Material {
    roads: Extract,
    sorted: Sorted,
    words: String,
}

impl Material {
    fn read(scenario: &Scenario, most_fixes: usize, reading: &Reading) -> Result<Self> {
        let read = |roads: &Path, traces: PathBuf, words: String| {
            Ok(Self { roads: Extract::read(roads)?, sorted: reading.gather_fixes(&[traces])?, words })
        };
        match (&scenario.roads, &scenario.traces) {
            (Some(roads), Some(traces)) => {
                let words = describe_files(std::slice::from_ref(traces), Some(roads));
                read(roads, traces.clone(), words)
            }
            (None, None) => {
                let folder = tempfile::tempdir()?;
                // A drive has about 40 fixes.
                let plan =
                    Plan { side: 60, taxis: 500, commuters: 0, drives: most_fixes / 500 / 30 + 1, ..Plan::default() };
                plan.write(folder.path())?;
                read(&folder.path().join(city::ROADS), folder.path().join(city::TRACES), "a synthetic city".into())
            }
            _ => bail!("give both roads and traces, or neither"),
        }
    }
}

fn experiment(args: &Args, scenario: Scenario) -> Result<Results> {
    let sizes = scenario.fixes.clone().unwrap_or(vec![2_000_000, 8_000_000, 12_000_000]);
    let repeats = scenario.repeats.unwrap_or(3);
    let inputs = scenario.inputs.clone().unwrap_or(vec![Input::Fixes, Input::Edges]);
    let mut cluster_sizes = scenario.nodes.clone().unwrap_or((1..=6).collect());
    ensure!(
        repeats > 0 && sizes.iter().chain(&cluster_sizes).all(|&n| n > 0),
        "repeats, fixes and nodes must be above 0"
    );
    let wanted =
        WantedSettings { replicas: scenario.replicas.or(Some(1)), order: scenario.order, model: scenario.model };
    wanted.check().map_err(anyhow::Error::msg)?;
    let mut settings = wanted.over(Settings::default());
    let lab = args.remote.node.as_ref().map(|_| args.remote.client()).transpose()?;
    if let Some(lab) = &lab {
        let status = lab.status()?;
        settings = settings_of_lab(&status, args)?;
        cluster_sizes = vec![status.nodes.len()];
    }
    let Material { roads, sorted, words } =
        Material::read(&scenario, sizes.iter().copied().max().unwrap_or(0), &args.reading)?;
    let sizes: BTreeSet<usize> = sizes.into_iter().map(|size| size.min(sorted.total() as usize)).collect();
    let Settings { replicas, order, model } = settings;
    let threads = args.reading.threads.unwrap_or(1);
    let flags = format!("--replicas {replicas} --order {order} --model {model} --threads {threads}");
    let place =
        if lab.is_some() { "a running cluster".into() } else { format!("local nodes with --threads {threads}") };
    let mut results = Results { settings, inputs: format!("{words}, by {place}"), runs: Vec::new(), joins: Vec::new() };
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
                    "{size} fixes as {} on {nodes} nodes: {:.1} s wall; the busiest node took {:.1} CPU-seconds",
                    input.words(),
                    run.wall_seconds,
                    run.busiest("total")
                );
                results.runs.push(run);
            }
        }
        if lab.is_none() && results.joins.is_empty() && !args.no_joins {
            results.joins = joins::watch(&workload, cluster_sizes.iter().max().copied().unwrap_or(1), &flags)?;
        }
    }
    if lab.is_some() {
        eprintln!("the cluster is empty again, but keeps the experiment's map; `roads load --replace` changes it");
    }
    results.add_earlier(&args.out)?;
    Ok(results)
}
