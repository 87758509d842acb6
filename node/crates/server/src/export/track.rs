//! Where one vehicle was: its fixes, and its trips with their matched geometry.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::pages::Selection;
use super::records::{FIX_COLUMNS, TRIP_COLUMNS, write_fixes, write_trips};
use super::table::TableWriter;
use super::text::{JsonLayout, JsonWriter};
use crate::node::Node;

/// As one JSON object.
pub fn write_track(node: &Arc<Node>, selection: &Selection, out: &mut (dyn Write + Send)) -> Result<()> {
    write!(out, r#"{{"vehicle":{},"fixes":"#, json!(selection.vehicle))?;
    let mut fixes = JsonWriter::new(&FIX_COLUMNS, JsonLayout::List, out)?;
    write_fixes(node, selection, &mut fixes)?;
    fixes.finish()?;
    write!(out, r#","trips":"#)?;
    let mut trips = JsonWriter::new(&TRIP_COLUMNS, JsonLayout::List, out)?;
    write_trips(node, selection, &mut trips)?;
    trips.finish()?;
    Ok(writeln!(out, "}}")?)
}
