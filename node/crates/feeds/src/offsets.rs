//! How far each partition of a Kafka topic has been stored. The file is a JSON object from a partition's number to
//! the offset of its next message.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::broker::Broker;
use crate::kept_file;

pub type Positions = BTreeMap<i32, i64>;

pub struct Offsets {
    pub path: PathBuf,
    pub stored: Positions,
}

impl Offsets {
    pub fn load(broker: &Broker) -> Result<Self> {
        let name = format!("{}_{}.json", broker.addresses()[0], broker.topic).replace([':', '/'], "_");
        let path = broker.login.offsets.clone().unwrap_or_else(|| Path::new("wayahead-offsets").join(name));
        let cure = || format!("cannot read {}; delete it to read the topic from its start", path.display());
        let stored = match kept_file::read(&path).with_context(cure)? {
            None => Positions::new(),
            Some(bytes) => serde_json::from_slice(&bytes).with_context(cure)?,
        };
        let offsets = Self { path: std::path::absolute(path)?, stored };
        offsets.save()?;
        Ok(offsets)
    }

    pub fn advance(&mut self, partition: i32, next: i64) -> Result<()> {
        self.stored.insert(partition, next);
        self.save()
    }

    fn save(&self) -> Result<()> {
        let written = kept_file::write(&self.path, &serde_json::to_vec(&self.stored)?);
        written.with_context(|| format!("cannot write {}; --offsets names another file", self.path.display()))
    }
}
