//! `wayahead predict`

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};

use client::input::Reading;
use client::output::{print, table};
use client::remote::Remote;
use server::query::{MethodName, PreferName};

#[derive(clap::Args)]
pub struct Args {
    /// The edges driven so far, oldest first
    #[arg(value_name = "EDGE", value_delimiter = ',', allow_negative_numbers = true)]
    edges: Vec<String>,
    /// One vehicle's GPS trace, in place of edges; its last drive is used
    #[arg(long, value_name = "FILE", conflicts_with = "edges")]
    trace: Option<PathBuf>,
    /// Predict the rest of the route
    #[arg(long)]
    route: bool,
    /// Predict where the trip ends
    #[arg(long, conflicts_with = "route")]
    destination: bool,
    /// The history begins where the trip did
    #[arg(long)]
    from_start: bool,
    /// In place of a history, with --route or --destination: where a trip is to begin
    #[arg(long, value_name = "LAT,LON", allow_hyphen_values = true, value_parser = place, conflicts_with_all = ["edges", "trace"])]
    from: Option<[f64; 2]>,
    /// The destination, if it is known
    #[arg(long, value_name = "LAT,LON", allow_hyphen_values = true, value_parser = place)]
    to: Option<[f64; 2]>,
    /// Which way to it [default: the node's setting]
    #[arg(long, requires = "to")]
    prefer: Option<PreferName>,
    /// The time at the end of the history, such as 2026-03-02T08:15 or now [default: the trace's last]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// How many answers
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// [default: the cluster's model]
    #[arg(long)]
    method: Option<MethodName>,
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    remote: Remote,
}

const MOST_POINTS: usize = 20_000;

fn place(text: &str) -> Result<[f64; 2], &'static str> {
    let degrees = |(lat, lon): (&str, &str)| Some([lat.trim().parse().ok()?, lon.trim().parse().ok()?]);
    let [lat, lon] = text.split_once(',').and_then(degrees).ok_or("a latitude and a longitude are expected")?;
    traces::Fix::position(lat, lon).map(|_| [lat, lon])
}

pub fn run(mut args: Args) -> Result<()> {
    let mut query =
        json!({"vehicle": args.reading.vehicle, "from_start": args.from_start, "top": args.top, "method": args.method});
    if let Some([lat, lon]) = args.to {
        query["to_lat"] = lat.into();
        query["to_lon"] = lon.into();
    }
    if let Some([lat, lon]) = args.from {
        query["from_lat"] = lat.into();
        query["from_lon"] = lon.into();
    }
    if let Some(prefer) = args.prefer {
        query["prefer"] = json!(prefer);
    }
    let client = args.remote.client()?;
    args.reading.follow_cluster(&client)?;
    if args.at.as_deref() == Some("now") {
        query["at"] = "now".into();
    } else if let Some(at) = &args.at {
        let time = args.reading.clock()?.parse(at).map_err(|cause| anyhow!("--at {at}: {cause}"))?;
        query["at"] = traces::time::format(time).into();
    }
    if let Some(trace) = args.trace {
        let sorted = args.reading.gather_fixes(&[trace])?;
        let named = (0..sorted.vehicles())
            .find(|&at| sorted.vehicles() == 1 || args.reading.vehicle.as_deref() == Some(sorted.name(at)));
        ensure!(named.is_some(), "the trace has {} vehicles; name one with --vehicle", sorted.vehicles());
        let fixes = sorted.fixes(named.unwrap_or_default())?;
        let point = |fix: &traces::Fix| json!({"lon": fix.at.lon_lat()[0], "lat": fix.at.lon_lat()[1], "time": traces::time::format(fix.time)});
        query["points"] = fixes[fixes.len().saturating_sub(MOST_POINTS)..].iter().map(point).collect();
    } else {
        query["edges"] = args.edges.into();
    }
    let path = if args.route {
        "/route"
    } else if args.destination {
        "/destination"
    } else {
        ""
    };
    let answer: Value = client.call("POST", &format!("/v1/predict{path}"), &query)?;
    if answer["model_empty"] == true {
        eprintln!("the model is empty; `wayahead ingest` teaches it");
    }
    print(if args.json { format!("{answer}\n") } else { describe(&answer) })
}

/// An answer of any of the three kinds, for a person.
pub fn describe(answer: &Value) -> String {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| {
        value.as_str().map(String::from).or(value.as_f64().map(|number| number.to_string())).unwrap_or_default()
    };
    let percent = |value: &Value| format!("{:.1}%", 100.0 * value.as_f64().unwrap_or_default());
    let rows = |name: &str, fields: &[&str]| -> Vec<Vec<String>> {
        let cell = |value: &Value| {
            if value.is_array() { list(value).iter().map(text).collect::<Vec<_>>().join(", ") } else { text(value) }
        };
        list(&answer[name])
            .iter()
            .map(|item| {
                [percent(&item["probability"])].into_iter().chain(fields.iter().map(|f| cell(&item[f]))).collect()
            })
            .collect()
    };
    let (header, rows) = match () {
        () if answer["next"].is_array() => ("CHANCE,NEXT EDGE,STREET", rows("next", &["edge", "name"])),
        () if answer["routes"].is_array() => {
            ("CHANCE,SECONDS,STREETS,EDGES", rows("routes", &["seconds", "names", "edges"]))
        }
        () => (
            "CHANCE,SECONDS,NEAR,WITHIN METRES,LAT,LON,EDGE",
            rows("destinations", &["seconds", "name", "radius", "lat", "lon", "edge"]),
        ),
    };
    let mut shown = if rows.is_empty() { "no prediction for this history\n".into() } else { table(header, rows) };
    if answer["next"].is_array() && answer["model_empty"] != true {
        shown += &format!(
            "order {}; the trip ends here: {}; served by {}\n",
            answer["order"],
            percent(&answer["end"]),
            text(answer.get("served_by_name").unwrap_or(&answer["served_by"]))
        );
    }
    let first =
        [&answer["routes"][0], &answer["destinations"][0]].into_iter().find(|first| first["seconds"].is_number());
    if let Some(first) = first {
        shown += &format!(
            "the first takes from {} to {} s, four times in five\n",
            first["seconds_low"], first["seconds_high"]
        );
    }
    if let Some(instant) = answer["routes"][0]["arrives_at"].as_str() {
        shown += &format!("it ends at {instant}, and usually takes {} s\n", answer["routes"][0]["usual_seconds"]);
    }
    if answer["routes"][0]["timed_from"] == "speed_limits" {
        shown += "its time rests on speed limits, since no learned trip was timed on most of it\n";
    }
    if answer["routes"][0]["complete"] == false {
        shown += "the trip probably goes on beyond these edges\n";
    }
    shown
}
