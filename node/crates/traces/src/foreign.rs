//! Formats that people have and that are not read here. Each is named, with a command that converts it.

use crate::Source;

/// Says what a file is, and how to turn it into traces or into zones.
pub struct Foreign {
    name: &'static str,
    to_traces: &'static str,
}

const WITH_GDAL: &str = "ogr2ogr -t_srs EPSG:4326 out.geojson FILE";
const FROM_TIMELINE: &str = r#"jq -r '(.locations[]? | [.timestamp, .latitudeE7/1e7, .longitudeE7/1e7]), (.semanticSegments[]?.timelinePath[]? | [.time] + (.point | gsub("°"; "") | split(", "))) | @csv' FILE > out.csv, and read that with --columns time,lat,lon"#;

impl Foreign {
    pub fn of(source: &Source) -> Option<Self> {
        let head = source.head.trim_ascii_start();
        let start = &head[..head.len().min(4096)];
        let mentions = |word: &str| memchr::memmem::find(start, word.as_bytes()).is_some();
        let is_sentence = |line: &[u8]| line.starts_with(b"$G") && line.get(6) == Some(&b',');
        let (name, to_traces) = match head.first()? {
            _ if source.head.get(8..12) == Some(b".FIT") => ("FIT", "gpsbabel -i garmin_fit -f FILE -o gpx -F out.gpx"),
            _ if head.starts_with(b"SQLite format 3") => ("a GeoPackage or another SQLite file", WITH_GDAL),
            _ if head.starts_with(b"PK\x03\x04") && mentions(".kml") => {
                ("zipped KML", "unzip -p FILE '*.kml' | gpsbabel -i kml -f - -o gpx -F out.gpx")
            }
            b'<' if mentions("<kml") => ("KML", "gpsbabel -i kml -f FILE -o gpx -F out.gpx"),
            b'<' if mentions("<TrainingCenterDatabase") => ("TCX", "gpsbabel -i gtrnctr -f FILE -o gpx -F out.gpx"),
            b'{' | b'['
                if [
                    "\"latitudeE7\"",
                    "\"semanticSegments\"",
                    "\"timelineObjects\"",
                    "\"timelinePath\"",
                    "\"topCandidate\"",
                ]
                .into_iter()
                .any(mentions) =>
            {
                ("a Google Timeline export", FROM_TIMELINE)
            }
            _ if start.split(|&byte| byte == b'\n').take(3).any(is_sentence) => {
                ("NMEA", "gpsbabel -i nmea -f FILE -o gpx -F out.gpx")
            }
            _ => return None,
        };
        Some(Self { name, to_traces })
    }

    pub fn as_traces(&self) -> String {
        format!("it is {}, which is not read; convert it with: {}", self.name, self.to_traces)
    }

    pub fn as_zones(&self) -> String {
        format!("it is {}, which is not read; convert it with: {WITH_GDAL}", self.name)
    }
}
