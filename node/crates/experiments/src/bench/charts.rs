//! The experiment's plots.

use indicatif::HumanCount;
use server::http::NodeStatus;

use super::joins::Slot;
use super::results::{Repeats, Results, Spread};
use super::run::{Input, Run, STAGES};
use crate::plots::{Axis, Dot, Line, Pen, Plot, Scale};

pub const NODES: Axis = Axis { name: "nodes", scale: Scale::Count };
const CPU: Axis = Axis { name: "CPU-seconds of the busiest node", scale: Scale::FromZero };
pub const SECONDS: Axis = Axis { name: "seconds", scale: Scale::FromZero };

pub fn dots(curve: &[Repeats], figure: impl Fn(&Run) -> f64) -> Vec<Dot> {
    let dot = |repeats: &Repeats| {
        let Spread { median, least, most } = repeats.spread(&figure);
        Dot { x: repeats.nodes() as f64, y: median, low: least, high: most }
    };
    curve.iter().map(dot).collect()
}

/// What some times would be if the work of the first divided evenly.
pub fn ideal(name: &str, dots: &[Dot]) -> Line {
    let divided = dots.iter().map(|dot| Dot::exact(dot.x, dots[0].y * dots[0].x / dot.x));
    Line { name: name.into(), pen: Pen::Guide, dots: divided.collect() }
}

/// One line for each size, and the ideal for the largest.
fn by_size(curves: &[&[Repeats]], sizes: &[usize], figure: fn(&Run) -> f64) -> Vec<Line> {
    let mut lines = Vec::new();
    for curve in curves {
        let fixes = curve[0].fixes();
        let pen = Pen::Series(sizes.partition_point(|&size| size < fixes));
        lines.push(Line { name: format!("{} fixes", HumanCount(fixes as u64)), pen, dots: dots(curve, figure) });
    }
    lines.extend(lines.last().map(|line| ideal("ideal, for the most fixes", &line.dots)));
    lines
}

fn construction(results: &Results, input: Input) -> Vec<Plot> {
    let all = results.curves();
    let mut sizes: Vec<usize> = all.iter().map(|curve| curve[0].fixes()).collect();
    sizes.sort_unstable();
    sizes.dedup();
    let curves: Vec<&[Repeats]> = all.iter().map(Vec::as_slice).filter(|curve| curve[0].input() == input).collect();
    let Some(largest) = curves.last() else { return Vec::new() };
    let plot = |file: &str, title: &str, caption: &str, y, lines| Plot {
        file: format!("{file}-{}", input.name()),
        title: format!("{title}, from {}", input.words()),
        caption: caption.into(),
        x: NODES,
        y,
        lines,
    };
    let of_stage = |(colour, (stage, words)): (usize, (&str, &str))| Line {
        name: words.into(),
        pen: Pen::Series(colour),
        dots: dots(largest, |run| run.busiest(stage)),
    };
    let wall_caption = match results.shares_cores() {
        true => "The nodes shared the cores of one machine, so wall time falls only until those are full.",
        false => "From the first upload until every node answers from the whole model.",
    };
    vec![
        plot(
            "cpu",
            "Building the model",
            "The busiest node sets the pace of a cluster. Ideal is work that divides evenly. Bars span the repeats.",
            CPU,
            by_size(&curves, &sizes, |run| run.busiest("total")),
        ),
        plot(
            "stages",
            "CPU by stage",
            "For the most fixes: each stage on the node where it took longest. A line that stays level does not scale.",
            CPU,
            STAGES.into_iter().enumerate().map(of_stage).collect(),
        ),
        plot("wall", "Wall time", wall_caption, SECONDS, by_size(&curves, &sizes, |run| run.wall_seconds)),
    ]
}

/// Memory and disk against nodes, for the most fixes of the first input.
pub fn room(results: &Results) -> Vec<Plot> {
    let curves = results.curves();
    let Some(curve) = curves.iter().rfind(|curve| curve[0].input() == curves[0][0].input()) else { return Vec::new() };
    let largest = |name: &str, series: usize, bytes: fn(&NodeStatus) -> u64| Line {
        name: name.into(),
        pen: Pen::Series(series),
        dots: dots(curve, |run| run.nodes.iter().map(bytes).max().unwrap_or(0) as f64 / 1e6),
    };
    let plot = |file: &str, title: &str, caption: &str, lines| Plot {
        file: file.into(),
        title: format!("{title}, with {} fixes", HumanCount(curve[0].fixes() as u64)),
        caption: caption.into(),
        x: NODES,
        y: Axis { name: "MB on the largest node", scale: Scale::FromZero },
        lines,
    };
    let memory = vec![
        largest("at the peak", 0, |node| node.usage.peak_memory_bytes),
        largest("at the end", 1, |node| node.usage.resident_bytes),
        largest("the trie", 2, |node| node.memory.trie),
        largest("trips and summaries", 3, |node| node.memory.trips + node.memory.summaries),
    ];
    let disk = vec![largest("all", 0, |node| node.stored_bytes), largest("fixes", 1, |node| node.fix_bytes)];
    vec![
        plot("memory", "Memory", "The trie is divided among the nodes. Each holds all trips and summaries.", memory),
        plot(
            "disk",
            "Disk",
            "Fixes are divided among the nodes. Each keeps a copy of all trips, and a snapshot of its model.",
            disk,
        ),
    ]
}

fn joining(slots: &[Slot]) -> [Plot; 2] {
    let series = |name: &str, colour: usize, figure: fn(&Slot) -> f64| Line {
        name: name.into(),
        pen: Pen::Series(colour),
        dots: slots.iter().map(|slot| Dot::exact(slot.seconds, figure(slot))).collect(),
    };
    let throughput = Plot {
        file: "joins-throughput".into(),
        title: "Throughput while nodes join".into(),
        caption: "One client asks one node for the next road, one query after another, while the cluster grows.".into(),
        x: SECONDS,
        y: Axis { name: "thousands of queries a second; nodes", scale: Scale::FromZero },
        lines: vec![
            series("thousands of queries a second", 0, |slot| slot.queries_per_second / 1e3),
            series("nodes", 6, |slot| slot.nodes as f64),
        ],
    };
    let latency = Plot {
        file: "joins-latency".into(),
        title: "Query latency while nodes join".into(),
        caption: "The same queries. With more nodes, more of them take a hop to the owner of their edge.".into(),
        x: SECONDS,
        y: Axis { name: "milliseconds", scale: Scale::FromZero },
        lines: vec![
            series("median", 0, |slot| slot.median_milliseconds),
            series("99th percentile", 1, |slot| slot.p99_milliseconds),
        ],
    };
    [throughput, latency]
}

pub fn plots(results: &Results) -> Vec<Plot> {
    let built = [Input::Fixes, Input::Edges].into_iter().flat_map(|input| construction(results, input));
    built.chain(room(results)).chain(joining(&results.joins)).collect()
}
