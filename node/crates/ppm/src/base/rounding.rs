//! Rounding that hides the order of a sum, so that all nodes give one answer.

/// Twelve significant digits.
pub(crate) fn rounded(probability: f64) -> f64 {
    let scale = 10f64.powi(11 - probability.max(1e-200).log10().floor() as i32);
    (probability * scale).round() / scale
}

/// Three decimals.
pub(crate) fn rounded_weight(weight: f64) -> f64 {
    (weight * 1e3).round() / 1e3
}
