//! The experiment's results: a table, CSV, JSON and a page with plots.

use std::path::Path;

use anyhow::Result;
use protocol::Settings;
use serde_json::{Value, json};

use super::joins::Slot;
use super::run::{Input, Run};
use crate::cli::output::{print, table};
use crate::plots::{Line, Plot, write_page};
use crate::sheet::{Format, Sheet, number};

const STAGES: [&str; 7] = ["total", "learn", "shuffle", "count", "fit", "store", "repair"];

/// The median, the least and the most.
fn spread(repeats: &[Run], figure: impl Fn(&Run) -> f64) -> [f64; 3] {
    let mut values: Vec<_> = repeats.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    [(values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0, values[0], values[values.len() - 1]]
}

pub fn write(folder: &Path, settings: Settings, runs: &[Run], joins: &[Slot]) -> Result<()> {
    let mut points: Vec<_> =
        runs.chunk_by(|a, b| (a.input, a.fixes, a.nodes.len()) == (b.input, b.fixes, b.nodes.len())).collect();
    points.sort_by_key(|repeats| (repeats[0].input, repeats[0].fixes));
    let shares_cores = runs.iter().any(|run| run.shares_cores);
    let text = format!(
        "Replicas {}, {} of order {}. Medians, with the least and the most in brackets. Every run's counts equal those of one process.\n{}\n\n{}",
        settings.replicas,
        settings.model,
        settings.order,
        if shares_cores {
            "The nodes share cores, so the measure is the busiest node's CPU time; wall time cannot show scale-out here."
        } else {
            "Each node has a host of its own."
        },
        summary(&points),
    );
    write_page(folder, "wayahead bench scale-out", &text, &plots(&points, joins, shares_cores))?;
    std::fs::write(
        folder.join("runs.json"),
        serde_json::to_vec_pretty(&json!({"settings": settings, "runs": runs, "joins": joins}))?,
    )?;
    std::fs::write(folder.join("runs.csv"), csv(runs))?;
    eprintln!("wrote runs.csv, runs.json and index.html into {}", folder.display());
    print(text)
}

fn summary(points: &[&[Run]]) -> String {
    let row = |repeats: &&[Run]| {
        let with_spread = |figure: &dyn Fn(&Run) -> f64| {
            let [median, least, most] = spread(repeats, figure);
            format!("{median:.2} ({least:.2}-{most:.2})")
        };
        let megabytes = |figure: &dyn Fn(&Run) -> Option<u64>| {
            format!("{:.0}", spread(repeats, |run| figure(run).unwrap_or_default() as f64 / 1e6)[0])
        };
        let all = |run: &Run| run.cpu_seconds("total").sum::<f64>();
        vec![
            format!("{:?}", repeats[0].input).to_lowercase(),
            repeats[0].fixes.to_string(),
            repeats[0].nodes.len().to_string(),
            with_spread(&|run| run.wall_seconds),
            with_spread(&|run| run.busiest("total")),
            with_spread(&|run| run.busiest("learn")),
            with_spread(&all),
            format!("{:.2}", spread(repeats, |run| run.busiest("total") * run.nodes.len() as f64 / all(run))[0]),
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
    let stages = STAGES.map(|stage| format!("{stage}_cpu_seconds")).join(",");
    let sheet = Sheet::new(
        Format::Csv,
        &format!(
            "run,input,fixes,nodes,shares_cores,wall_seconds,node,{stages},shuffled_bytes,peak_memory_bytes,stored_bytes,stored_fixes,entries"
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
            row.extend(STAGES.map(|stage| number(node.usage.cpu_seconds.get(stage).copied().unwrap_or_default(), 3)));
            row.extend(
                [node.shuffled_bytes, node.usage.peak_memory_bytes, node.stored_bytes, node.fixes, node.entries]
                    .map(Value::from),
            );
            row
        })
    });
    sheet.whole(vec![sheet.part(rows)])
}

fn plots(points: &[&[Run]], joins: &[Slot], shares_cores: bool) -> Vec<Plot> {
    let plot = |file: &str, title: &str, axes, lines| Plot {
        file: file.into(),
        title: title.into(),
        axes,
        from_zero: true,
        lines,
    };
    let lines = |input: Input, figure: fn(&Run) -> f64| {
        let sizes = points
            .chunk_by(|a, b| (a[0].input, a[0].fixes) == (b[0].input, b[0].fixes))
            .filter(|size| size[0][0].input == input);
        let point = |repeats: &&[Run]| {
            let [median, least, most] = spread(repeats, figure);
            [repeats[0].nodes.len() as f64, median, least, most]
        };
        sizes
            .map(|size| Line {
                name: format!("{:.1} M fixes", size[0][0].fixes as f64 / 1e6),
                points: size.iter().map(point).collect(),
            })
            .collect()
    };
    let series = |name: &str, figure: fn(&Slot) -> f64| Line {
        name: name.into(),
        points: joins.iter().map(|slot| [slot.seconds, figure(slot), figure(slot), figure(slot)]).collect(),
    };
    let mut plots = Vec::new();
    for (input, name, words) in [(Input::Fixes, "fixes", "raw fixes"), (Input::Edges, "edges", "matched edges")] {
        let (title, wall) = (
            format!("Construction from {words}"),
            if shares_cores { "wall seconds, on shared cores" } else { "wall seconds" },
        );
        plots.push(plot(
            &format!("cpu-{name}"),
            &title,
            ["nodes", "CPU-seconds of the busiest node"],
            lines(input, |run| run.busiest("total")),
        ));
        plots.push(plot(&format!("wall-{name}"), &title, ["nodes", wall], lines(input, |run| run.wall_seconds)));
    }
    let rates = vec![
        series("thousands of queries a second, from one client", |slot| slot.queries_per_second / 1e3),
        series("nodes", |slot| slot.nodes as f64),
    ];
    plots.push(plot("joins-throughput", "Throughput while nodes join", ["seconds", ""], rates));
    let latencies = vec![
        series("median", |slot| slot.median_milliseconds),
        series("99th percentile", |slot| slot.p99_milliseconds),
    ];
    plots.push(plot("joins-latency", "Query latency while nodes join", ["seconds", "milliseconds"], latencies));
    plots
}
