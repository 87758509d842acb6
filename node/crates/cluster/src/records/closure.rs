//! Roads that routes avoid for a time. Each closure is an entry of the cluster table, and is stored as it is.

use std::collections::BTreeMap;

use protocol::{ClusterTable, Time};
use serde::{Deserialize, Serialize};

/// By id. One that is deleted leaves an entry with no closure.
const KEY: &str = "closure/";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Closure {
    /// By their ids, each in one direction.
    pub edges: Vec<String>,
    /// GeoJSON polygons. Every road that reaches into one is closed.
    pub geometry: Option<String>,
    pub from: Option<Time>,
    pub until: Option<Time>,
}

pub type Closures = BTreeMap<String, Closure>;

impl Closure {
    pub fn is_over_at(&self, time: Time) -> bool {
        self.until.is_some_and(|until| until <= time)
    }

    pub fn holds_at(&self, time: Time) -> bool {
        self.from.is_none_or(|from| from <= time) && !self.is_over_at(time)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.edges.iter().chain(&self.geometry).map(String::len).sum()
    }
}

pub(crate) fn key(id: &str) -> String {
    format!("{KEY}{id}")
}

pub(crate) fn read(table: &ClusterTable) -> Closures {
    table.under::<Option<Closure>>(KEY).filter_map(|(id, closure)| Some((id.to_owned(), closure?))).collect()
}
