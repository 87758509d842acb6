//! Fixes that share one time, as where a file cuts its times to the minute.

use std::borrow::Cow;

use roads::{Plane, Point};

use crate::Fix;

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
/// No fix is moved by so many milliseconds.
pub(crate) const LONGEST_MOVE: i64 = MINUTE;
/// More fixes of one time are ordered only by their distance from the first.
const MOST_TO_CHAIN: usize = 128;

/// Puts the fixes of each time in order along the way from the fix before to the fix after, and spreads them over the
/// second or the minute that their time stands for. None is moved to `until` or beyond.
pub fn untie(sorted: &[Fix], until: i64) -> Cow<'_, [Fix]> {
    if sorted.array_windows().all(|[a, b]| a.time != b.time) {
        return sorted.into();
    }
    let mut fixes: Vec<Fix> = Vec::with_capacity(sorted.len());
    let mut groups = sorted.chunk_by(|a, b| a.time == b.time).peekable();
    let mut time_before = None;
    while let Some(group) = groups.next() {
        let time = group[0].time;
        let next = groups.peek().map(|next| next[0]);
        let is_cut_to = |unit: i64| {
            [time_before, Some(time), next.map(|next| next.time)].iter().flatten().all(|time| time % unit == 0)
        };
        let unit = [MINUTE, SECOND].into_iter().find(|&unit| is_cut_to(unit)).unwrap_or(1);
        let span = unit.min(next.map_or(until, |next| next.time).saturating_sub(time));
        let start = fixes.last().map_or_else(|| furthest(group, next.unwrap_or(group[0]).at), |before| before.at);
        let first = fixes.len();
        fixes.extend_from_slice(group);
        chain(&mut fixes[first..], start);
        for (place, fix) in (0..).zip(&mut fixes[first..]) {
            fix.time += span * place / group.len() as i64;
        }
        time_before = Some(time);
    }
    fixes.into()
}

fn distance_from(point: Point) -> impl Fn(&Fix) -> u32 {
    let plane = Plane::at(point);
    // The bits of a float that is not negative sort as the float does.
    move |fix| plane.distance(fix.at).to_bits()
}

fn furthest(fixes: &[Fix], from: Point) -> Point {
    fixes.iter().copied().max_by_key(distance_from(from)).map_or(from, |fix| fix.at)
}

/// Each becomes the nearest of those that are left.
fn chain(fixes: &mut [Fix], mut from: Point) {
    if fixes.len() > MOST_TO_CHAIN {
        return fixes.sort_by_cached_key(distance_from(from));
    }
    for place in 0..fixes.len().saturating_sub(1) {
        let distance = distance_from(from);
        let nearest = (place..fixes.len()).min_by_key(|&other| distance(&fixes[other])).unwrap_or(place);
        fixes.swap(place, nearest);
        from = fixes[place].at;
    }
}
