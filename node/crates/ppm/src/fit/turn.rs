//! A case in which a trip had a choice and went on, with the chances that the stages so far give each way on.

use super::cases::StepCase;
use crate::next::blend::Blend;

pub(super) const LEAST_CHANCE: f64 = 1e-12;

pub(super) struct Turn<'a> {
    pub case: &'a StepCase,
    /// The first is that of all edges that are not among the choices.
    pub shares: Vec<f64>,
}

impl<'a> Turn<'a> {
    pub fn blended(case: &'a StepCase, blend: &Blend, scratch: &mut Vec<f64>) -> Self {
        let mut shares = vec![0.0; case.evidence.choices.len()];
        shares[0] = blend.next(&case.evidence, &mut shares, scratch) * case.evidence.others_total();
        Self { case, shares }
    }

    /// The shares after a later stage.
    pub fn after(&self, change: impl FnOnce(&mut [f64])) -> Self {
        let mut shares = self.shares.clone();
        change(&mut shares);
        Self { case: self.case, shares }
    }

    /// The share that what came next is scored by, and its chance. An edge that only this trip drove is scored as if it
    /// had one count.
    fn truth(&self) -> (usize, f64) {
        match self.case.truth {
            Some(row) if self.shares[row] > 0.0 => (row, self.shares[row]),
            _ => (0, self.shares[0] / self.case.evidence.others_total().max(1.0)),
        }
    }

    /// The log-likelihood of what came next.
    pub fn score(&self) -> f64 {
        self.truth().1.max(LEAST_CHANCE).ln()
    }

    /// Shares are the exponentials of some scores, scaled to one. This gives each row that has a share, with the slope
    /// of the log-likelihood by that row's score.
    pub fn pulls(&self) -> impl Iterator<Item = (usize, f64)> {
        let (truth, chance) = self.truth();
        let rows = if chance > LEAST_CHANCE { self.shares.len() } else { 0 };
        (0..rows)
            .filter(|&row| self.shares[row] > 0.0)
            .map(move |row| (row, f64::from(row == truth) - self.shares[row]))
    }
}
