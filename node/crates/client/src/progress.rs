//! How far a long command has come: a bar on a terminal, and elsewhere a line now and then.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use crate::remote::Client;

const LINE_PERIOD: Duration = Duration::from_secs(5);
const STATUS_PERIOD: Duration = Duration::from_millis(500);

/// What a bar counts.
#[derive(Clone, Copy)]
pub enum Unit {
    Bytes,
    Things(&'static str),
}

impl Unit {
    fn amount(self, number: u64) -> String {
        match self {
            Self::Bytes => HumanBytes(number).to_string(),
            Self::Things(name) => format!("{} {name}", HumanCount(number)),
        }
    }
}

/// `length` is none where it is not known.
pub fn bar(doing: &'static str, unit: Unit, length: Option<u64>) -> ProgressBar {
    let template = match (unit, length) {
        (Unit::Bytes, Some(_)) => "{wide_bar} {bytes}/{total_bytes}".into(),
        (Unit::Bytes, None) => "{spinner} {bytes}".into(),
        (Unit::Things(name), _) => format!("{{msg}} {{wide_bar}} {{human_pos}}/{{human_len}} {name}"),
    };
    start(doing, &template, length, move |bar| match length {
        Some(length) => format!("{} of {}", unit.amount(bar.position()), unit.amount(length)),
        None => unit.amount(bar.position()),
    })
}

fn start(
    doing: &'static str,
    template: &str,
    length: Option<u64>,
    describe: impl Fn(&ProgressBar) -> String + Send + 'static,
) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{doing} {template}")).expect("the templates are fixed");
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        let watched = bar.downgrade();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(LINE_PERIOD);
                let Some(bar) = watched.upgrade().filter(|bar| !bar.is_finished()) else { break };
                eprintln!("{doing}, {} s: {}", bar.elapsed().as_secs(), describe(&bar));
            }
        });
    }
    bar
}

/// Shows what the nodes have still to do, for as long as a request takes.
pub fn while_waiting<T>(client: &Client, doing: &'static str, request: impl FnOnce() -> T) -> T {
    let spinner = start(doing, "{spinner} {elapsed} {wide_msg}", None, ProgressBar::message);
    spinner.set_message("waiting for the nodes");
    let period = if spinner.is_hidden() { LINE_PERIOD - STATUS_PERIOD } else { STATUS_PERIOD };
    let (done, waiting) = mpsc::sync_channel::<()>(0);
    let shown = spinner.clone();
    let client = client.clone();
    std::thread::spawn(move || {
        while waiting.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
            let nodes = client.status().into_iter().flat_map(|status| status.nodes);
            let pending: Vec<_> =
                nodes.filter_map(|node| Some(format!("{}: {}", node.name, node.pending.first()?))).collect();
            if !pending.is_empty() {
                shown.set_message(pending.join("; "));
            }
            shown.tick();
        }
    });
    let outcome = request();
    drop(done);
    spinner.finish_and_clear();
    outcome
}
