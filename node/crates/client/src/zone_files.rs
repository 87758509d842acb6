//! Reads a file of zones, and warns of those that may not be what was meant.

use std::path::Path;

use anyhow::Result;
use zones::{Index, ZoneSet};

pub fn load(path: &Path, id: Option<&str>) -> Result<(ZoneSet, Index)> {
    let set = zones::read(path, id)?;
    let index = Index::new(&set);
    warn(&set, &index);
    Ok((set, index))
}

pub fn warn(set: &ZoneSet, index: &Index) {
    let crossing = index.self_intersecting();
    for (_, zone) in
        (0..).zip(&set.zones).filter(|(at, zone)| crossing.binary_search(at).is_ok() || zone.touches_itself())
    {
        eprintln!("warning: zone {:?} intersects itself, and is read even-odd", zone.id);
    }
    for zone in set.zones.iter().filter(|zone| zone.goes_the_long_way()) {
        eprintln!(
            "warning: zone {:?} has an edge that runs over half-way round the globe; if it should cross the antimeridian, \
             write longitudes beyond 180, as 182 for -178",
            zone.id
        );
    }
    for zone in set.zones.iter().filter(|zone| zone.polygons.is_empty()) {
        eprintln!("warning: feature {:?} has no polygon, and covers nothing", zone.id);
    }
}
