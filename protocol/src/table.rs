//! The small table that every node holds: members, settings and tombstones.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{Digest, Time, decode, digest, encode};

/// The longest context that a cluster may count.
pub const MAX_ORDER: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MemberState {
    /// In the new ring only, and catching up from the old.
    Joining,
    Active,
    /// In the old ring only, until its successors have caught up.
    Leaving,
    /// Final: this identity never returns.
    Left,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub addresses: Vec<String>,
    pub version: String,
    pub state: MemberState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelKind {
    Blend,
    PpmC,
    Paper,
}

impl fmt::Display for ModelKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Blend => "blend",
            Self::PpmC => "ppm-c",
            Self::Paper => "paper",
        })
    }
}

impl FromStr for ModelKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = [Self::Blend, Self::PpmC, Self::Paper].into_iter().find(|m| m.to_string() == name);
        found.ok_or_else(|| format!("the model is blend, ppm-c or paper, not {name:?}"))
    }
}

/// What all nodes of a cluster must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub replicas: usize,
    pub order: usize,
    pub model: ModelKind,
}

impl Default for Settings {
    fn default() -> Self {
        Self { replicas: 3, order: 8, model: ModelKind::Blend }
    }
}

/// Names a road map or a zone set, which nodes fetch from each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileRef {
    pub id: String,
    pub pieces: u32,
}

/// The settings that an operator named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WantedSettings {
    pub replicas: Option<usize>,
    pub order: Option<usize>,
    pub model: Option<ModelKind>,
}

impl WantedSettings {
    pub fn over(&self, base: Settings) -> Settings {
        Settings {
            replicas: self.replicas.unwrap_or(base.replicas),
            order: self.order.unwrap_or(base.order),
            model: self.model.unwrap_or(base.model),
        }
    }

    /// Says which values are out of range.
    pub fn check(&self) -> Result<(), String> {
        let limits = [("replicas", self.replicas, 9), ("order", self.order, MAX_ORDER)];
        match limits.iter().find(|(_, value, most)| value.is_some_and(|v| v == 0 || v > *most)) {
            Some((name, _, most)) => Err(format!("{name} must be from 1 to {most}")),
            None => Ok(()),
        }
    }

    /// Says which values differ from the cluster's.
    pub fn conflict(&self, cluster: Settings) -> Option<String> {
        let wanted = self.over(cluster);
        let pairs = [
            ("replicas", wanted.replicas.to_string(), cluster.replicas.to_string()),
            ("order", wanted.order.to_string(), cluster.order.to_string()),
            ("model", wanted.model.to_string(), cluster.model.to_string()),
        ];
        let differences: Vec<_> = (pairs.iter().filter(|(_, ours, theirs)| ours != theirs))
            .map(|(name, ours, theirs)| format!("this node names {name} {ours} but the cluster has {name} {theirs}"))
            .collect();
        (!differences.is_empty()).then(|| differences.join("; "))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    counter: u64,
    written: Time,
    value: ByteBuf,
}

impl Entry {
    /// Among equal counters the earlier write wins, so a newcomer adopts the settings it finds.
    fn rank(&self) -> impl Ord {
        (self.counter, Reverse(self.written), &self.value)
    }
}

/// A map in which the highest-ranked entry for each key wins. Merging is
/// commutative, associative and idempotent, and carries keys it does not know.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterTable(BTreeMap<String, Entry>);

impl ClusterTable {
    pub fn merge(&mut self, other: &Self) {
        for (key, entry) in &other.0 {
            if self.0.get(key).is_none_or(|ours| ours.rank() < entry.rank()) {
                self.0.insert(key.clone(), entry.clone());
            }
        }
    }

    pub fn digest(&self) -> Digest {
        digest(&encode(self))
    }

    pub fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        decode(&self.0.get(key)?.value).ok()
    }

    pub fn counter(&self, key: &str) -> u64 {
        self.0.get(key).map_or(0, |entry| entry.counter)
    }

    /// By the clock of the node that wrote the entry.
    pub fn written(&self, key: &str) -> Option<Time> {
        self.0.get(key).map(|entry| entry.written)
    }

    /// The entries whose keys begin with `prefix`, as a table.
    pub fn part(&self, prefix: &str) -> Self {
        let entries = self.0.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        Self(entries.map(|(key, entry)| (key.clone(), entry.clone())).collect())
    }

    /// The entries whose keys begin with `prefix`, without it.
    pub fn under<'a, T: Deserialize<'a>>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, T)> {
        (self.0.range(prefix.to_owned()..))
            .map_while(move |(key, entry)| Some((key.strip_prefix(prefix)?, entry)))
            .filter_map(|(name, entry)| Some((name, decode(&entry.value).ok()?)))
    }

    /// Supersedes the entry that this table has seen.
    pub fn set(&mut self, key: &str, value: &impl Serialize, now: Time) {
        self.set_at(key, value, self.counter(key).saturating_add(1), now);
    }

    /// Writes with a chosen counter, unless the present entry outranks that.
    pub fn set_at(&mut self, key: &str, value: &impl Serialize, counter: u64, now: Time) {
        let entry = Entry { counter, written: now, value: encode(value).into() };
        self.merge(&Self([(key.to_owned(), entry)].into()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_ignores_order_and_repeats() {
        let [mut a, mut b] = [ClusterTable::default(), ClusterTable::default()];
        a.set("tied", &"early", Time(1));
        b.set("tied", &"late", Time(2));
        a.set("raised", &1, Time(1));
        b.set_at("raised", &2, 5, Time(9));
        let (mut ab, mut ba) = (a.clone(), b.clone());
        ab.merge(&b);
        ba.merge(&a);
        ba.merge(&a);
        assert_eq!(ab, ba);
        assert_eq!((ab.get("tied"), ab.get("raised")), (Some("early"), Some(2)));
    }
}
