//! Which column holds what.

/// For each role, the usual names from the most to the least certain, in lower case without punctuation.
const VEHICLE: &[&str] = &[
    "vehicle",
    "vehicleid",
    "taxiid",
    "cabid",
    "cab",
    "taxi",
    "carid",
    "car",
    "deviceid",
    "device",
    "userid",
    "user",
    "uid",
    "driverid",
    "driver",
    "unitid",
    "trackid",
    "trajectoryid",
    "trajid",
    "tripid",
];
const TIME: &[&str] = &[
    "timestamp",
    "datetime",
    "time",
    "unixtime",
    "epoch",
    "ts",
    "timeutc",
    "utc",
    "utctime",
    "timestamputc",
    "timestampms",
    "gpstime",
    "fixtime",
    "recordedat",
    "t",
];
const LAT: &[&str] = &["lat", "latitude", "latdeg", "gpslat", "gpslatitude", "decimallatitude", "y"];
const LON: &[&str] = &["lon", "lng", "long", "longitude", "londeg", "gpslon", "gpslongitude", "decimallongitude", "x"];
const OCCUPIED: &[&str] = &["occupied", "occupancy", "isoccupied", "hired"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Columns {
    pub vehicle: Option<usize>,
    /// A bare `id`, which may name the vehicle or number the row.
    pub id: Option<usize>,
    pub time: Option<usize>,
    pub date: Option<usize>,
    pub lat: Option<usize>,
    pub lon: Option<usize>,
    pub occupied: Option<usize>,
    /// A whole trip in one cell, as in the Porto data.
    pub polyline: Option<usize>,
    pub shape: Option<usize>,
}

impl Columns {
    pub fn find<S: AsRef<str>>(header: &[S]) -> Self {
        let names: Vec<String> = header.iter().map(|name| plain(name.as_ref())).collect();
        let find = |usual: &[&str]| usual.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
        let ending = |end: &str| {
            let mut fitting = (0..names.len()).filter(|&at| names[at].ends_with(end));
            fitting.next().filter(|_| fitting.next().is_none())
        };
        Self {
            vehicle: find(VEHICLE),
            id: find(&["id"]),
            time: find(TIME).or_else(|| ending("timestamp")).or_else(|| ending("time")),
            date: find(&["date", "day"]),
            lat: find(LAT).or_else(|| ending("latitude")).or_else(|| ending("lat")),
            lon: find(LON).or_else(|| ending("longitude")).or_else(|| ending("lon")).or_else(|| ending("long")),
            occupied: find(OCCUPIED),
            polyline: find(&["polyline"]),
            shape: find(&["wkt", "geometry", "geom", "thegeom", "shape", "polygon", "wktgeom"]),
        }
    }

    pub fn has_positions(&self) -> bool {
        self.lat.is_some() && self.lon.is_some() || self.polyline.is_some()
    }
}

/// Without case, punctuation or a unit in brackets: `Latitude (deg)` is `latitude`.
fn plain(name: &str) -> String {
    let name = name.split(['(', '[']).next().unwrap_or_default();
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}
