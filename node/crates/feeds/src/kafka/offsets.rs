//! How far each partition of a Kafka topic has been stored.
//!
//! The file is a JSON object from a partition's number to the offset of its next message. A second file beside it, whose
//! name ends in `.marks`, has each partition's [`Mark`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::broker::Broker;
use crate::kept_file;

/// One message that was read. If the broker has another at its offset, the topic has been made again.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub offset: i64,
    /// Of its time and its value.
    pub digest: u64,
}

pub struct Offsets {
    pub path: PathBuf,
    pub stored: BTreeMap<i32, i64>,
    pub marks: BTreeMap<i32, Mark>,
}

fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let cure = || format!("cannot read {}; delete it to read the topic from its start", path.display());
    match kept_file::read(path).with_context(cure)? {
        None => Ok(T::default()),
        Some(bytes) => serde_json::from_slice(&bytes).with_context(cure),
    }
}

impl Offsets {
    pub fn load(broker: &Broker) -> Result<Self> {
        let name = format!("{}_{}.json", broker.addresses()[0], broker.topic).replace([':', '/'], "_");
        let path = broker.login.offsets.clone().unwrap_or_else(|| Path::new("wayahead-offsets").join(name));
        let path = std::path::absolute(path)?;
        let offsets = Self { stored: read(&path)?, marks: read(&path.with_added_extension("marks"))?, path };
        offsets.save()?;
        Ok(offsets)
    }

    pub fn advance(&mut self, partition: i32, next: i64, mark: Option<Mark>) {
        self.stored.insert(partition, next);
        self.marks.extend(mark.map(|mark| (partition, mark)));
    }

    /// The offsets go first. A crash between the two then leaves marks of messages that were read.
    pub fn save(&self) -> Result<()> {
        let write = || {
            kept_file::write(&self.path, &serde_json::to_vec(&self.stored)?)?;
            kept_file::write(&self.path.with_added_extension("marks"), &serde_json::to_vec(&self.marks)?)
        };
        write().with_context(|| format!("cannot write {}; --offsets names another file", self.path.display()))
    }
}
