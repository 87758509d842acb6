//! Which column holds what.

use csv::ByteRecord;

use crate::position::{self, LATITUDE, LONGITUDE};
use crate::{Quality, cell};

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
/// These name the vehicle only in a file where they have several values.
const LIKELY_VEHICLE: &[&str] = &[
    "imei",
    "deviceimei",
    "uniqueid",
    "vin",
    "mmsi",
    "icao24",
    "vehiclename",
    "vehiclenumber",
    "vehicleno",
    "vehiclelabel",
    "vehicleref",
    "plate",
    "licenseplate",
    "licenceplate",
    "numberplate",
    "platenumber",
    "registration",
    "busid",
    "bus",
    "truckid",
    "truck",
    "vanid",
    "bikeid",
    "assetid",
    "asset",
    "trackerid",
    "tracker",
    "devicename",
    "unitname",
    "callsign",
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
    "trackedat",
    "t",
];
const LAT: &[&str] = &["lat", "latitude", "latdeg", "gpslat", "gpslatitude", "decimallatitude", "y"];
const LON: &[&str] = &["lon", "lng", "long", "longitude", "londeg", "gpslon", "gpslongitude", "decimallongitude", "x"];
const OCCUPIED: &[&str] = &["occupied", "occupancy", "isoccupied", "hired"];
const ACCURACY: &[&str] = &["accuracy", "horizontalaccuracy", "gpsaccuracy", "accuracym", "hacc", "acc"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Columns {
    pub vehicle: Option<usize>,
    pub likely_vehicle: Option<usize>,
    /// A bare `id`, which may name the vehicle or number the row.
    pub id: Option<usize>,
    pub time: Option<usize>,
    pub date: Option<usize>,
    pub lat: Option<usize>,
    pub lon: Option<usize>,
    /// The columns that hold their hemispheres.
    pub north_south: Option<usize>,
    pub east_west: Option<usize>,
    pub occupied: Option<usize>,
    pub valid: Option<usize>,
    /// In metres.
    pub accuracy: Option<usize>,
    /// A whole trip in one cell, as in the Porto data.
    pub polyline: Option<usize>,
    pub shape: Option<usize>,
    /// A whole trip as edge ids, as `export trips` writes it.
    pub edges: Option<usize>,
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
            likely_vehicle: find(LIKELY_VEHICLE),
            id: find(&["id"]),
            time: find(TIME).or_else(|| ending("timestamp")).or_else(|| ending("time")),
            date: find(&["date", "day"]),
            lat: find(LAT).or_else(|| ending("latitude")).or_else(|| ending("lat")),
            lon: find(LON).or_else(|| ending("longitude")).or_else(|| ending("lon")).or_else(|| ending("long")),
            north_south: find(&[
                "ns",
                "northsouth",
                "latns",
                "latdir",
                "lathemisphere",
                "latituderef",
                "gpslatituderef",
            ]),
            east_west: find(&["ew", "eastwest", "lonew", "londir", "lonhemisphere", "longituderef", "gpslongituderef"]),
            occupied: find(OCCUPIED),
            valid: find(&["valid", "isvalid", "gpsvalid"]),
            accuracy: find(ACCURACY),
            polyline: find(&["polyline"]),
            shape: find(&["wkt", "geometry", "geom", "thegeom", "shape", "polygon", "wktgeom", "point"]),
            edges: find(&["edges"]),
        }
    }

    /// Whether each row can be one point.
    pub fn has_points(&self) -> bool {
        self.lat.and(self.lon).or(self.shape).is_some()
    }

    pub fn has_positions(&self) -> bool {
        self.has_points() || self.polyline.is_some() || self.edges.is_some()
    }

    pub fn quality(&self, row: &ByteRecord) -> Quality {
        Quality::of_cells(cell(row, self.valid), cell(row, self.accuracy))
    }

    /// A row's `[lon, lat]`, exactly as written.
    pub fn position(&self, row: &ByteRecord) -> Result<[f64; 2], &'static str> {
        if self.lat.and(self.lon).is_none() {
            return position::of_point(cell(row, self.shape));
        }
        let lon = LONGITUDE.degrees(cell(row, self.lon), cell(row, self.east_west))?;
        Ok([lon, LATITUDE.degrees(cell(row, self.lat), cell(row, self.north_south))?])
    }
}

/// Without case, punctuation or a unit in brackets: `Latitude (deg)` is `latitude`.
pub(crate) fn plain(name: &str) -> String {
    let (name, bracketed) = name.split_once(['(', '[']).unwrap_or((name, ""));
    // `POINT (1 2)` is data, and no name.
    if bracketed.trim_start().starts_with(|first: char| first.is_ascii_digit() || "(-".contains(first)) {
        return String::new();
    }
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// What `--columns` says.
#[derive(Clone, Copy)]
pub(crate) enum Naming<'a> {
    Usual,
    /// Every column's name, in place of the header's if there is one.
    InOrder(&'a [String]),
    /// Some of the header's names, each after its role, as in `lat=Pickup_latitude`.
    ByRole(&'a [String]),
}

impl<'a> Naming<'a> {
    pub fn new(names: Option<&'a [String]>) -> Self {
        match names {
            None => Self::Usual,
            Some(names) if names.iter().any(|name| name.contains('=')) => Self::ByRole(names),
            Some(names) => Self::InOrder(names),
        }
    }

    /// Fails with the cause.
    pub fn columns(self, header: &[String]) -> Result<Columns, String> {
        let mut columns = Columns::find(header);
        let Self::ByRole(pairs) = self else { return Ok(columns) };
        for pair in pairs {
            let (role, name) = pair
                .split_once('=')
                .ok_or_else(|| format!("{pair:?} in --columns is not ROLE=NAME, as the others are"))?;
            let exactly = header.iter().position(|column| column == name.trim());
            let place = exactly.or_else(|| header.iter().position(|column| column.eq_ignore_ascii_case(name.trim())));
            let place = Some(place.ok_or_else(|| format!("--columns names {name:?}, which is no column"))?);
            match role.trim() {
                "vehicle" => columns.vehicle = place,
                "time" => columns.time = place,
                "date" => columns.date = place,
                "lat" => columns.lat = place,
                "lon" => columns.lon = place,
                "occupied" => columns.occupied = place,
                "valid" => columns.valid = place,
                "accuracy" => columns.accuracy = place,
                "point" => columns = Columns { shape: place, lat: None, lon: None, ..columns },
                _ => {
                    return Err(format!(
                        "{role:?} in --columns is none of vehicle, time, date, lat, lon, point, occupied, valid and accuracy"
                    ));
                }
            }
        }
        Ok(columns)
    }
}
