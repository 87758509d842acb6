//! GPX tracks and routes. Waypoints are places, not movement, and are passed over.

use quick_xml::events::{BytesStart, Event};
use roads::{BoundedXml, Point};

use super::{Feed, Outcome, Parsed, text};
use crate::time::Clock;
use crate::{Fix, Source};

pub fn read(source: Source, feed: &mut Feed) -> Outcome {
    let mut reader = BoundedXml::new(source.stream());
    // GPX is in UTC by definition.
    let mut clock = Clock::default();
    let (mut buffer, mut line, mut depth) = (Vec::new(), 1, 0);
    // The open point with its line and depth, and its time.
    let (mut point, mut time): (Option<(u64, i32, Parsed<Point>)>, _) = (None, None);
    let (mut in_time, mut untimed, mut track_has_times) = (false, Vec::new(), false);
    loop {
        line += memchr::memchr_iter(b'\n', &buffer).count() as u64;
        match reader.read(&mut buffer).map_err(|cause| feed.broken(format!("line {line}: {cause}")))? {
            Event::Start(element) => {
                depth += 1;
                in_time = element.local_name().as_ref() == b"time" && point.is_some_and(|(_, at, _)| depth == at + 1);
                if let b"trkpt" | b"rtept" = element.local_name().as_ref() {
                    (point, time) = (Some((line, depth, position(&element))), None);
                }
            }
            Event::Text(content) if in_time && (time.is_none() || !content.trim_ascii().is_empty()) => {
                time = Some(text(&content).and_then(|content| clock.parse(content)));
            }
            Event::CData(content) if in_time => time = Some(text(&content).and_then(|content| clock.parse(content))),
            Event::End(element) => {
                (depth, in_time) = (depth - 1, false);
                match (element.local_name().as_ref(), point, time) {
                    (b"trkpt" | b"rtept", Some((line, _, Ok(at))), None) => untimed.push((line, at)),
                    (b"trkpt" | b"rtept", Some((line, _, at)), time) => {
                        let fix =
                            at.and_then(|at| Ok(Fix { time: time.unwrap_or(Err("no time"))?, at, occupied: None }));
                        track_has_times |= fix.is_ok();
                        feed.fix(line, None, fix)?;
                    }
                    (b"trk" | b"rte", ..) => {
                        feed.untimed(None, &std::mem::take(&mut untimed), std::mem::take(&mut track_has_times))?
                    }
                    _ => {}
                }
                point = point.filter(|(_, at, _)| depth >= *at);
            }
            Event::Eof if depth > 0 => return Err(feed.broken(format!("the file is cut off at line {line}"))),
            Event::Eof => return feed.untimed(None, &untimed, track_has_times),
            _ => {}
        }
    }
}

fn position(element: &BytesStart) -> Parsed<Point> {
    let degrees = |name| {
        let attribute = element.try_get_attribute(name).ok().flatten().ok_or("no position")?;
        fast_float2::parse(attribute.value.trim_ascii()).map_err(|_| "unreadable position")
    };
    Fix::position(degrees("lat")?, degrees("lon")?)
}
