//! Reads OpenStreetMap XML.

use std::error::Error;
use std::io::BufRead;

use quick_xml::events::{BytesStart, Event};

use crate::tags::Tags;
use crate::{BoundedXml, Extract, Point};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The node, way or relation that is being read.
#[derive(Default)]
struct Open {
    id: i64,
    deleted: bool,
    tags: Vec<(String, String)>,
    nodes: Vec<i64>,
    members: Vec<(String, bool, i64)>,
}

pub(crate) fn read(file: impl BufRead) -> Result<Extract> {
    let mut reader = BoundedXml::new(file);
    events(&mut reader).map_err(|cause| format!("at byte {}: {cause}", reader.position()).into())
}

fn events(reader: &mut BoundedXml<impl BufRead>) -> Result<Extract> {
    let mut extract = Extract::default();
    let mut open = Open::default();
    let mut buffer = Vec::new();
    loop {
        match reader.read(&mut buffer)? {
            Event::Start(element) => start(&element, &mut open, &mut extract)?,
            Event::End(element) => match element.name().as_ref() {
                b"osm" => return Ok(extract),
                name if !open.deleted => finish(name, &open, &mut extract),
                _ => {}
            },
            // Overpass says so in a remark when it gives up, and still closes the file.
            Event::Text(remark) if remark.trim_ascii().starts_with(b"runtime error") => {
                let remark = String::from_utf8_lossy(remark.trim_ascii()).into_owned();
                return Err(
                    format!("the download was cut short, so roads are missing ({remark}); fetch it again").into()
                );
            }
            Event::Eof => return Err("the file ends with no closing </osm>".into()),
            _ => {}
        }
    }
}

fn start(element: &BytesStart, open: &mut Open, extract: &mut Extract) -> Result<()> {
    let text = |name: &str| -> Result<String> {
        let attribute = element.try_get_attribute(name)?.ok_or_else(|| format!("an element lacks its {name}"))?;
        Ok(attribute.unescape_value()?.into_owned())
    };
    let position = || -> Result<Point> {
        Ok(Point::from_degrees(text("lat")?.parse()?, text("lon")?.parse()?).ok_or("a node is not on Earth")?)
    };
    match element.name().as_ref() {
        b"node" => {
            open.id = text("id")?.parse()?;
            open.deleted = false;
            extract.nodes.push((open.id, position()?));
            open.tags.clear();
        }
        b"way" | b"relation" => {
            let deleted = text("action").is_ok_and(|action| action == "delete");
            *open = Open { id: text("id")?.parse()?, deleted, ..Open::default() };
        }
        b"tag" => open.tags.push((text("k")?, text("v")?)),
        b"nd" => {
            // Overpass's `out geom` has the positions here. Within a relation, that is all that it has.
            let has = |name: &str| element.try_get_attribute(name).is_ok_and(|found| found.is_some());
            if open.members.is_empty() {
                let id = text("ref")?.parse()?;
                open.nodes.push(id);
                extract.nodes.extend(has("lat").then(position).transpose()?.map(|at| (id, at)));
            }
        }
        b"member" => {
            open.members.push((text("role").unwrap_or_default(), text("type")? == "node", text("ref")?.parse()?))
        }
        _ => {}
    }
    Ok(())
}

fn finish(element: &[u8], open: &Open, extract: &mut Extract) {
    let tags = || Vec::from_iter(open.tags.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    match element {
        b"node" => extract.add_node_tags(open.id, &Tags(&tags())),
        b"way" => extract.add_way(open.id, &Tags(&tags()), open.nodes.iter().copied()),
        b"relation" => {
            let members: Vec<_> = open.members.iter().map(|(role, node, id)| (role.as_str(), *node, *id)).collect();
            extract.add_relation(&Tags(&tags()), &members);
        }
        _ => {}
    }
}
