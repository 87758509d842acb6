//! Which zones cover a point, for polygons of any complexity.
//!
//! Coordinates are `[lon, lat]` and edges are straight in degrees. A point on a
//! boundary is covered. A polygon's rings are read even-odd, and a zone is the union of its polygons.

mod baseline;
mod build;
mod crossing;
mod decompose;
mod geojson;
mod index;
mod lookup;
mod read;
mod shapefile;
mod table;
mod zone;

pub use baseline::FilterRefine;
pub use decompose::{FEWEST_VERTICES, decompose};
pub use index::Index;
pub use lookup::Lookup;
pub use read::{ZonesError, parse, read};
pub use zone::{Polygon, Position, Zone, ZoneSet};
