//! An evaluation as a page with plots.

use evaluation::{Evaluation, Mean, Scores};

use super::text::name;
use crate::plots::{Axis, Dot, Line, Pen, Plot, Scale};
use crate::report_page::ReportPage;

/// In the order of their colours.
const METHODS: [&str; 7] =
    ["blend", "ppm-c", "paper", "markov", "blend-without-vehicle", "blend-with-time", "go-straight"];
const TOP_1: Axis = Axis { name: "right at forks, %", scale: Scale::Percent };

const TERMS: [(&str, &str); 10] = [
    ("Edge", "A stretch of road between two junctions, in one direction."),
    ("Fork", "The end of an edge that has two or more ways on."),
    ("Top-1, top-3", "How often the edge that was taken is the first guess, or among the first three."),
    ("Order", "How many of the last edges a method looks at."),
    ("Log loss", "The mean surprise at the edge that was taken, in nats. Lower is better."),
    ("Calibration error", "The mean gap between a stated chance and how often it came true, in points."),
    ("F1", "The overlap of a predicted route with the true one, over edges: 100% where they are the same."),
    ("blend", "What a cluster answers with: all orders, the origin and the vehicle's habits, with fitted weights."),
    ("ppm-c, paper", "Textbook prediction by partial match, and the variant of Tiwari, Arya and Chaturvedi (2018)."),
    ("markov, go-straight", "Two baselines: the usual turn after the last edge, and the straightest one."),
];

fn line(name: String, method: &str, dots: impl Iterator<Item = Dot>) -> Line {
    let colour = METHODS.iter().position(|known| *known == method).unwrap_or(0);
    Line { name, pen: Pen::Series(colour), dots: dots.collect() }
}

fn percent_at(x: f64, mean: &Mean) -> Option<Dot> {
    let estimate = mean.estimate()?;
    Some(Dot { x, y: 100.0 * estimate.value, low: 100.0 * estimate.low, high: 100.0 * estimate.high })
}

/// Of one figure in each tenth of a trip.
pub fn along_a_trip(scores: &Scores, tenths: &[Mean]) -> Line {
    let dots = tenths.iter().zip(0..).filter_map(|(mean, tenth)| percent_at(f64::from(10 * tenth + 5), mean));
    line(name(scores), scores.method, dots)
}

fn progress(methods: &[Scores]) -> Plot {
    let of_method = |scores: &Scores| along_a_trip(scores, &scores.steps.top1_forks_by_progress);
    Plot {
        file: "progress".into(),
        title: "Accuracy along a trip".into(),
        caption:
            "How often the first guess at a fork is right, by how much of the trip was driven. Bars are 95% intervals."
                .into(),
        x: Axis { name: "share of the trip driven, %", scale: Scale::Percent },
        y: TOP_1,
        lines: methods.iter().map(of_method).collect(),
    }
}

fn orders(Evaluation { methods, by_order, .. }: &Evaluation) -> Plot {
    let of_method = |same: &[Scores]| {
        let dots = same.iter().filter_map(|scores| percent_at(scores.order? as f64, &scores.steps.top1_forks));
        line(same[0].method.into(), same[0].method, dots)
    };
    let blend = methods.iter().filter(|scores| scores.method == "blend").map(std::slice::from_ref);
    Plot {
        file: "order".into(),
        title: "Accuracy by order".into(),
        caption: "Whether looking at more of the last edges helps.".into(),
        x: Axis { name: "order", scale: Scale::Count },
        y: TOP_1,
        lines: by_order.chunk_by(|a, b| a.method == b.method).chain(blend).map(of_method).collect(),
    }
}

fn calibration(methods: &[Scores]) -> Plot {
    let of_method = |scores: &Scores| {
        let dots = scores.steps.calibration.iter().map(|&[given, right]| Dot::exact(100.0 * given, 100.0 * right));
        line(name(scores), scores.method, dots)
    };
    let perfect = Line { name: "perfect".into(), pen: Pen::Guide, dots: [0.0, 100.0].map(|x| Dot::exact(x, x)).into() };
    let calibrated = methods.iter().filter(|scores| METHODS[..3].contains(&scores.method));
    Plot {
        file: "calibration".into(),
        title: "Whether stated chances hold".into(),
        caption: "The chance given to the first guess at a fork, against how often it was right. Below the dashes, a \
                  method is too sure."
            .into(),
        x: Axis { name: "chance given, %", scale: Scale::Percent },
        y: Axis { name: "right, %", scale: Scale::Percent },
        lines: calibrated.map(of_method).chain([perfect]).collect(),
    }
}

fn finding(methods: &[Scores]) -> String {
    let percent = |method: &str, figure: fn(&Scores) -> &Mean| {
        let estimate = figure(methods.iter().find(|scores| scores.method == method)?).estimate()?;
        Some(format!("{:.1}%", 100.0 * estimate.value))
    };
    let at_forks = |method| percent(method, |scores| &scores.steps.top1_forks);
    let Some(blend) = at_forks("blend") else {
        return "The test trips have no forks, so there is nothing to guess.".into();
    };
    let mut finding = format!("At a fork, the model names the next road {blend} of the time");
    if let Some(usual) = at_forks("markov") {
        finding += &format!(", against {usual} for the usual turn there");
    }
    if let Some(overlap) = percent("blend", |scores| &scores.route.f1) {
        finding += &format!("; from half a trip, its route overlaps the true one by {overlap}");
    }
    finding + "."
}

pub fn page(evaluation: &Evaluation, inputs: &str, tables: &str) -> ReportPage {
    let Evaluation { methods, by_order, training_trips, test_trips, .. } = evaluation;
    let has_several_orders = by_order.iter().any(|scores| scores.order != by_order[0].order);
    let plots = [Some(progress(methods)), has_several_orders.then(|| orders(evaluation)), Some(calibration(methods))];
    ReportPage {
        title: "wayahead evaluate",
        finding: finding(methods),
        inputs: format!(
            "Measured on {inputs}. It learned each vehicle's earlier trips, {training_trips} in all, and was tested on \
             {test_trips} later ones."
        ),
        plots: plots.into_iter().flatten().collect(),
        tables: tables.into(),
        terms: &TERMS,
    }
}
