//! What was read, what was skipped, and why.

use std::collections::BTreeMap;
use std::fmt;

const EXAMPLES: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("{path}: {cause}")]
    Io { path: String, cause: std::io::Error },
    /// In a folder, such a file is passed over.
    #[error("{path} cannot be read: {cause}")]
    NotATrace { path: String, cause: String },
    #[error("{path}: {cause}")]
    Broken { path: String, cause: String },
    #[error("{0} (without --strict, such rows are skipped and counted)")]
    Strict(String),
}

#[derive(Debug, Default)]
pub struct Account {
    pub files: u64,
    pub fixes: u64,
    pub trips: u64,
    pub skipped: BTreeMap<&'static str, u64>,
    /// The first few skipped rows, each with its file and line.
    pub examples: Vec<String>,
    pub passed_over: Vec<String>,
    /// The fixes that were left out for their labels, by the mode that those give.
    pub not_driven: BTreeMap<String, u64>,
    pub in_repeated_hour: u64,
    /// The names of columns that may tell apart vehicles that were taken for one. The likeliest is first.
    pub suspect_columns: Vec<String>,
}

impl Account {
    pub fn skip(&mut self, cause: &'static str, place: impl FnOnce() -> String) {
        let seen = self.skipped.entry(cause).or_default();
        *seen += 1;
        if self.examples.len() < EXAMPLES || *seen == 1 {
            self.examples.push(format!("{}: {cause}", place()));
        }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let amounts = [(self.fixes, "fixes"), (self.trips, "trips given as edges")];
        let amounts: Vec<_> = amounts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        let files = if self.files == 1 { "file" } else { "files" };
        let amounts = if amounts.is_empty() { "nothing".into() } else { amounts.join(" and ") };
        write!(f, "read {amounts} from {} {files}", self.files)?;
        self.skipped.iter().try_for_each(|(cause, rows)| write!(f, "\nskipped {rows}: {cause}"))?;
        self.examples.iter().try_for_each(|example| write!(f, "\n  {example}"))?;
        if !self.not_driven.is_empty() {
            let modes: Vec<_> = self.not_driven.iter().map(|(mode, fixes)| format!("{fixes} {mode}")).collect();
            let all: u64 = self.not_driven.values().sum();
            write!(
                f,
                "\nleft out {all} fixes that labels.txt says were not driven ({}); --all-modes keeps them",
                modes.join(", ")
            )?;
        }
        if self.in_repeated_hour > 0 {
            let times = self.in_repeated_hour;
            write!(
                f,
                "\n{times} times are in an hour that occurred twice, and were placed by the order of their rows"
            )?;
        }
        self.passed_over.iter().try_for_each(|file| write!(f, "\npassed over {file}"))
    }
}
