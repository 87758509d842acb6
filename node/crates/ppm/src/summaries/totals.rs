//! The counts of the empty context: how often each edge was driven.

use std::sync::{Arc, OnceLock};

use crate::base::pages::Pages;
use crate::base::symbols::{BOUNDARY, Symbol, Symbols};

#[derive(Clone, Default)]
pub(crate) struct Totals {
    by_symbol: Pages<i64>,
    /// The boundary aside.
    pub of_all_edges: i64,
    ranking: Arc<OnceLock<Vec<Symbol>>>,
}

impl Totals {
    pub fn of(&self, symbol: Symbol) -> i64 {
        self.by_symbol.get(symbol).copied().unwrap_or(0)
    }

    /// Those that are not zero.
    pub fn iter(&self) -> impl Iterator<Item = (Symbol, i64)> {
        self.by_symbol.iter().map(|(symbol, total)| (symbol, *total)).filter(|(_, total)| *total != 0)
    }

    pub fn add(&mut self, symbol: Symbol, more: i64) {
        if more == 0 {
            return;
        }
        *self.by_symbol.get_mut(symbol) += more;
        if symbol != BOUNDARY {
            self.of_all_edges += more;
        }
        self.ranking = Arc::default();
    }

    /// The learned edges, most driven first and ties by id.
    pub fn ranking(&self, symbols: &Symbols) -> &[Symbol] {
        self.ranking.get_or_init(|| {
            let mut edges: Vec<_> = (1..symbols.count() as Symbol).filter(|&edge| self.of(edge) > 0).collect();
            edges.sort_by_cached_key(|&edge| (-self.of(edge), symbols.name(edge)));
            edges
        })
    }

    pub fn bytes(&self) -> usize {
        self.by_symbol.bytes()
    }
}
