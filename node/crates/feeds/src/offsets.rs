//! How far each partition of a Kafka topic has been stored. The file is a JSON object from a partition's number to
//! the offset of its next message.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::broker::Broker;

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
        let stored = match std::fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Positions::new(),
            bytes => serde_json::from_slice(&bytes.with_context(cure)?).with_context(cure)?,
        };
        let offsets = Self { path: std::path::absolute(path)?, stored };
        offsets.save()?;
        Ok(offsets)
    }

    pub fn advance(&mut self, partition: i32, next: i64) -> Result<()> {
        self.stored.insert(partition, next);
        self.save()
    }

    /// A crash leaves the old file or the new one.
    fn save(&self) -> Result<()> {
        let write = || -> Result<()> {
            let folder = self.path.parent().context("it is a folder")?;
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec(&self.stored)?)?;
            file.as_file().sync_data()?;
            file.persist(&self.path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}; --offsets names another file", self.path.display()))
    }
}
