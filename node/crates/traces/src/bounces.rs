//! A parked phone that now and then reports the place of a cell tower.

use std::borrow::Cow;

use roads::Plane;

use crate::Fix;
use crate::rules::{STAY_RADIUS, metres};

/// A bounce is at most so many fixes, each at least so many metres from where the phone rests.
const MOST_FIXES: usize = 3;
const LEAST_METRES: f32 = 3.0 * STAY_RADIUS;

fn is_at(a: &Fix, b: &Fix) -> bool {
    metres(a, b) <= STAY_RADIUS
}

/// Gives the fixes that are left, and the bounces.
pub(crate) fn take_out(fixes: &[Fix]) -> (Cow<'_, [Fix]>, Vec<Fix>) {
    let mut bounces = Vec::new();
    let mut places = (0..fixes.len()).map(|place| fixes.split_at(place));
    let is_bounce =
        |(before, next): &(&[Fix], &[Fix])| may_bounce(before, next) && length_of_bounce(before, next).is_some();
    let Some((sound, mut rest)) = places.find(is_bounce) else {
        return (fixes.into(), bounces);
    };
    let mut kept = sound.to_vec();
    while !rest.is_empty() {
        match length_of_bounce(&kept, rest) {
            Some(length) => bounces.extend(rest.split_off(..length).unwrap_or_default()),
            None => kept.extend(rest.split_off_first()),
        }
    }
    // A bounce at either end has no return to show it up, but is at a tower that others were at.
    let is_bounce =
        |end: &Fix, next: &Fix| metres(end, next) > LEAST_METRES && bounces.iter().any(|tower| is_at(tower, end));
    let ends = [0, kept.len().saturating_sub(2)].map(|at| kept[at..].first_chunk::<2>().copied());
    let first = ends[0].is_some_and(|[first, second]| is_bounce(&first, &second));
    let last = ends[1].is_some_and(|[before, last]| is_bounce(&last, &before));
    bounces.extend(kept.pop_if(|_| last));
    if first {
        bounces.push(kept.remove(0));
    }
    (kept.into(), bounces)
}

/// A quick look that rules out nearly all driving and all standing.
#[inline]
fn may_bounce(before: &[Fix], next: &[Fix]) -> bool {
    let (Some(home), [away, later @ ..]) = (before.last(), next) else { return false };
    let from_home = Plane::shrunk_at(home.at);
    let may_return = later.iter().take(MOST_FIXES).any(|fix| from_home.distance(fix.at) <= STAY_RADIUS);
    may_return && Plane::stretched_at(home.at).distance(away.at) > LEAST_METRES
}

/// Where the `next` fixes leave the place of the last one `before` and come straight back, and the phone shows no other
/// sign of travel.
fn length_of_bounce(before: &[Fix], next: &[Fix]) -> Option<usize> {
    let (home, earlier) = before.split_last()?;
    let from_home = Plane::at(home.at);
    let is_away = |fix: &&Fix| fix.occupied == home.occupied && from_home.distance(fix.at) > LEAST_METRES;
    let length = next.iter().take(MOST_FIXES).take_while(is_away).count();
    next.get(length).filter(|back| length > 0 && from_home.distance(back.at) <= STAY_RADIUS)?;
    let rested = earlier.last().is_none_or(|earlier| is_at(home, earlier));
    let then = next.get(length + 1);
    let rests = then.is_none_or(|then| is_at(home, then) || is_at(&next[0], then));
    // Several fixes in different places may be a drive around the block.
    let is_one_place = next[..length].iter().all(|fix| is_at(&next[0], fix));
    ((rested && rests) || (is_one_place && (rested || rests))).then_some(length)
}
