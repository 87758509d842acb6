//! Small numbers for things that trips name. A number is free again once no counted trip uses it, so that
//! neither memory nor a snapshot keeps anything of a trip that was taken back.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::column;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Uses {
    #[serde(with = "column")]
    counts: Vec<u32>,
    free: BTreeSet<u32>,
    /// The numbers whose count has been zero since the last release.
    #[serde(skip)]
    idle: Vec<u32>,
}

impl Uses {
    /// With the first numbers taken.
    pub fn starting_at(taken: usize) -> Self {
        Self { counts: vec![0; taken], ..Self::default() }
    }

    pub fn allocate(&mut self) -> u32 {
        self.free.pop_first().unwrap_or_else(|| {
            self.counts.push(0);
            self.counts.len() as u32 - 1
        })
    }

    pub fn add(&mut self, number: u32, weight: i32) {
        let count = &mut self.counts[number as usize];
        *count = count.saturating_add_signed(weight);
        if *count == 0 {
            self.idle.push(number);
        }
    }

    /// Frees the numbers that are no longer used, and gives them.
    pub fn release(&mut self) -> Vec<u32> {
        let mut released = std::mem::take(&mut self.idle);
        released.retain(|&number| self.counts[number as usize] == 0 && self.free.insert(number));
        released
    }
}
