//! Reads OpenStreetMap XML.

use std::error::Error;
use std::io::BufRead;

use quick_xml::events::{BytesStart, Event};

use crate::tags::Tags;
use crate::{BoundedXml, Extract, Point};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The children of the way or relation that is being read.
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
                name @ (b"way" | b"relation") if !open.deleted => finish(name == b"way", &open, &mut extract),
                _ => {}
            },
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
    match element.name().as_ref() {
        b"node" => {
            let at = Point::from_degrees(text("lat")?.parse()?, text("lon")?.parse()?);
            extract.nodes.push((text("id")?.parse()?, at.ok_or("a node is not on Earth")?));
            open.tags.clear();
        }
        b"way" | b"relation" => {
            let deleted = text("action").is_ok_and(|action| action == "delete");
            *open = Open { id: text("id")?.parse()?, deleted, ..Open::default() };
        }
        b"tag" => open.tags.push((text("k")?, text("v")?)),
        b"nd" => open.nodes.push(text("ref")?.parse()?),
        b"member" => {
            open.members.push((text("role").unwrap_or_default(), text("type")? == "node", text("ref")?.parse()?))
        }
        _ => {}
    }
    Ok(())
}

fn finish(is_way: bool, open: &Open, extract: &mut Extract) {
    let tags: Vec<_> = open.tags.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    if is_way {
        extract.add_way(open.id, &Tags(&tags), open.nodes.iter().copied());
    } else {
        let members: Vec<_> = open.members.iter().map(|(role, node, id)| (role.as_str(), *node, *id)).collect();
        extract.add_relation(&Tags(&tags), &members);
    }
}
