//! `wayahead evaluate`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use evaluation::{Estimate, Evaluation, Mean, Scores, Trip};
use ppm::Symbols;
use rayon::prelude::*;
use roads::{Extract, Roads};
use traces::Fix;

use super::input::{Reading, each_vehicle};
use super::matching::drives;
use super::output::{print, table};
use crate::plots::{Line, Plot, write_page};

#[derive(clap::Args)]
pub struct Args {
    /// An OpenStreetMap extract; needed for GPS traces
    #[arg(long, value_name = "FILE")]
    roads: Option<PathBuf>,
    /// Trace files or folders, or trips given as edges
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long)]
    json: bool,
    /// Write a page with plots into this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// The longest context
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..=32))]
    order: u8,
    /// The share of each vehicle's trips, its last, to test on
    #[arg(long, default_value_t = 0.2, value_name = "SHARE")]
    test_share: f64,
    /// Only trips with a passenger
    #[arg(long)]
    fares: bool,
    #[command(flatten)]
    reading: Reading,
}

/// By vehicle, and in time order; trips with no time keep the order of their files.
fn read(args: &Args, symbols: &mut Symbols) -> Result<Vec<Trip>> {
    let (mut trips, mut seen) = (Vec::new(), std::collections::HashSet::new());
    let sorted = args.reading.gather(&args.paths, |given| {
        // A trip that is given twice would be on both sides of the split.
        if (!args.fares || given.occupied == Some(true)) && seen.insert((given.vehicle.clone(), given.id)) {
            let edges = given.edges.iter().map(|edge| symbols.intern(edge)).collect();
            trips.push((
                given.start,
                Trip { vehicle: given.vehicle.map(Into::into), edges, tenths: given.tenths, fixes: Vec::new() },
            ));
        }
        Ok(())
    })?;
    let matched = |vehicle: &str, fixes: Vec<Fix>| {
        let (roads, vehicle) = (symbols.roads().context("GPS traces need --roads")?, Some(Arc::from(vehicle)));
        let of_drive = |fixes: Vec<Fix>| {
            let trip = |piece: matching::Piece| {
                let (edges, fixes) =
                    (piece.edges().map(|edge| edge + 1).collect(), fixes[piece.fixes.clone()].to_vec());
                (Some(fixes[0].time), Trip { vehicle: vehicle.clone(), edges, tenths: piece.tenths(), fixes })
            };
            matching::pieces(roads, &fixes).into_iter().map(trip).collect::<Vec<_>>()
        };
        Ok(drives(&fixes, args.fares).into_par_iter().flat_map_iter(of_drive).collect::<Vec<_>>())
    };
    each_vehicle(&sorted, matched, |more| {
        trips.extend(more);
        Ok(())
    })?;
    trips.sort_by(|a, b| (&a.1.vehicle, a.0).cmp(&(&b.1.vehicle, b.0)));
    Ok(trips.into_iter().map(|(_, trip)| trip).collect())
}

pub fn run(args: Args) -> Result<()> {
    ensure!(args.test_share > 0.0 && args.test_share < 1.0, "--test-share must be between 0 and 1");
    let mut symbols =
        Symbols::new(args.roads.as_deref().map(Extract::read).transpose()?.map(|extract| Roads::new(&extract).into()));
    let trips = read(&args, &mut symbols)?;
    eprintln!("training and testing on {} trips", trips.len());
    let evaluation = evaluation::evaluate(&trips, &symbols, args.order.into(), args.test_share);
    let evaluation = evaluation
        .context("nothing is left to test on: it takes a vehicle with three or more trips, of two or more edges")?;
    if let Some(folder) = &args.report {
        write_page(folder, "wayahead evaluate", &describe(&evaluation), &plots(&evaluation))?;
    }
    print(if args.json { serde_json::to_string_pretty(&evaluation)? + "\n" } else { describe(&evaluation) })
}

fn shown(estimate: Option<Estimate>, scale: f64, decimals: usize) -> String {
    estimate
        .map_or("-".into(), |e| format!("{:.decimals$} ±{:.decimals$}", e.value * scale, (e.high - e.value) * scale))
}

fn name(scores: &Scores) -> String {
    scores.order.map_or(scores.method.into(), |order| format!("{}, order {order}", scores.method))
}

fn describe(evaluation: &Evaluation) -> String {
    let Evaluation { training_trips, test_trips, steps, forks, methods, by_order, ends, .. } = evaluation;
    let (percent, nats) =
        (|mean: &Mean| shown(mean.estimate(), 100.0, 2), |mean: &Mean| shown(mean.estimate(), 1.0, 3));
    let rows = |all: &[Scores], cells: &dyn Fn(&Scores) -> Vec<String>| {
        Vec::from_iter(all.iter().map(|s| [vec![name(s)], cells(s)].concat()))
    };
    let next = |Scores { steps: s, .. }: &Scores| {
        let shares = [s.top1, s.top3, s.top1_forks, s.top3_forks, s.coverage].map(|mean| percent(&mean));
        [&shares[..], &[nats(&s.log_loss), shown(s.calibration_error, 100.0, 2)]].concat()
    };
    let progress =
        |s: &Scores| s.steps.top1_forks_by_progress.iter().map(|mean| shown(mean.estimate(), 100.0, 1)).collect();
    let half = |Scores { route, from_gps, .. }: &Scores| {
        [route.precision, route.recall, route.f1, from_gps.top1, from_gps.top1_forks].iter().map(percent).collect()
    };
    let errors = [
        ("destination, metres", ends.destination_metres),
        ("  where it is now", ends.where_it_is_now_metres),
        ("  mean end of trips through the edge", ends.mean_end_metres),
        ("arrival at the predicted destination, seconds", ends.arrival_seconds),
        ("arrival over the true route, seconds", ends.learned_times_seconds),
        ("  at the speed limits", ends.speed_limits_seconds),
    ];
    let columns = "TOP-1 %,TOP-3 %,TOP-1 AT FORKS,TOP-3 AT FORKS,COVERAGE %,LOG LOSS,CALIBRATION ERROR";
    [
        format!("Trained on {training_trips} trips; tested on {test_trips}, with {steps} steps and {forks} forks. ± is a 95% interval over trips.\n"),
        table(&format!("NEXT EDGE,{columns}"), rows(methods, &next)),
        table(&format!("BY ORDER,{columns}"), rows(by_order, &next)),
        table("TOP-1 AT FORKS BY SHARE DRIVEN,0-10%,-20%,-30%,-40%,-50%,-60%,-70%,-80%,-90%,-100%", rows(methods, &progress)),
        table("FROM HALF A TRIP,ROUTE PRECISION %,RECALL %,F1 %,TOP-1 FROM GPS ALONE,AT FORKS", rows(methods, &half)),
        table("FROM HALF A TRIP,MEAN ERROR", errors.map(|(what, mean)| vec![what.into(), shown(mean.estimate(), 1.0, 0)])),
        format!("The first destination is the very last edge in {}% of trips.\n", percent(&ends.destination_edge_top1)),
    ]
    .join("\n")
}

fn plots(Evaluation { methods, by_order, .. }: &Evaluation) -> Vec<Plot> {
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
