//! The CPU time and memory that this process has used.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// Since the start: `total`, and its parts `store`, `repair`, `learn` (matching), `shuffle`, `count` and `fit`.
    pub cpu_seconds: BTreeMap<String, f64>,
    /// Zero where the system does not say.
    pub peak_memory_bytes: u64,
}

#[derive(Default)]
pub struct Meter(Mutex<BTreeMap<&'static str, f64>>);

fn seconds(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

pub fn thread_seconds() -> f64 {
    seconds(ClockId::ThreadCPUTime)
}

impl Meter {
    pub fn charge(&self, stage: &'static str, seconds: f64) {
        *self.0.lock().entry(stage).or_default() += seconds;
    }

    pub fn usage(&self) -> Usage {
        let stages = self.0.lock().clone().into_iter().chain([("total", seconds(ClockId::ProcessCPUTime))]);
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let kilobytes =
            status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).and_then(|n| n.parse::<u64>().ok());
        Usage {
            cpu_seconds: stages.map(|(stage, seconds)| (stage.to_owned(), (seconds * 1e3).round() / 1e3)).collect(),
            peak_memory_bytes: kilobytes.unwrap_or_default() * 1024,
        }
    }
}
