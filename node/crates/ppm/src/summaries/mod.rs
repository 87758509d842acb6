//! What every node holds of every edge.

pub(crate) mod classes;
pub(crate) mod jams;
pub(crate) mod spent;
pub(crate) mod summary;
pub(crate) mod totals;
pub(crate) mod week;
pub(crate) mod wire;

use std::sync::Arc;

use self::classes::{Classes, MeanTime};
use self::summary::Summary;
use self::totals::Totals;
use self::week::Week;
use crate::base::pages::Pages;
use crate::base::symbols::{Symbol, Symbols};

#[derive(Clone, Default)]
pub(crate) struct Summaries {
    edges: Pages<Option<Arc<Summary>>>,
    /// What a search or a prediction reads of every edge that it meets, kept apart so that it stays in the cache.
    mean_times: Pages<Option<MeanTime>>,
    pub classes: Classes,
    pub totals: Totals,
    pub week: Arc<Week>,
    /// The sum over the edges' summaries.
    summary_bytes: usize,
}

impl Summaries {
    pub fn of(&self, edge: Symbol) -> Option<&Summary> {
        self.edges.get(edge)?.as_deref()
    }

    pub fn mean_seconds(&self, edge: Symbol) -> Option<f32> {
        Some(self.mean_times.get(edge)?.as_ref()?.seconds(&self.classes))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Symbol, &Arc<Summary>)> {
        self.edges.iter().filter_map(|(edge, summary)| Some((edge, summary.as_ref()?)))
    }

    pub fn set(&mut self, edge: Symbol, summary: Arc<Summary>, symbols: &Symbols) {
        let road = symbols.road(edge);
        let slot = self.edges.get_mut(edge);
        let week = Arc::make_mut(&mut self.week);
        if let Some(old) = slot {
            week.add_edge(old, -1);
            self.summary_bytes -= old.bytes();
        }
        week.add_edge(&summary, 1);
        if let Some(road) = road {
            self.classes.add_edge(road, slot.as_ref().map(|old| old.usual_time()).unwrap_or_default(), -1);
            self.classes.add_edge(road, summary.usual_time(), 1);
        }
        self.totals.add(edge, summary.total - self.totals.of(edge));
        *self.mean_times.get_mut(edge) = MeanTime::new(summary.usual_time(), road);
        *slot = (!summary.is_empty()).then_some(summary);
        self.summary_bytes += slot.as_ref().map_or(0, |summary| summary.bytes());
    }

    pub fn bytes(&self) -> usize {
        self.edges.bytes() + self.mean_times.bytes() + self.totals.bytes() + self.summary_bytes
    }
}
