//! The experiment's results: a table, CSV, JSON and a page with plots.

use std::path::Path;

use anyhow::Result;
use indicatif::HumanCount;
use serde_json::{Value, json};

use super::results::{Repeats, Results, Spread};
use super::run::{Run, STAGES};
use crate::report_page::ReportPage;
use client::output::{print, table};
use server::sheet::{Format, Sheet, number};

/// The stages that `runs.csv` has a column for.
const COLUMN_STAGES: [&str; 7] = ["total", "learn", "shuffle", "count", "fit", "store", "repair"];
/// A stage scales if it falls by this share of the ideal. One that takes less than the other share of the busiest
/// node's time is not spoken of.
const SCALING_SHARE: f64 = 0.7;
const SLIGHT_SHARE: f64 = 0.03;

pub const TERMS: [(&str, &str); 7] = [
    (
        "Busiest node",
        "The one that used the most CPU time. With a machine for each node, the cluster would take that long.",
    ),
    ("Raw fixes, matched edges", "What the nodes were sent: GPS readings, or trips that were put on the roads before."),
    ("Matching", "Splitting fixes into trips, and putting those on the roads."),
    (
        "Counting",
        "Adding trips to the model. Each node counts and sums its own edges, and fetches the sums of the others.",
    ),
    ("Fitting", "Choosing the model's weights on a sample of fixed size, on one node."),
    ("Shuffled", "The bytes of trips and summaries that nodes took in."),
    ("Replicas", "How many nodes hold each fix, and count each edge."),
];

/// With no plots.
pub fn page(results: &Results) -> ReportPage {
    let settings = results.settings;
    let measure = match results.shares_cores() {
        true => {
            "The nodes share cores, so the measure is the busiest node's CPU time; wall time falls only until the cores are full."
        }
        false => "Each node has a host of its own.",
    };
    let inputs = format!(
        "Measured on {}, with replicas {}, and {} of order {}. Figures are medians, with the least and the most in \
         brackets. Every run's counts equal those of one process.\n{measure}",
        results.inputs, settings.replicas, settings.model, settings.order,
    );
    let curves = results.curves();
    ReportPage {
        title: "wayahead bench scale-out",
        finding: finding(&curves),
        inputs,
        plots: Vec::new(),
        tables: summary(&curves.concat()),
        terms: &TERMS,
    }
}

pub fn write(folder: &Path, results: &Results, page: &ReportPage) -> Result<()> {
    page.write(folder)?;
    std::fs::write(folder.join("runs.json"), serde_json::to_vec_pretty(results)?)?;
    std::fs::write(folder.join("runs.csv"), csv(&results.runs))?;
    eprintln!("wrote runs.csv, runs.json and index.html into {}", folder.display());
    print(format!("{}\n{}\n\n{}", page.finding, page.inputs, page.tables))
}

/// Of the largest size of the first input.
fn finding(curves: &[Vec<Repeats>]) -> String {
    let curve = curves.iter().rfind(|curve| curve[0].input() == curves[0][0].input());
    let Some(&[few, .., many]) = curve.map(Vec::as_slice) else {
        return "Only one size of cluster has been measured. Run it with another number of nodes to see what scales."
            .into();
    };
    let busiest = |repeats: Repeats, stage: &str| repeats.spread(|run| run.busiest(stage)).median;
    let gain = |stage: &str| busiest(few, stage) / busiest(many, stage);
    let ideal = many.nodes() as f64 / few.nodes() as f64;
    let mut finding = format!(
        "From {} fixes as {}, {} nodes build the model {:.1} times as fast as {}, by the busiest node's CPU time; \
         {ideal:.1} would be ideal.",
        HumanCount(few.fixes() as u64),
        few.input().words(),
        many.nodes(),
        gain("total"),
        few.nodes()
    );
    let mut scaling = Vec::new();
    let mut lagging = Vec::new();
    for (stage, words) in STAGES {
        if busiest(many, stage) >= SLIGHT_SHARE * busiest(many, "total") {
            let list = if gain(stage) >= SCALING_SHARE * ideal { &mut scaling } else { &mut lagging };
            list.push(format!("{words} ({:.1} times)", gain(stage)));
        }
    }
    for (lead, stages) in [("What scales", scaling), ("What does not", lagging)] {
        if !stages.is_empty() {
            finding += &format!(" {lead}: {}.", stages.join(", "));
        }
    }
    finding
}

fn summary(points: &[Repeats]) -> String {
    let row = |repeats: &Repeats| {
        let with_spread = |figure: &dyn Fn(&Run) -> f64| {
            let Spread { median, least, most } = repeats.spread(figure);
            format!("{median:.2} ({least:.2}-{most:.2})")
        };
        let megabytes = |figure: &dyn Fn(&Run) -> Option<u64>| {
            format!("{:.0}", repeats.spread(|run| figure(run).unwrap_or_default() as f64 / 1e6).median)
        };
        let all = |run: &Run| run.cpu_seconds("total").sum::<f64>();
        vec![
            repeats.input().name().into(),
            repeats.fixes().to_string(),
            repeats.nodes().to_string(),
            with_spread(&|run| run.wall_seconds),
            with_spread(&|run| run.busiest("total")),
            with_spread(&|run| run.busiest("learn")),
            with_spread(&all),
            format!("{:.2}", repeats.spread(|run| run.busiest("total") * run.nodes.len() as f64 / all(run)).median),
            megabytes(&|run| Some(run.nodes.iter().map(|node| node.shuffled_bytes).sum())),
            megabytes(&|run| run.nodes.iter().map(|node| node.usage.peak_memory_bytes).max()),
            megabytes(&|run| run.nodes.iter().map(|node| node.stored_bytes).max()),
        ]
    };
    let header = "FROM,FIXES,NODES,WALL s,BUSIEST CPU s,BUSIEST MATCHING s,ALL CPU s,BUSIEST/MEAN,SHUFFLED MB,MOST MEMORY MB,MOST DISK MB";
    table(header, points.iter().map(row))
}

/// One row for each node of each run.
fn csv(runs: &[Run]) -> Vec<u8> {
    let stages = COLUMN_STAGES.map(|stage| format!("{stage}_cpu_seconds")).join(",");
    let sheet = Sheet::new(
        Format::Csv,
        &format!(
            "run,input,fixes,nodes,shares_cores,wall_seconds,node,{stages},shuffled_bytes,peak_memory_bytes,stored_bytes,stored_fixes,entries,resident_bytes"
        ),
    );
    let rows = runs.iter().zip(1..).flat_map(|(run, number_of_run)| {
        run.nodes.iter().map(move |node| {
            let mut row = vec![
                json!(number_of_run),
                json!(run.input),
                json!(run.fixes),
                json!(run.nodes.len()),
                json!(run.shares_cores),
            ];
            row.extend([number(run.wall_seconds, 3), json!(node.name)]);
            row.extend(
                COLUMN_STAGES.map(|stage| number(node.usage.cpu_seconds.get(stage).copied().unwrap_or_default(), 3)),
            );
            row.extend(
                [
                    node.shuffled_bytes,
                    node.usage.peak_memory_bytes,
                    node.stored_bytes,
                    node.fixes,
                    node.entries,
                    node.usage.resident_bytes,
                ]
                .map(Value::from),
            );
            row
        })
    });
    sheet.whole(vec![sheet.part(rows)])
}
