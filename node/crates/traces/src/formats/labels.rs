//! The ways of travel that Geolife's people gave for parts of their traces. They only choose the fixes, and are not kept.

use std::path::{Path, PathBuf};

use crate::time::Clock;

pub const FILE_NAME: &str = "labels.txt";
const DRIVEN: [&str; 4] = ["car", "taxi", "bus", "motorcycle"];

#[derive(Clone, Debug)]
pub struct Label {
    /// Unix milliseconds.
    pub times: std::ops::RangeInclusive<i64>,
    pub mode: String,
}

/// Those of one person, which serve all of that person's files in turn.
#[derive(Debug, Default)]
pub struct Labels {
    file: PathBuf,
    all: Vec<Label>,
}

impl Labels {
    /// Empty where the folder has no labels. Fails with the place and the cause.
    pub fn of_folder(&mut self, folder: &Path) -> Result<&[Label], String> {
        let file = folder.join(FILE_NAME);
        if self.file != file {
            self.all = if file.exists() { read(&file)? } else { Vec::new() };
            self.file = file;
        }
        Ok(&self.all)
    }
}

fn read(file: &Path) -> Result<Vec<Label>, String> {
    let text = std::fs::read_to_string(file).map_err(|cause| format!("{}: {cause}", file.display()))?;
    let mut utc = Clock::default();
    let mut label = |line: &str| {
        let [start, end, mode] = line.split('\t').collect::<Vec<_>>()[..] else {
            return Err("a start, an end and a mode are expected, with tabs between them");
        };
        Ok(Label { times: utc.parse(start)?..=utc.parse(end)?, mode: mode.trim().to_lowercase() })
    };
    let rows = (1..).zip(text.lines()).skip(1).filter(|(_, line)| !line.trim().is_empty());
    rows.map(|(number, line)| label(line.trim()).map_err(|cause| format!("{}:{number}: {cause}", file.display())))
        .collect()
}

/// The mode of a time that is labelled, and by no label as driven.
pub fn mode_if_not_driven<'a>(labels: &[&'a Label], time: i64) -> Option<&'a str> {
    let mut modes = labels.iter().filter(|label| label.times.contains(&time)).map(|label| label.mode.as_str());
    modes.clone().next().filter(|_| !modes.any(|mode| DRIVEN.contains(&mode)))
}
