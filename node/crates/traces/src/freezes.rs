//! A receiver that has lost the sky, as in a tunnel, and repeats its last position.

use std::borrow::Cow;

use crate::Fix;
use crate::rules::{is_gap, metres, reachable};

/// In metres a second. A vehicle that got on more slowly may well have stood for much of the time.
const DRIVING: f32 = 3.0;

/// Whether the fix after some of one place is too far from the last of them, and a plain drive from the first.
fn is_frozen(same_place: &[Fix], next: &Fix) -> bool {
    let [first, .., last] = same_place else { return false };
    !reachable(last, next)
        && reachable(first, next)
        && !is_gap(first.time, next.time)
        && metres(first, next) >= DRIVING * next.seconds_since(first)
}

/// Gives the sorted fixes that are left, and adds the repeats to `frozen`.
pub(crate) fn take_out<'a>(fixes: &'a [Fix], frozen: &mut Vec<Fix>) -> Cow<'a, [Fix]> {
    let mut kept = Vec::new();
    let mut copied = 0;
    let mut start = 0;
    for same_place in fixes.chunk_by(|a, b| a.at == b.at && a.occupied == b.occupied) {
        let end = start + same_place.len();
        // The fix after the next must bear it out, or it is the next that is wild.
        if let [next, then, ..] = &fixes[end..]
            && is_frozen(same_place, next)
            && reachable(next, then)
            && !reachable(&fixes[end - 1], then)
        {
            kept.extend_from_slice(&fixes[copied..=start]);
            frozen.extend_from_slice(&same_place[1..]);
            copied = end;
        }
        start = end;
    }
    if copied == 0 {
        return fixes.into();
    }
    kept.extend_from_slice(&fixes[copied..]);
    kept.into()
}
