//! An evaluation as tables, for a person.

use evaluation::{
    Bound, Ends, Estimate, Evaluation, Forecast, LiveScores, Mean, Outsets, OwnScores, RouteScores, Routes, Scores,
    TimeScores,
};

use client::output::table;

fn shown(estimate: Option<Estimate>, scale: f64, decimals: usize) -> String {
    let Some(Estimate { value, low, high }) = estimate else { return "-".into() };
    format!("{:.decimals$} ±{:.decimals$}", value * scale, (high - value).max(value - low) * scale)
}

fn percent(mean: &Mean) -> String {
    shown(mean.estimate(), 100.0, 2)
}

fn whole(mean: &Mean) -> String {
    shown(mean.estimate(), 1.0, 0)
}

fn figures<const ROWS: usize>(title: &str, rows: [(&str, String); ROWS]) -> String {
    table(&format!("{title},FIGURE"), rows.map(|(what, figure)| vec![what.into(), figure]))
}

pub fn name(scores: &Scores) -> String {
    scores.order.map_or(scores.method.into(), |order| format!("{}, order {order}", scores.method))
}

fn rows(all: &[Scores], cells: impl Fn(&Scores) -> Vec<String>) -> Vec<Vec<String>> {
    all.iter().map(|scores| [vec![name(scores)], cells(scores)].concat()).collect()
}

fn next_edge(title: &str, all: &[Scores]) -> String {
    let columns = "TOP-1 %,TOP-3 %,TOP-1 AT FORKS,TOP-3 AT FORKS,COVERAGE %,LOG LOSS,CALIBRATION ERROR";
    let cells = |Scores { steps, .. }: &Scores| {
        let shares = [steps.top1, steps.top3, steps.top1_forks, steps.top3_forks, steps.coverage];
        let others = [shown(steps.log_loss.estimate(), 1.0, 3), shown(steps.calibration_error, 100.0, 2)];
        shares.iter().map(percent).chain(others).collect()
    };
    table(&format!("{title},{columns}"), rows(all, cells))
}

fn ends(ends: &Ends) -> String {
    figures(
        "THE END FROM HALF A TRIP",
        [
            ("error of the best guess, metres", whole(&ends.destination_metres)),
            ("  of where it is now", whole(&ends.where_it_is_now_metres)),
            ("  of the mean end of trips through the edge", whole(&ends.mean_end_metres)),
            ("ends in the first place, %", percent(&ends.first_place)),
            ("  in one of five, %", percent(&ends.any_place)),
            ("  on the first place's very edge, %", percent(&ends.destination_edge_top1)),
            ("calibration error of five places, points", shown(ends.calibration_error, 100.0, 2)),
            ("  of the first alone", shown(ends.first_calibration_error, 100.0, 2)),
            ("error of the arrival at the best guess, seconds", whole(&ends.arrival_seconds)),
            ("error of the time over the true route, seconds", whole(&ends.learned_times_seconds)),
            ("  with all hours alike", whole(&ends.all_hours_seconds)),
            ("  at the speed limits", whole(&ends.speed_limits_seconds)),
            ("  true times within the 80% interval, %", percent(&ends.within_interval)),
        ],
    )
}

fn bound(bound: &Bound) -> [String; 2] {
    let row = |(name, ways): (&str, &RouteScores)| {
        let Routes { precision, recall, f1 } = &ways.whole;
        vec![name.into(), percent(precision), percent(recall), percent(f1), percent(&ways.from_half.f1)]
    };
    let ways = [("likeliest", &bound.likeliest), ("fastest", &bound.fastest), ("shortest", &bound.shortest)];
    let rows = [
        ("a route is found, %", percent(&bound.arrives)),
        ("top-1 at forks, %", percent(&bound.top1_forks)),
        ("error of the whole trip's time, seconds", whole(&bound.time_seconds)),
        ("  with all hours alike", whole(&bound.all_hours_seconds)),
        ("  up to its last edge", whole(&bound.to_last_edge_seconds)),
        ("  true times within the 80% interval, %", percent(&bound.within_interval)),
    ];
    [
        table("ROUTE TO A KNOWN DESTINATION,PRECISION %,RECALL %,F1 %,F1 FROM HALF", ways.map(row)),
        figures("DESTINATION KNOWN", rows),
    ]
}

