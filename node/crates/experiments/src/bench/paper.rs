//! `wayahead bench paper`: the evaluation of Tiwari, Arya and Chaturvedi (2018), on any roads and traces.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use client::input::Reading;
use client::local::until_interrupted;
use client::remote::Remote;
use evaluation::{Evaluation, Scores, Split};
use indicatif::HumanCount;
use ppm::Symbols;
use protocol::ModelKind;
use roads::{Extract, Roads};

use super::charts::{self, NODES, SECONDS, dots};
use super::results::{Repeats, Results, Spread};
use super::run::{Input, Run};
use super::{Scenario, experiment, report};
use crate::evaluate::corpus::{Corpus, Wanted};
use crate::evaluate::page::along_a_trip;
use crate::plots::{Axis, Dot, Line, Pen, Plot, Scale};
use crate::report_page::ReportPage;

/// The paper's own.
const ORDER: usize = 2;
const TEST_SHARE: f64 = 0.2;
/// Its figure of the first size on a cluster. Those of the other sizes follow it.
const FIRST_CLUSTER_FIGURE: usize = 10;

/// The defaults are the paper's.
#[derive(clap::Args)]
pub struct Args {
    /// An OpenStreetMap extract
    #[arg(long, value_name = "FILE")]
    roads: PathBuf,
    /// A trace file or folder on those roads
    #[arg(long, value_name = "PATH")]
    traces: PathBuf,
    /// Gets index.html, and each figure as SVG with its table as CSV
    #[arg(long, value_name = "DIR", default_value = "paper")]
    out: PathBuf,
    /// Cluster sizes
    #[arg(long, value_delimiter = ',', value_name = "N,..", default_value = "1,2,3,4,5,6")]
    nodes: Vec<usize>,
    /// Input sizes; all that there are where there are fewer
    #[arg(long, value_delimiter = ',', value_name = "N,..", default_value = "2000000,8000000,12000000")]
    fixes: Vec<usize>,
    #[arg(long, value_name = "N", default_value_t = 3)]
    repeats: usize,
    /// With as many as there are nodes, every node counts everything, and only matching divides
    #[arg(long, default_value_t = 5)]
    replicas: usize,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(Args { roads, traces, out, nodes, fixes, repeats, replicas, reading }: Args) -> Result<()> {
    ensure!(nodes.contains(&1), "--nodes must include 1, for the figure of a single machine");
    let accuracy = accuracy(&score(&roads, &traces, &reading)?);
    let scenario = Scenario {
        roads: Some(roads),
        traces: Some(traces),
        nodes: Some(nodes),
        fixes: Some(fixes),
        inputs: Some(vec![Input::Fixes]),
        repeats: Some(repeats),
        replicas: Some(replicas),
        order: Some(ORDER),
        model: Some(ModelKind::Paper),
    };
    let args = super::Args {
        config: None,
        out,
        no_joins: true,
        scenario: Scenario::default(),
        reading,
        remote: Remote::default(),
    };
    until_interrupted(|| {
        let results = experiment(&args, scenario)?;
        let mut plots = vec![accuracy, single_machine(&results)];
        plots
            .extend((FIRST_CLUSTER_FIGURE..).zip(results.curves()).map(|(figure, curve)| on_a_cluster(figure, &curve)));
        plots.extend(charts::room(&results));
        report::write(
            &args.out,
            &results,
            &ReportPage { title: "wayahead bench paper", plots, ..report::page(&results) },
        )
    })
}

fn score(roads: &Path, traces: &Path, reading: &Reading) -> Result<Evaluation> {
    eprintln!("scoring predictions, for the figure of accuracy");
    let mut symbols = Symbols::new(Some(Roads::new(&Extract::read(roads)?).into()));
    let wanted = Wanted { only_fares: false, keeps_fixes: false };
    let corpus = Corpus::read(reading, &[traces.into()], wanted, &mut symbols)?;
    let split = Split::new(&corpus.trips, TEST_SHARE);
    ensure!(!split.test.is_empty(), "nothing is left to test on: it takes a vehicle with three or more trips");
    Ok(evaluation::evaluate(&split, &symbols, ORDER..=ORDER, ppm::Clocks::default()))
}

fn accuracy(evaluation: &Evaluation) -> Plot {
    let shown = evaluation.methods.iter().filter(|scores| ["paper", "blend", "go-straight"].contains(&scores.method));
    Plot {
        file: "figure-8".into(),
        title: "Figure 8: prediction accuracy".into(),
        caption: format!(
            "How often the first guess of the next edge is right, at all steps of {} later trips, by how much of the \
             trip was driven. Bars are 95% intervals.",
            HumanCount(evaluation.test_trips as u64)
        ),
        x: Axis { name: "share of the trip driven, %", scale: Scale::Percent },
        y: Axis { name: "right, %", scale: Scale::Percent },
        lines: shown.map(|scores: &Scores| along_a_trip(scores, &scores.steps.top1_by_progress)).collect(),
    }
}

/// The two measures of the time to build the model.
fn times(dots: impl Fn(fn(&Run) -> f64) -> Vec<Dot>) -> Vec<Line> {
    vec![
        Line {
            name: "CPU time of the busiest node".into(),
            pen: Pen::Series(0),
            dots: dots(|run| run.busiest("total")),
        },
        Line { name: "wall time".into(), pen: Pen::Series(1), dots: dots(|run| run.wall_seconds) },
    ]
}

fn single_machine(results: &Results) -> Plot {
    let alone: Vec<Repeats> = results.curves().concat().into_iter().filter(|repeats| repeats.nodes() == 1).collect();
    let by_size = |figure: fn(&Run) -> f64| {
        let dot = |repeats: &Repeats| {
            let Spread { median, least, most } = repeats.spread(figure);
            Dot { x: repeats.fixes() as f64 / 1e6, y: median, low: least, high: most }
        };
        alone.iter().map(dot).collect()
    };
    Plot {
        file: "figure-9".into(),
        title: "Figure 9: building on one node".into(),
        caption: "From raw fixes to the whole model. Bars span the repeats.".into(),
        x: Axis { name: "millions of fixes", scale: Scale::FromZero },
        y: SECONDS,
        lines: times(by_size),
    }
}

fn on_a_cluster(figure: usize, curve: &[Repeats]) -> Plot {
    let mut lines = times(|figure| dots(curve, figure));
    lines.push(charts::ideal("ideal", &lines[0].dots));
    Plot {
        file: format!("figure-{figure}"),
        title: format!("Figure {figure}: building from {} fixes", HumanCount(curve[0].fixes() as u64)),
        caption:
            "With a machine for each node, the cluster would take as long as its busiest node's CPU time. Ideal is \
                  work that divides evenly."
                .into(),
        x: NODES,
        y: SECONDS,
        lines,
    }
}
