//! The cluster's settings in its table: those that it was founded with, and over them an operator's changes.
//! Each change has an entry of its own, so that two made at once on different nodes both stand.

use protocol::{ClusterTable, Settings, Time, WantedSettings};

use super::view::key;

/// Counters of the founding settings: a joiner's yield to a founder's. A higher one is a change in store format 2.
pub(crate) const JOINER: u64 = 1;
pub(crate) const FOUNDER: u64 = 2;

fn changes(table: &ClusterTable) -> WantedSettings {
    WantedSettings { replicas: table.get(key::REPLICAS), order: table.get(key::ORDER), model: table.get(key::MODEL) }
}

pub(crate) fn read(table: &ClusterTable) -> Settings {
    let settings = changes(table).over(table.get(key::SETTINGS).unwrap_or_default());
    let numbers = WantedSettings { replicas: Some(settings.replicas), order: Some(settings.order), model: None };
    if numbers.check().is_ok() { settings } else { Settings::default() }
}

/// Whether an operator has run `cluster set`.
pub(crate) fn were_changed(table: &ClusterTable) -> bool {
    table.counter(key::SETTINGS) > FOUNDER || changes(table) != WantedSettings::default()
}

pub(crate) fn change(table: &mut ClusterTable, wanted: WantedSettings, now: Time) {
    if let Some(replicas) = wanted.replicas {
        table.set(key::REPLICAS, &replicas, now);
    }
    if let Some(order) = wanted.order {
        table.set(key::ORDER, &order, now);
    }
    if let Some(model) = wanted.model {
        table.set(key::MODEL, &model, now);
    }
}