pub fn describe(evaluation: &Evaluation) -> String {
    let Evaluation { training_trips, test_trips, sampled_trips, steps, forks, methods, by_order, .. } = evaluation;
    let progress = |scores: &Scores| {
        scores.steps.top1_forks_by_progress.iter().map(|mean| shown(mean.estimate(), 100.0, 1)).collect()
    };
    let half = |Scores { route, from_gps, .. }: &Scores| {
        [route.precision, route.recall, route.f1, from_gps.top1, from_gps.top1_forks].iter().map(percent).collect()
    };
    let mut parts = vec![
        format!(
            "Trained on {training_trips} trips; tested on {test_trips}, with {steps} steps and {forks} forks. Routes, ends and \
             times are of {sampled_trips} of them. ± is a 95% interval over trips.\n"
        ),
        next_edge("NEXT EDGE", methods),
    ];
    if by_order.iter().any(|scores| scores.order != by_order[0].order) {
        parts.push(next_edge("BY ORDER", by_order));
    }
    parts.extend([
        table(
            "TOP-1 AT FORKS BY SHARE DRIVEN,0-10%,-20%,-30%,-40%,-50%,-60%,-70%,-80%,-90%,-100%",
            rows(methods, progress),
        ),
        table("FROM HALF A TRIP,ROUTE PRECISION %,RECALL %,F1 %,TOP-1 FROM GPS ALONE,AT FORKS", rows(methods, half)),
        ends(&evaluation.ends),
    ]);
    parts.extend(bound(&evaluation.destination_known));
    parts.extend(evaluation.not_begun.as_ref().map(not_begun));
    parts.join("\n")
}

fn not_begun(scores: &Outsets) -> String {
    figures(
        "THE END OF A TRIP THAT HAS NOT BEGUN",
        [
            ("the first place is within a kilometre, %", percent(&scores.first_within_km)),
            ("  by the densest end of its own like trips", percent(&scores.plain_rule_within_km)),
            ("  the difference, points", shown(scores.lead_over_plain_rule, 100.0, 2)),
            ("calibration error of five places, points", shown(scores.calibration_error, 100.0, 2)),
        ],
    )
}

pub fn describe_live(scores: &LiveScores) -> String {
    let row = |what: &str, cell: fn(&TimeScores) -> String| {
        let cells = [&scores.whole_trips, &scores.in_jams, &scores.second_halves].map(cell);
        [what.to_owned()].into_iter().chain(cells).collect()
    };
    fn error(mean: &Mean) -> String {
        shown(mean.estimate(), 1.0, 1)
    }
    let rows = [
        row(if scores.only_fares { "fares" } else { "trips" }, |times| times.trips.to_string()),
        row("error of usual times from all trips, seconds", |times| error(&times.usual_from_all_trips_seconds)),
        row("  with free cabs apart", |times| error(&times.usual_seconds)),
        row("  and today's traffic", |times| error(&times.with_traffic_seconds)),
        row("  and the vehicle's own pace", |times| error(&times.with_own_pace_seconds)),
        row("true times within the 80% interval, %", |times| percent(&times.within_interval)),
    ];
    let trained = format!("Trained on {} earlier trips. ± is a 95% interval over trips.\n\n", scores.training_trips);
    trained + &table("TIME OVER THE TRUE ROUTE,WHOLE,EXPECTED A FIFTH OVER USUAL,SECOND HALF", rows)
}

pub fn describe_forecast(scores: &Forecast) -> String {
    let error = |mean: &Mean| shown(mean.estimate(), 1.0, 3);
    figures(
        "FREE VEHICLES IN A ZONE IN TEN MINUTES",
        [
            ("error of the forecast", error(&scores.forecast)),
            ("  as now", error(&scores.as_now)),
            ("  usual for the hour", error(&scores.usual_for_the_hour)),
            ("  usual for the weekday and hour", error(&scores.usual_for_the_weekday_and_hour)),
        ],
    )
}

pub fn describe_own(scores: &OwnScores) -> String {
    figures(
        "YOUR PREDICTIONS",
        [
            ("predictions", scores.predictions.to_string()),
            ("test trips that have none", scores.test_trips_with_none.to_string()),
            ("top-1, %", percent(&scores.top1)),
            ("route precision, %", percent(&scores.route.precision)),
            ("route recall, %", percent(&scores.route.recall)),
            ("route F1, %", percent(&scores.route.f1)),
            ("error of the destination, metres", whole(&scores.destination_metres)),
            ("error of the arrival, seconds", whole(&scores.arrival_seconds)),
        ],
    )
}
