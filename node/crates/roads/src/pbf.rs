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

fn add_node<'a>(extract: &mut Extract, id: i64, [lat, lon]: [f64; 2], tags: impl Iterator<Item = (&'a str, &'a str)>) {
    extract.nodes.extend(Point::from_degrees(lat, lon).map(|at| (id, at)));
    extract.add_node_tags(id, &Tags(&tags.collect::<Vec<_>>()));
}

fn add(extract: &mut Extract, element: Element) {
    match element {
        Element::Node(node) => add_node(extract, node.id(), [node.lat(), node.lon()], node.tags()),
        Element::DenseNode(node) => add_node(extract, node.id(), [node.lat(), node.lon()], node.tags()),
        Element::Way(way) => {
            // A file may have the positions on the ways, in place of their nodes.
            for (id, at) in way.refs().zip(way.node_locations()) {
                add_node(extract, id, [at.lat(), at.lon()], std::iter::empty());
            }
            extract.add_way(way.id(), &Tags(&way.tags().collect::<Vec<_>>()), way.refs());
        }
        Element::Relation(relation) => {
            let members: Vec<_> = (relation.members())
                .map(|m| (m.role().unwrap_or_default(), m.member_type == RelMemberType::Node, m.member_id))
                .collect();
            extract.add_relation(&Tags(&relation.tags().collect::<Vec<_>>()), &members);
        }
    }
}
