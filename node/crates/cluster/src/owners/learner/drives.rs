//! Matches drives to the roads. A large round is shared among the nodes, since whole vehicles fall to leaders
//! unevenly: a few may hold most fixes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use protocol::{Digest, NodeId, Refusal, Request, Time, decode, encode};
use rayon::prelude::*;
use roads::Roads;
use serde_bytes::ByteBuf;
use traces::{Fix, chunk};

use crate::records::batch::Line;
use crate::records::maps::Maps;
use crate::records::path::{Edge, PiecePath};
use crate::records::{Fallible, path};
use crate::runtime::call::begin_call;
use crate::runtime::replica::Replica;

/// So many nodes share one round, this one included.
const MOST_NODES: usize = 12;

#[cfg(test)]
pub(super) const POISONED_START: i64 = 1_600_000_000_000;

/// For work on one vehicle's input that stores nothing. Any leader in turn would meet the same fault, and end.
pub(super) fn unless_it_panics<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

fn line_of_drive(roads: &Roads, fixes: &[Fix]) -> Line {
    #[cfg(test)]
    assert_ne!(fixes[0].time, POISONED_START);
    let matched = matching::driven_pieces(roads, fixes);
    let piece = |piece: &matching::Piece| PiecePath {
        edges: piece.edges().map(Edge::OnRoads).collect(),
        tenths: piece.tenths(),
        delay: fixes[piece.fixes.start].time - fixes[0].time,
        milliseconds: fixes[piece.fixes.end - 1].time - fixes[piece.fixes.start].time,
        metres: piece.metres().round() as u32,
        occupied: piece.occupied(fixes),
    };
    let pieces: Vec<PiecePath> = matched.iter().map(piece).collect();
    let mut line = Line::new(Time(fixes[0].time), pieces.len(), path::encode(&pieces, Some(roads)));
    line.fixes = fixes.len() as u32;
    line.matched = matched.iter().map(|piece| piece.matched(roads, fixes) as u32).sum();
    line
}

fn match_here(roads: &Roads, drives: &[&[Fix]]) -> Vec<Option<Line>> {
    drives.par_iter().with_min_len(4).map(|fixes| unless_it_panics(|| line_of_drive(roads, fixes))).collect()
}

/// Answers another node's [`Request::Match`], on the caller's thread.
pub(crate) fn match_for_peer(replica: &Replica, map_and_rules: Digest, drives: &[ByteBuf]) -> Fallible<ByteBuf> {
    let maps = replica.maps();
    let roads =
        maps.roads.as_deref().filter(|_| maps.map_and_rules() == map_and_rules).ok_or(Refusal::RoadsNotFetched)?;
    let mut lines = Vec::new();
    let mut fixes = Vec::new();
    for packed in drives {
        fixes.clear();
        let is_sound = chunk::decode(packed, &mut fixes).is_some() && fixes.is_sorted_by_key(|fix| fix.time);
        if !is_sound || fixes.is_empty() {
            return Err(Refusal::Invalid("a malformed drive".into()));
        }
        lines.push(unless_it_panics(|| line_of_drive(roads, &fixes)));
    }
    Ok(encode(&lines).into())
}

/// Runs of drives, each with at least `size` fixes but for the last.
fn parts<'a>(drives: &'a [&'a [Fix]], size: usize) -> impl Iterator<Item = &'a [&'a [Fix]]> {
    let mut fixes = 0;
    drives.split_inclusive(move |drive| {
        fixes += drive.len();
        let is_full = fixes >= size;
        if is_full {
            fixes = 0;
        }
        is_full
    })
}

/// Prompt members in turn, from a place that moves on with each round. This node is always among them.
fn helpers(replica: &Replica, round: usize) -> Vec<NodeId> {
    let view = replica.view();
    let others: Vec<&NodeId> = view.present().filter(|id| replica.is_prompt(id) && *id != replica.id()).collect();
    let own_place = others.partition_point(|id| *id < replica.id());
    let chosen = (0..others.len().min(MOST_NODES - 1))
        .map(|step| others[(own_place + round * MOST_NODES + step) % others.len()]);
    let mut helpers: Vec<NodeId> = chosen.chain([replica.id()]).cloned().collect();
    let shift = round % helpers.len();
    helpers.rotate_left(shift);
    helpers
}

/// One line for each drive, or none where matching it panicked. What a peer fails to match is matched here.
pub(super) fn match_all(replica: &Replica, maps: &Maps, drives: &[&[Fix]], round: usize) -> Vec<Option<Line>> {
    let Some(roads) = maps.roads.as_deref() else { return Vec::new() };
    let part_fixes = replica.options.shared_fixes;
    if drives.iter().map(|drive| drive.len()).sum::<usize>() < 2 * part_fixes {
        return match_here(roads, drives);
    }
    let helpers = helpers(replica, round);
    let mut own: Vec<&[Fix]> = Vec::new();
    let mut calls = Vec::new();
    for (part, helper) in parts(drives, part_fixes).zip(helpers.iter().cycle()) {
        if helper == replica.id() {
            own.extend(part);
            calls.push((part, None));
        } else {
            let drives = part.iter().map(|fixes| chunk::encode(fixes).into()).collect();
            calls.push((
                part,
                Some(begin_call(replica, helper, Request::Match { map_and_rules: maps.map_and_rules(), drives })),
            ));
        }
    }
    let mut own_lines = match_here(roads, &own).into_iter();
    let mut lines = Vec::new();
    for (part, call) in calls {
        let Some(wait) = call else {
            lines.extend(own_lines.by_ref().take(part.len()));
            continue;
        };
        let theirs: Option<Vec<Option<Line>>> = wait().ok().and_then(|bytes: ByteBuf| decode(&bytes).ok());
        lines.extend(theirs.filter(|theirs| theirs.len() == part.len()).unwrap_or_else(|| match_here(roads, part)));
    }
    lines
}
