//! An evaluation as plots.

use evaluation::{Evaluation, Mean, Scores};

use super::text::name;
use crate::plots::{Line, Plot};

pub fn plots(Evaluation { methods, by_order, .. }: &Evaluation) -> Vec<Plot> {
    let point = |x: f64, mean: &Mean| mean.estimate().map(|e| [x, 100.0 * e.value, 100.0 * e.low, 100.0 * e.high]);
    let plot = |file: &str, title: &str, axes, lines| Plot {
        file: file.into(),
        title: title.into(),
        axes,
        from_zero: false,
        lines,
    };
    let progress = |s: &Scores| Line {
        name: name(s),
        points: s
            .steps
            .top1_forks_by_progress
            .iter()
            .zip(0..)
            .filter_map(|(mean, tenth)| point(f64::from(10 * tenth + 5), mean))
            .collect(),
    };
    let orders = |same: &[Scores]| Line {
        name: same[0].method.into(),
        points: same.iter().filter_map(|s| point(s.order? as f64, &s.steps.top1_forks)).collect(),
    };
    let pairs = |name: String, pairs: &[[f64; 2]]| Line {
        name,
        points: pairs.iter().map(|&[x, y]| [x, y, y, y].map(|share| 100.0 * share)).collect(),
    };
    let calibrated = methods
        .iter()
        .filter(|s| ["paper", "ppm-c", "blend"].contains(&s.method))
        .map(|s| pairs(name(s), &s.steps.calibration));
    let by_method = by_order.chunk_by(|a, b| a.method == b.method).chain([&methods[methods.len() - 1..]]);
    vec![
        plot(
            "progress",
            "Accuracy by share of the trip completed",
            ["share of the trip, %", "top-1 at forks, %"],
            methods.iter().map(progress).collect(),
        ),
        plot("order", "Accuracy by order", ["order", "top-1 at forks, %"], by_method.map(orders).collect()),
        plot(
            "calibration",
            "Calibration at forks",
            ["probability given, %", "right, %"],
            calibrated.chain([pairs("perfect".into(), &[[0.0; 2], [1.0; 2]])]).collect(),
        ),
    ]
}
