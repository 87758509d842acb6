//! Puts coordinates on the roads as the options ask, and the nearest service.

use matching::Visit;
use roads::{Place, Plane, Point, Roads, Snap, Wish};
use serde_json::{Value, json};

use super::check_demand;
use super::grammar::Failure;
use super::options::{Approach, Bearing, Options};
use super::shapes::waypoint;
use crate::jobs::Demand;
use crate::settings::Side;

/// A coordinate that is fewer metres from a road's line is on neither side of it.
const ON_THE_LINE: f32 = 0.3;

fn heads_within(roads: &Roads, side: Snap, Bearing { degrees, range }: Bearing) -> bool {
    let off = (roads.bearing(side.edge, side.offset) - i32::from(degrees) + 180).rem_euclid(360) - 180;
    off.abs() <= range.into()
}

/// On which side of a passing vehicle a point lies. None on a one-way road, where a vehicle can stop at either.
fn side_of(roads: &Roads, side: Snap, point: Point) -> Option<Side> {
    roads.edge(side.edge).twin?;
    let [east, north] = Plane::at(roads.point_at(side.edge, side.offset)).place(point);
    let (sine, cosine) = (roads.bearing(side.edge, side.offset) as f32).to_radians().sin_cos();
    let to_the_right = east * cosine - north * sine;
    (to_the_right.abs() >= ON_THE_LINE).then_some(if to_the_right > 0.0 { Side::Right } else { Side::Left })
}

/// Fails where `find` finds nothing by the wish for a coordinate.
fn by_wish<T>(
    options: &Options,
    roads: &Roads,
    point: usize,
    find: impl FnOnce(Wish) -> Option<T>,
) -> Result<T, Failure> {
    let bearing = options.bearings.get(point).copied().flatten();
    let approach = options.approaches.get(point).copied().unwrap_or(Approach::Unrestricted);
    let is_approached_well = |side| {
        let is_at_curb = side_of(roads, side, options.points[point]).map(|side| side == options.driving_side);
        is_at_curb.is_none_or(|is_at_curb| is_at_curb == (approach == Approach::Curb))
    };
    let allows = |side: Snap| {
        !options.avoided.has(roads.edge(side.edge))
            && bearing.is_none_or(|bearing| heads_within(roads, side, bearing))
            && (approach == Approach::Unrestricted || is_approached_well(side))
    };
    let wish = Wish {
        radius: options.radiuses.get(point).copied().flatten().unwrap_or(f32::INFINITY),
        allows: &allows,
        // What has a bearing is a vehicle, and may well be in one.
        takes_tunnels: options.snaps_anywhere || bearing.is_some(),
        takes_scraps: options.snaps_anywhere,
    };
    find(wish)
        .ok_or_else(|| Failure::new("NoSegment", format!("Could not find a matching segment for coordinate {point}")))
}

pub fn place_all(options: &Options, roads: &Roads, demand: &Demand) -> Result<Vec<Place>, Failure> {
    let place = |point: usize| {
        check_demand(demand)?;
        let mut place = by_wish(options, roads, point, |wish| roads.place(options.points[point], wish))?;
        // Another road has another curb.
        if options.approaches.get(point).is_some_and(|approach| *approach != Approach::Unrestricted) {
            place.spares.clear();
        }
        Ok(place)
    };
    (0..options.points.len()).map(place).collect()
}

/// For several coordinates, each has a list of waypoints, or an error.
pub fn nearest(options: &Options, roads: &Roads) -> Result<Value, Failure> {
    let describe = |snap: Snap| {
        let mut point = waypoint(roads, snap);
        let segment = Visit { edge: snap.edge, from: snap.offset, to: snap.offset, seconds: 0.0 };
        point["nodes"] = segment.vertices(roads).take(2).map(|vertex| vertex.0).collect();
        point
    };
    let near = |point: usize| {
        by_wish(options, roads, point, |wish| {
            let found = roads.places(options.points[point], wish, options.number);
            (!found.is_empty()).then(|| Value::from_iter(found.into_iter().map(describe)))
        })
    };
    let waypoints = match options.points.len() {
        1 => near(0)?,
        points => (0..points).map(|point| near(point).unwrap_or_else(|failure| json!(failure))).collect(),
    };
    Ok(json!({"code": "Ok", "waypoints": waypoints}))
}
