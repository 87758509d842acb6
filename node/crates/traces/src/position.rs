//! Positions as tables spell them.

use std::str::FromStr;

use wkt::Wkt;

pub(crate) const UNREADABLE: &str = "unreadable position";

/// The letters of the two hemispheres of one axis: the positive, and the negative.
#[derive(Clone, Copy)]
pub(crate) struct Axis([&'static str; 2]);

pub(crate) const LATITUDE: Axis = Axis(["north", "south"]);
pub(crate) const LONGITUDE: Axis = Axis(["east", "west"]);

impl Axis {
    /// Whether a word or its first letter names the negative hemisphere; none if it names neither.
    pub fn is_negative(self, word: &[u8]) -> Option<bool> {
        let names =
            |name: &str| [name, &name[..1]].iter().any(|spelling| spelling.as_bytes().eq_ignore_ascii_case(word));
        self.0.iter().position(|name| names(name)).map(|at| at == 1)
    }

    /// `hemisphere` is the cell beside it, or empty.
    pub fn degrees(self, cell: &[u8], hemisphere: &[u8]) -> Result<f64, &'static str> {
        match fast_float2::parse(cell) {
            _ if cell.is_empty() => Err("no position"),
            Ok(degrees) => self.signed(degrees, hemisphere),
            Err(_) => self.signed(self.spelled(cell)?, hemisphere),
        }
    }

    /// With a decimal comma, a degree sign, or the hemisphere before or after it.
    fn spelled(self, cell: &[u8]) -> Result<f64, &'static str> {
        let text = std::str::from_utf8(cell).map_err(|_| UNREADABLE)?.trim();
        let number = text.trim_matches(|letter: char| letter.is_ascii_alphabetic());
        let (before, after) = text.split_once(number).filter(|_| !number.is_empty()).ok_or(UNREADABLE)?;
        let degrees = decimal(number.trim().trim_end_matches('°').trim()).ok_or(UNREADABLE)?;
        self.signed(degrees, [before, after].concat().as_bytes())
    }

    fn signed(self, degrees: f64, hemisphere: &[u8]) -> Result<f64, &'static str> {
        if hemisphere.is_empty() {
            return Ok(degrees);
        }
        match self.is_negative(hemisphere).ok_or(UNREADABLE)? {
            true => Ok(-degrees.abs()),
            false if degrees < 0.0 => Err("a minus sign with the hemisphere N or E"),
            false => Ok(degrees),
        }
    }
}

/// A number with a decimal point or comma.
pub(crate) fn decimal(text: &str) -> Option<f64> {
    text.replace(',', ".").replace('\u{2212}', "-").parse().ok()
}

/// Whether the name of a coordinate system, such as `EPSG:4283` or `SRID=4326`, is of one in degrees. Their datums are
/// all taken for WGS84.
pub fn is_in_degrees(system: &str) -> bool {
    /// EPSG's block of geographic systems, and the national ones that were added after it was full.
    const FIRST_BLOCK: std::ops::Range<u32> = 4000..5000;
    const LATER: [u32; 8] = [5340, 6318, 6365, 6668, 6706, 7844, 8351, 9057];
    let system = system.trim();
    let code = system.rsplit(|letter: char| !letter.is_ascii_digit()).next().and_then(|code| code.parse().ok());
    let is_ogc = ["CRS84", "CRS84h", "CRS83", "CRS27"].iter().any(|name| system.ends_with(name));
    is_ogc || code.is_some_and(|code| FIRST_BLOCK.contains(&code) || LATER.contains(&code))
}

/// The `[lon, lat]` of a point in well-known text.
pub(crate) fn of_point(cell: &[u8]) -> Result<[f64; 2], &'static str> {
    const NO_POINT: &str = "a geometry that is not a point";
    let text = std::str::from_utf8(cell).map_err(|_| UNREADABLE)?;
    let text = match text.split_once(';') {
        _ if text.is_empty() => return Err("no position"),
        Some((system, _)) if !is_in_degrees(system) => return Err("a projected position (WGS84 degrees are expected)"),
        Some((_, text)) => text,
        None => text,
    };
    if !text.trim_start().get(..5).is_some_and(|word| word.eq_ignore_ascii_case("point")) {
        return Err(NO_POINT);
    }
    match Wkt::from_str(text).map_err(|_| UNREADABLE)? {
        Wkt::Point(point) => point.coord().map(|at| [at.x, at.y]).ok_or("no position"),
        _ => Err(NO_POINT),
    }
}
