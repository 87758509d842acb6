//! Fixes as GPX: a track for each vehicle, with a new segment after each silence that ends every trip.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use quick_xml::escape::escape;

use super::pages::Selection;
use crate::node::Node;

const OPENING: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<gpx version="1.1" creator="wayahead" xmlns="http://www.topografix.com/GPX/1/1">"#;
const END_OF_TRACK: &str = "</trkseg></trk>";

pub fn write(node: &Arc<Node>, selection: &Selection, out: &mut (dyn Write + Send)) -> Result<()> {
    writeln!(out, "{OPENING}")?;
    let mut open_track: Option<String> = None;
    let mut last_time = 0;
    selection.each_fix(node, |vehicle, fix| {
        if open_track.as_deref() != Some(vehicle) {
            if open_track.replace(vehicle.into()).is_some() {
                writeln!(out, "{END_OF_TRACK}")?;
            }
            writeln!(out, "<trk><name>{}</name><trkseg>", escape(vehicle))?;
        } else if traces::is_gap(last_time, fix.time) {
            writeln!(out, "</trkseg><trkseg>")?;
        }
        last_time = fix.time;
        let [lon, lat] = fix.at.lon_lat();
        let time = traces::time::format(fix.time).map(|time| format!("<time>{time}</time>"));
        Ok(writeln!(out, r#"<trkpt lat="{lat}" lon="{lon}">{}</trkpt>"#, time.unwrap_or_default())?)
    })?;
    if open_track.is_some() {
        writeln!(out, "{END_OF_TRACK}")?;
    }
    Ok(writeln!(out, "</gpx>")?)
}
