//! Reads OpenStreetMap PBF.

use std::io::Read;

use osmpbf::{BlobDecode, BlobReader, Element, RelMemberType};

use crate::tags::Tags;
use crate::{Extract, Point};

pub(crate) fn read(file: impl Read + Send) -> osmpbf::Result<Extract> {
    let mut extract = Extract::default();
    for blob in BlobReader::new(file) {
        if let BlobDecode::OsmData(block) = blob?.decode()? {
            block.for_each_element(|element| add(&mut extract, element));
        }
    }
    Ok(extract)
}

fn add(extract: &mut Extract, element: Element) {
    let mut add_node = |id, lat, lon| extract.nodes.extend(Point::from_degrees(lat, lon).map(|at| (id, at)));
    match element {
        Element::Node(node) => add_node(node.id(), node.lat(), node.lon()),
        Element::DenseNode(node) => add_node(node.id(), node.lat(), node.lon()),
        Element::Way(way) => extract.add_way(way.id(), &Tags(&way.tags().collect::<Vec<_>>()), way.refs()),
        Element::Relation(relation) => {
            let members: Vec<_> = (relation.members())
                .map(|m| (m.role().unwrap_or_default(), m.member_type == RelMemberType::Node, m.member_id))
                .collect();
            extract.add_relation(&Tags(&relation.tags().collect::<Vec<_>>()), &members);
        }
    }
}
